"""Finds the processes that a kernel, or one cell of it, has started."""

import os
from contextlib import suppress
from typing import Iterable


def existing() -> set[int]:
    return {int(name) for name in os.listdir("/proc") if name.isdigit()}


def started_by(kernel: int, older: set[int]) -> list[int]:
    """The kernel's descendants and its session's orphans, but for `older` ones and their own."""
    parents: dict[int, int] = {}
    session = set()
    for pid in existing():
        with suppress(OSError, IndexError), open(f"/proc/{pid}/stat", "rb") as file:
            fields = file.read().rpartition(b")")[2].split()
            parents[pid] = int(fields[1])
            if int(fields[3]) == kernel:
                session.add(pid)

    def belongs(pid: int) -> bool:
        in_session = False
        for _ in parents:
            if pid == kernel:
                return True
            if pid not in parents or pid in older:
                break
            in_session |= pid in session
            pid = parents[pid]
        return in_session and pid not in session
    return [pid for pid in parents if pid != kernel and belongs(pid)]


def send(pids: Iterable[int], signal: int) -> None:
    for pid in pids:
        with suppress(OSError):
            os.kill(pid, signal)
