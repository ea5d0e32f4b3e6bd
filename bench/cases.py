"""The table of what is timed. A case prepares the stage and returns our command and the peer's."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Callable

from stage import IMAGE, Config, Stage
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


def add_mounts(count: int, config: Config) -> None:
    config["mounts"].append({"destination": "/tmp", "type": "tmpfs", "source": "tmpfs"})
    kinds: list[Config] = [
        {"type": "tmpfs", "source": "tmpfs"},
        {"type": "bind", "source": ".", "options": ["rbind", "ro"]}]
    config["mounts"] += [{"destination": f"/tmp/{n}", **kinds[n % 2]} for n in range(count)]


def add_masks(count: int, config: Config) -> None:
    paths = [f"/etc/masked-{n}" for n in range(count)]
    for number, path in enumerate(paths):
        place = Path(config["root"]["path"] + path)
        if number % 2:
            place.touch()
        else:
            place.mkdir(exist_ok=True)
    config["linux"]["maskedPaths"] = paths


def add_variables(count: int, config: Config) -> None:
    config["process"]["env"] += [f"VARIABLE_{n}=value" for n in range(count)]


def add_annotations(count: int, config: Config) -> None:
    config["annotations"] = {f"org.example.key-{n}": "value" for n in range(count)}


def tenfold(name: str, add: Callable[[int, Config], None], count: int) -> Case:
    """The peer is our own run of a config with a tenth as many."""
    def prepare(stage: Stage) -> Pair:
        large, small = (stage.bundle("/bin/true", edit=partial(add, n))
                        for n in (count, count // 10))
        return ([*stage.runtime, "run", "--bundle", large, "large"],
                [*stage.runtime, "run", "--bundle", small, "small"])
    return Case(f"{count}-{name}", f"{count // 10} {name}", prepare, rounds=20, target=10)


CASES = [
    Case("runtime-run", "crun run", runtime_run, rounds=200, target=0.7),
    Case("runtime-run-rested", "crun run", runtime_run, rounds=40, target=0.7, rest=0.1),
    Case("runtime-exec", "crun exec", runtime_exec, rounds=200),
    Case("sandbox-run", "docker run", sandbox_run, rounds=40, target=0.1),
    Case("sandbox-exec", "docker exec", sandbox_exec, rounds=100, target=0.1),
    tenfold("mounts", add_mounts, 5000),
    tenfold("masks", add_masks, 5000),
    tenfold("variables", add_variables, 50000),
    tenfold("annotations", add_annotations, 50000),
]
