"""The cases that time plugins. cases.py has their rows."""

import json

from stage import IMAGE, Stage
from timing import Command, time_once

MOUNTED = 3


def start_with_plugins(stage: Stage) -> tuple[Command, Command]:
    """Plugins with no service, so that what differs is finding and mounting them."""
    names = [f"mounted{number}" for number in range(MOUNTED)]
    for name in names:
        folder = stage.folder / name
        (folder / "files").mkdir(parents=True)
        (folder / "files/data").write_text(name)
        manifest = {"version": 1, "name": name, "guarantee": "It is mounted."}
        (folder / "plugin.json").write_text(json.dumps(manifest))
        time_once([*stage.sandbar, "plugin", "install", folder])
    run: Command = [*stage.sandbar, "run", "--rm"]
    return [*run, "--with", ",".join(names), IMAGE, "true"], [*run, IMAGE, "true"]
