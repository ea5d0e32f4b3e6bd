"""Actions through the backends that are not native."""

import shlex

import session_cases
from stage import Stage
from timing import Work


def docker_run(stage: Stage) -> tuple[Work, Work]:
    client = stage.folder / "docker-client"
    client.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, stage.docker))} "$@"\n')
    client.chmod(0o755)
    peer: Work = [*stage.docker, "exec", stage.idle, "true"]
    flags = ("--backend=docker", f"--backend-option=client={client}")
    return session_cases.run_action(stage, *flags), peer
