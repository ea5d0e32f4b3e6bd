"""The host that the tests run on, and how long they wait there."""

import os
import time
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[3]
PREFIX = Path(os.environ.get("SANDBAR_PREFIX") or SOURCE / "build").resolve()
RUNTIME = Path(os.environ.get("SANDBAR_RUNTIME") or PREFIX / "bin/sandbar-runtime").absolute()

RIG = os.environ.get("SANDBAR_TEST_HOST")  # set by tests/rigs
EMULATED = RIG == "emulated"
CGROUPS = Path("/sys/fs/cgroup")
CGROUP_V2 = (CGROUPS / "cgroup.controllers").exists()


def scaled(seconds):
    """A deadline for a real machine, stretched to suit this host."""
    return seconds * (8 if EMULATED else 1)


def wait_until(condition, what=None, timeout=20):
    """Polls `condition` and returns its first true value; fails after the timeout."""
    __tracebackhide__ = True
    deadline = time.monotonic() + scaled(timeout)
    pause = 0.002
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting for {what or 'the condition'}")
        time.sleep(scaled(pause))
        pause = min(pause * 2, 0.05)
    return value


def cgroup_folder(pid, controller):
    """The folder with this controller's files for a process, on either version of cgroups."""
    for line in Path(f"/proc/{pid}/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        if CGROUP_V2 and not controllers:
            return CGROUPS / path.lstrip("/")
        if controller in controllers.split(","):
            return CGROUPS / controllers / path.lstrip("/")
    raise AssertionError(f"process {pid} is in no {controller} cgroup")


def is_frozen(pid):
    folder = cgroup_folder(pid, "freezer")
    if CGROUP_V2:
        return "frozen 1" in (folder / "cgroup.events").read_text()
    return (folder / "freezer.state").read_text() == "FROZEN\n"
