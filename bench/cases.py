"""The table of what is timed. A case prepares the stage and returns our command and the peer's."""

from dataclasses import dataclass
from typing import Callable

from stage import IMAGE, Stage
from timing import Command

Pair = tuple[Command, Command]


@dataclass(frozen=True)
class Case:
    name: str
    peer: str
    prepare: Callable[[Stage], Pair]
    rounds: int
    target: float | None = None  # the most that our median may be of the peer's
    rest: float = 0  # idle seconds before each command


def runtime_run(stage: Stage) -> Pair:
    arguments: Command = ["run", "--bundle", stage.bundle("/bin/true")]
    return [*stage.runtime, *arguments, "ours"], [*stage.crun, *arguments, "theirs"]


def runtime_exec(stage: Stage) -> Pair:
    bundle = stage.bundle("/bin/sleep", "3600")
    for runtime, name in ((stage.runtime, "ours-idle"), (stage.crun, "theirs-idle")):
        stage.keep_running([*runtime, "run", "--detach", "--bundle", bundle, name],
                           [*runtime, "delete", "--force", name])
    return ([*stage.runtime, "exec", "ours-idle", "/bin/true"],
            [*stage.crun, "exec", "theirs-idle", "/bin/true"])


def sandbox_run(stage: Stage) -> Pair:
    return ([*stage.sandbar, "run", "--rm", IMAGE, "true"],
            [*stage.docker, "run", "--rm", "--network", "none", IMAGE, "true"])


def sandbox_exec(stage: Stage) -> Pair:
    stage.keep_running([*stage.sandbar, "up", "--name", "idle", IMAGE],
                       [*stage.sandbar, "rm", "-f", "idle"])
    stage.keep_running(
        [*stage.docker, "run", "-d", "--name", "idle", "--network", "none", IMAGE, "sleep", "3600"],
        [*stage.docker, "rm", "-f", "idle"])
    return [*stage.sandbar, "exec", "idle", "true"], [*stage.docker, "exec", "idle", "true"]


CASES = [
    Case("runtime-run", "crun run", runtime_run, rounds=200, target=0.7),
    Case("runtime-run-rested", "crun run", runtime_run, rounds=40, target=0.7, rest=0.1),
    Case("runtime-exec", "crun exec", runtime_exec, rounds=200),
    Case("sandbox-run", "docker run", sandbox_run, rounds=40, target=0.1),
    Case("sandbox-exec", "docker exec", sandbox_exec, rounds=100, target=0.1),
]
