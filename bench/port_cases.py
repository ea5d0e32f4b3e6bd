"""Times a download through a published port, against Docker's userland proxy."""

import socket
import time
from functools import partial

from stage import IMAGE, Stage
from timing import Command, Failure, Work

MEBIBYTES = 512
START_DEADLINE = 10
SERVER = ["busybox", "nc", "-ll", "-p", "8000", "-e",
          "dd", "if=/dev/zero", "bs=1M", f"count={MEBIBYTES}"]


def receive(port: int) -> int:
    room, total = bytearray(1 << 20), 0
    with socket.create_connection(("127.0.0.1", port)) as client:
        while size := client.recv_into(room):
            total += size
    return total


def download(port: int) -> None:
    if (total := receive(port)) != MEBIBYTES << 20:
        raise Failure(f"port {port} gave {total} bytes")


def serve(stage: Stage, program: Command, port: int) -> Work:
    stage.keep_running(
        [*program, "run", "-d", "--name", "port", "-p", f"127.0.0.1:{port}:8000", IMAGE, *SERVER],
        [*program, "rm", "-f", "port"])
    deadline = time.monotonic() + START_DEADLINE
    while True:
        try:
            download(port)
            return partial(download, port)
        except (ConnectionError, Failure):
            if time.monotonic() > deadline:
                raise


def published_port(stage: Stage) -> tuple[Work, Work]:
    return serve(stage, stage.sandbar, 7001), serve(stage, stage.docker, 7002)
