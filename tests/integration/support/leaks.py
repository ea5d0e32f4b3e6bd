"""Finds the processes, mounts and cgroups that a test left behind."""

import contextlib
import os
import re
import signal
import subprocess

from .host import CGROUPS, wait_until
from .processes import command_line, descendants

# Parents that containers share, and what systemd starts by itself.
SHARED = [
    r"^cgroup /sys/fs/cgroup(/[^/]+)?(/.*\.service|/init)?/sandbar$",
    r"^cgroup .*\.(slice|service|mount|socket)$",
]


def _mounts():
    with open("/proc/self/mountinfo", errors="surrogateescape") as table:
        rows = [line.split(" ") for line in table]
    return [(row[0], re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), row[4]))
            for row in rows]


def mount_points():
    return [point for _, point in _mounts()]


def _cgroups(folder):
    with contextlib.suppress(FileNotFoundError):
        # A folder with two links has no folders in it, which saves most of the listing.
        if os.stat(folder).st_nlink > 2:
            for child in [entry.path for entry in os.scandir(folder)
                          if entry.is_dir(follow_symlinks=False)]:
                yield child
                yield from _cgroups(child)


def _inventory():
    return {*(("process", pid) for pid in descendants()),
            *(("mount", mount) for mount in _mounts()),
            *(("cgroup", path) for path in _cgroups(CGROUPS))}


def _describe(kind, item):
    if kind == "process":
        return f"process {item} {command_line(item)}"
    return f"mount {item[1]}" if kind == "mount" else f"cgroup {item}"


class Leaks:
    def __init__(self):
        self.before = _inventory()
        self.allowed = list(SHARED)

    def allow(self, pattern):
        """Excuses whatever matches: `process PID COMMAND`, `mount PATH` or `cgroup PATH`."""
        self.allowed.append(pattern)

    def find(self):
        new = {_describe(*entry): entry for entry in _inventory() - self.before}
        return {text: entry for text, entry in new.items()
                if not any(re.search(pattern, text) for pattern in self.allowed)}

    def check(self, timeout=20):
        """Asserts that nothing is left, giving what is already on its way out the time to go."""
        __tracebackhide__ = True
        try:
            wait_until(lambda: not self.find(), timeout=timeout)
        except AssertionError:
            raise AssertionError("left behind:\n" + "\n".join(sorted(self.find()))) from None

    def sweep(self):
        """Removes what it can, so that one leak does not fail later tests."""
        for _, (kind, item) in sorted(self.find().items(), reverse=True):
            with contextlib.suppress(OSError):
                if kind == "process":
                    os.kill(item, signal.SIGKILL)
                elif kind == "mount":
                    subprocess.run(["umount", "--lazy", item[1]], check=False)
                else:
                    os.rmdir(item)
