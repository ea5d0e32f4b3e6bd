"""In the service: one kernel's process, its output, and requests in Jupyter's wire format."""

from __future__ import annotations

import asyncio
import hmac
import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Any

import zmq
import zmq.asyncio

from . import environment, processes
from .output import Output
from .places import CONNECTION_FILE, RUN

SOCKETS = f"{RUN}/kernel"
CHANNELS = {"shell_port": 1, "iopub_port": 2, "stdin_port": 3, "control_port": 4, "hb_port": 5}
DELIMITER = b"<IDS|MSG>"
PIPE_READ_MAX = 1 << 20  # a whole pipe, so one read takes all that was written before it

Reply = tuple[dict[str, Any], dict[str, Any]]  # metadata and content


def write_connection_file(key: str) -> None:
    with open(os.open(CONNECTION_FILE, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
        json.dump({"transport": "ipc", "ip": SOCKETS, "key": key, "kernel_name": "python3",
                   "signature_scheme": "hmac-sha256", **CHANNELS}, file)


class KernelProcess:
    def __init__(self, key: str, folder: str, shipped: bool):
        arguments = ["--shipped"] if shipped else []
        self.key = key.encode()
        self.output = Output()
        write_connection_file(key)
        self.pipe, theirs = os.pipe()
        try:
            self.process = subprocess.Popen(
                [sys.executable, "-I", "-u", "-X", "utf8", "-m", "sandbar_jupyter.launch",
                 *arguments], stdin=subprocess.DEVNULL, stdout=theirs, stderr=theirs,
                env=environment.original(), start_new_session=True,
                cwd=folder if os.access(folder, os.X_OK) else "/")
        finally:
            os.close(theirs)
        self.pid = self.process.pid
        self.loop = asyncio.get_running_loop()
        self.ended: asyncio.Future[int] = self.loop.create_future()
        threading.Thread(target=self.reap, daemon=True).start()
        os.set_blocking(self.pipe, False)
        self.loop.add_reader(self.pipe, self.read_output)
        self.shell = zmq.asyncio.Context.instance().socket(zmq.DEALER)
        self.shell.setsockopt(zmq.RECONNECT_IVL, 5)
        self.shell.connect(f"ipc://{SOCKETS}-{CHANNELS['shell_port']}")

    def reap(self) -> None:
        self.loop.call_soon_threadsafe(self.ended.set_result, self.process.wait())

    def read_output(self) -> None:
        with suppress(BlockingIOError):
            data = os.read(self.pipe, PIPE_READ_MAX)
            self.output.add(data)
            if not data:
                self.loop.remove_reader(self.pipe)

    def take_output(self) -> Output:
        self.read_output()
        taken, self.output = self.output, Output()
        return taken

    async def request(self, kind: str, content: dict[str, Any]) -> Reply | None:
        """None if the kernel ends first."""
        header = {"msg_id": os.urandom(16).hex(), "msg_type": kind, "session": "sandbar",
                  "username": "sandbar", "version": "5.3"}
        parts = [json.dumps(part).encode() for part in (header, {}, {"transcribe": True}, content)]
        signature = hmac.new(self.key, b"".join(parts), "sha256").hexdigest().encode()
        await self.shell.send_multipart([DELIMITER, signature, *parts])
        arrival = asyncio.ensure_future(self.shell.recv_multipart())
        await asyncio.wait([arrival, self.ended], return_when=asyncio.FIRST_COMPLETED)
        if arrival.cancel():
            return None
        metadata, reply = arrival.result()[4:6]
        return json.loads(metadata), json.loads(reply)

    def kill(self) -> None:
        started = processes.started_by(self.pid, set())
        self.process.kill()
        processes.send(started, signal.SIGKILL)

    def close(self) -> None:
        self.kill()
        self.loop.remove_reader(self.pipe)
        os.close(self.pipe)
        self.shell.close(linger=0)

    def cause_of_end(self) -> str:
        status = self.ended.result()
        if status == -signal.SIGKILL:
            return "was killed, probably because the sandbox ran out of memory"
        if status < 0:
            return f"died of signal {-status} ({signal.strsignal(-status)})"
        return f"exited with status {status}"
