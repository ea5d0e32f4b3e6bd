"""Orphans and other descendants.

Like an engine, the test run adopts the processes that a runtime leaves behind and reaps them at
once: a pid namespace cannot end while one of its zombies is unreaped. A parent of pytest does
that, so that it never takes a status that `subprocess` is waiting for.
"""

import ctypes
import os
import signal
from pathlib import Path

from .host import wait_until

PR_SET_PDEATHSIG = 1
PR_SET_CHILD_SUBREAPER = 36

_reaper = None
_statuses = None
_elders = set()  # names in /proc that were there before the reaper's child


def shell_status(returncode):
    return 128 - returncode if returncode < 0 else returncode


def continue_under_reaper():
    """Forks. The child returns; the parent reaps, and ends with the child's status."""
    global _reaper, _statuses
    _reaper = os.getpid()
    _statuses = os.open("/run", os.O_TMPFILE | os.O_RDWR | os.O_APPEND)
    prctl = ctypes.CDLL(None).prctl
    prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    _elders.update(os.listdir("/proc"))
    tests = os.fork()
    if tests == 0:
        prctl(PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
        return
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    while True:
        pid, status = os.wait()
        status = shell_status(os.waitstatus_to_exitcode(status))
        if pid == tests:
            os._exit(status)
        os.write(_statuses, b"%d %d\n" % (pid, status))


def forget_statuses():
    os.ftruncate(_statuses, 0)


def exit_status(pid, timeout=20):
    """Waits for an adopted process to end. Returns its status, or 128 + its signal."""
    def reaped():
        lines = os.pread(_statuses, os.fstat(_statuses).st_size, 0).splitlines()
        return [line.split()[1] for line in lines if line.startswith(b"%d " % pid)]
    return int(wait_until(reaped, f"process {pid} to end", timeout)[-1])


def _stat(pid):
    """The fields after the name in /proc/PID/stat, or None if the process is gone."""
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            return file.read().rpartition(b")")[2].split() or None
    except (FileNotFoundError, ProcessLookupError):
        return None


def is_alive(pid):
    fields = _stat(pid)
    return fields is not None and fields[0] not in b"ZX"


def is_polling(pid):
    return "poll" in Path(f"/proc/{pid}/wchan").read_text()


def command_line(pid):
    try:
        return Path(f"/proc/{pid}/cmdline").read_text(errors="replace").replace("\0", " ")
    except OSError:
        return ""


def descendants():
    """The live processes that this test run started, however far down."""
    children = {}
    names = set(os.listdir("/proc"))
    _elders.intersection_update(names)
    for name in names - _elders:
        if name.isdigit() and (fields := _stat(name)) and fields[0] not in b"ZX":
            children.setdefault(int(fields[1]), []).append(int(name))
    found = list(children.get(_reaper, []))
    for pid in found:
        found += children.get(pid, [])
    return found
