"""The time to a first cell, against the plugin's own ipykernel started on the host."""

from plugin_cases import PREFIX, show_on_host, with_store
from stage import IMAGE, Stage
from timing import Command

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
    show_on_host(stage, "jupyter")
    return ([*with_store(stage), "run", "--rm", "--with", "jupyter", IMAGE, "cell", CELL],
            ["env", f"HOME={stage.folder}", PREFIX / "jupyter/bin/python", "-I", "-c", PEER,
             stage.folder / "kernel"])
