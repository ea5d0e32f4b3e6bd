"""The cases that time plugins. cases.py has their rows."""

import json
import os
from pathlib import Path

from stage import IMAGE, Stage
from timing import Command, time_once

MOUNTED = 3
PREFIX = Path("/opt/sandbar")


def with_store(stage: Stage) -> Command:
    """sandbar, with the plugins that bench/run installed."""
    return ["env", f"SANDBAR_PLUGIN_STORE={os.environ['SANDBAR_BENCH_PLUGINS']}", *stage.sandbar]


def show_on_host(stage: Stage, plugin: str) -> None:
    """A plugin's programs name the prefix, so the throwaway host gets a copy of a sandbox's."""
    sandbar, shown = with_store(stage), stage.folder / f"opt-{plugin}"
    shown.mkdir()
    time_once([*sandbar, "up", "--name", plugin, "--with", plugin, IMAGE])
    try:
        time_once([*sandbar, "cp", f"{plugin}:{PREFIX}", shown / PREFIX.name])
    finally:
        time_once([*sandbar, "rm", "-f", plugin])
    time_once(["mount", "--bind", shown, PREFIX.parent])
    stage.cleanup.callback(time_once, ["umount", "--lazy", PREFIX.parent])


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
