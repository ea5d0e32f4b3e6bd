"""The time to a first page, against the plugin's own Chromium started on the host."""

import os
from pathlib import Path

from stage import IMAGE, Stage
from timing import Command, time_once

PREFIX = Path("/opt/sandbar")
PAGE = "data:text/html,<h1>Hello</h1><input><script>document.write(6 * 7)</script>"


def first_page(stage: Stage) -> tuple[Command, Command]:
    """Each side starts Chromium, loads a page, takes a screenshot and ends."""
    store = os.environ["SANDBAR_BENCH_PLUGINS"]
    sandbar: Command = ["env", f"SANDBAR_PLUGIN_STORE={store}", *stage.sandbar]
    name, copy = "browser", stage.folder / "browser-prefix"
    time_once([*sandbar, "up", "--name", name, "--with", "browser", IMAGE])
    try:
        time_once([*sandbar, "cp", f"{name}:{PREFIX}", copy])
    finally:
        time_once([*sandbar, "rm", "-f", name])
    time_once(["mount", "-t", "tmpfs", "tmpfs", PREFIX.parent])
    stage.cleanup.callback(time_once, ["umount", "--lazy", PREFIX.parent])
    PREFIX.symlink_to(copy)
    return ([*sandbar, "run", "--rm", "--with", "browser", IMAGE,
             "browser", "--screenshot", "/tmp/page.png", PAGE],
            ["env", f"HOME={stage.folder}", PREFIX / "bin/chromium", "--window-size=1280,720",
             f"--screenshot={stage.folder}/page.png", PAGE])
