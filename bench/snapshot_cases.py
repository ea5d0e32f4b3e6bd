"""The case that times a snapshot."""

import os
from typing import Iterator

from stage import IMAGE, Stage
from timing import WARM_UP_ROUNDS, Command, Failure, Work, time_once

ROUNDS = 10
CHANGE = ["dd", "if=/dev/urandom", "of=/tmp/changed", "bs=1M", "count=10", "status=none"]


def snapshot(stage: Stage) -> tuple[Work, Work]:
    """Each round has a sandbox and a container of its own, so no layer is known already."""
    names = [f"changed-{number}" for number in range(ROUNDS + WARM_UP_ROUNDS)]
    for name in names:
        stage.keep_running([*stage.sandbar, "up", "--name", name, IMAGE],
                           [*stage.sandbar, "rm", "-f", name])
        stage.keep_running(
            [*stage.docker, "run", "-d", "--name", name, "--network", "none", IMAGE, "sleep", "1d"],
            [*stage.docker, "rm", "-f", name])
        for tool in (stage.sandbar, stage.docker):
            time_once([*tool, "exec", name, *CHANGE])
    os.sync()

    def each(command: Command, unused: Iterator[str]) -> Work:
        def work() -> None:
            name = next(unused, None)
            if name is None:
                raise Failure(f"this case has at most {ROUNDS} rounds")
            time_once([*command, name, name])
        return work
    return (each([*stage.sandbar, "snapshot"], iter(names)),
            each([*stage.docker, "commit"], iter(names)))
