"""The case that times a start with a network."""

from stage import IMAGE, Stage
from timing import Command


def run(stage: Stage) -> tuple[Command, Command]:
    return ([*stage.sandbar, "run", "--rm", "--network", "nat", IMAGE, "true"],
            [*stage.docker, "run", "--rm", "--network", "bridge", IMAGE, "true"])
