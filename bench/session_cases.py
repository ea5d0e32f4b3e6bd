"""Actions through `sandbar session`."""

import json
import subprocess
from typing import Callable

from stage import IMAGE, Stage
from timing import Failure


def run_action(stage: Stage, *flags: str, image: str = IMAGE) -> Callable[[], None]:
    process = subprocess.Popen([*stage.sandbar, "session", *flags, image], stdin=subprocess.PIPE,
                               stdout=subprocess.PIPE)
    stage.cleanup.callback(process.communicate)
    assert process.stdin and process.stdout
    actions, observations = process.stdin, process.stdout
    observations.readline()

    def run() -> None:
        actions.write(b'{"action":"run","args":{"command":"true"}}\n')
        actions.flush()
        answer = json.loads(observations.readline())
        if answer["extras"].get("exit_code") != 0:
            raise Failure(f"the action failed: {answer}")
    return run
