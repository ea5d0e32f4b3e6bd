"""docker-py against `sandbar serve` and against dockerd."""

import importlib
import subprocess
from functools import cache, partial
from pathlib import Path
from typing import Any

from stage import IMAGE, Stage
from timing import Failure, Work

IDLE = ["sleep", "1d"]


@cache
def server(stage: Stage) -> subprocess.Popen[bytes]:
    process = subprocess.Popen([*stage.sandbar, "serve", "--socket", stage.folder / "api.sock"],
                               stderr=subprocess.PIPE)
    stage.cleanup.callback(process.wait)
    stage.cleanup.callback(process.terminate)
    if not process.stderr or b"listening" not in process.stderr.readline():
        raise Failure("sandbar serve did not start")
    return process


def clients(stage: Stage) -> list[Any]:
    """Ours, then dockerd's."""
    assert server(stage) and stage.docker
    docker = importlib.import_module("docker")
    both = [docker.DockerClient(address, version="auto")
            for address in (f"unix://{stage.folder}/api.sock", stage.docker_address)]
    for client in both:
        stage.cleanup.callback(client.close)
    return both


def run_true(container: Any) -> None:
    if container.exec_run(["true"]).exit_code != 0:
        raise Failure("the exec failed")


def lifecycle(stage: Stage) -> tuple[Work, Work]:
    def once(client: Any) -> None:
        container = client.containers.run(IMAGE, IDLE, detach=True, network_mode="none")
        run_true(container)
        container.remove(force=True)
    ours, theirs = clients(stage)
    return partial(once, ours), partial(once, theirs)


def exec_run(stage: Stage) -> tuple[Work, Work]:
    ours, theirs = (client.containers.get(stage.idle) for client in clients(stage))
    return partial(run_true, ours), partial(run_true, theirs)


def pids(stage: Stage) -> tuple[int, int]:
    """Of our server and of dockerd."""
    assert stage.docker
    return server(stage).pid, int(Path("/var/run/docker.pid").read_text())
