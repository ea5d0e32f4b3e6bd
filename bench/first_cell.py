"""The time to a first cell, against the plugin's own ipykernel started on the host."""

import os
from pathlib import Path

from stage import IMAGE, Stage
from timing import Command, time_once

PREFIX = Path("/opt/sandbar")
CELL = "assert 6 * 7 == 42"

# Connects as eagerly as our service does, and kills the kernel, as the end of a sandbox does.
PEER = f"""
import sys, zmq
from jupyter_client import KernelManager
manager = KernelManager(transport="ipc", ip=sys.argv[1])
manager.start_kernel()
client = manager.client()
client.context.setsockopt(zmq.RECONNECT_IVL, 5)
client.execute({CELL!r})
status = client.get_shell_msg(timeout=60)["content"]["status"]
manager.provisioner.process.kill()
manager.provisioner.process.wait()
sys.exit(status != "ok")
"""


def first_cell(stage: Stage) -> tuple[Command, Command]:
    store = os.environ["SANDBAR_BENCH_PLUGINS"]
    sandbar: Command = ["env", f"SANDBAR_PLUGIN_STORE={store}", *stage.sandbar]
    name, shown = "kernel", stage.folder / "jupyter"
    shown.mkdir()
    time_once([*sandbar, "up", "--name", name, "--with", "jupyter", IMAGE])
    try:
        time_once([*sandbar, "cp", f"{name}:{PREFIX}", shown / PREFIX.name])
    finally:
        time_once([*sandbar, "rm", "-f", name])
    # The programs name the prefix, so the throwaway host gets it too.
    time_once(["mount", "--bind", shown, PREFIX.parent])
    stage.cleanup.callback(time_once, ["umount", "--lazy", PREFIX.parent])
    return ([*sandbar, "run", "--rm", "--with", "jupyter", IMAGE, "cell", CELL],
            ["env", f"HOME={stage.folder}", PREFIX / "jupyter/bin/python", "-I", "-c", PEER,
             stage.folder / "kernel"])
