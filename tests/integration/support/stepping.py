"""Holds a command before any of its system calls, so that a crash or a race has a chosen moment.

Only the command itself is traced. Its children run freely.
"""

import ctypes
import itertools
import os
import signal
import subprocess
import tempfile

from .command import Result, spawn

TRACEME, DETACH, SYSCALL, SETOPTIONS = 0, 17, 24, 0x4200
MARK_CALLS, MARK_EXEC, KILL_ON_EXIT = 0x1, 0x10, 0x100000
CALL_STOP = signal.SIGTRAP | 0x80

_libc = ctypes.CDLL(None, use_errno=True)


def _ptrace(request, pid=0, data=0):
    if _libc.ptrace(*map(ctypes.c_long, (request, pid, 0, data))) < 0:
        raise OSError(ctypes.get_errno(), "ptrace")


class Stepped:
    """Starts held. `calls` counts the system calls that it has come to."""

    def __init__(self, *args, **options):
        self.errors = tempfile.TemporaryFile("a+b")
        self.process = spawn(*args, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
                             stderr=self.errors, preexec_fn=lambda: _ptrace(TRACEME), **options)
        self.calls = 0
        self._stops = 0
        os.waitpid(self.process.pid, 0)
        _ptrace(SETOPTIONS, self.process.pid, MARK_CALLS | MARK_EXEC | KILL_ON_EXIT)

    def step(self):
        """Runs up to the next system call. Returns False if the command ended first."""
        pending = 0
        while self.process.returncode is None:
            _ptrace(SYSCALL, self.process.pid, pending)
            _, status = os.waitpid(self.process.pid, 0)
            pending = 0
            if not os.WIFSTOPPED(status):
                self.process.returncode = os.waitstatus_to_exitcode(status)
            elif os.WSTOPSIG(status) == CALL_STOP:
                self._stops += 1  # one on the way in, and one on the way out
                if self._stops % 2:
                    self.calls += 1
                    return True
            elif os.WSTOPSIG(status) != signal.SIGTRAP:
                pending = os.WSTOPSIG(status)
        return False

    def run_to(self, call):
        return all(self.step() for _ in range(call - self.calls))

    def run_until(self, condition):
        while not condition():
            assert self.step(), f"it ended first: {self.finish()!r}"

    def release(self):
        _ptrace(DETACH, self.process.pid)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def finish(self):
        """Waits for a command that is released or over. Returns a Result with its stderr."""
        status = self.process.finish().returncode
        return Result(self.process.args, status, b"", os.pread(self.errors.fileno(), 1 << 20, 0))


def at_each_call(begin, stride=1):
    """Yields what `begin()` makes, held ever later, until one runs to a successful end."""
    for call in itertools.count(stride, stride):
        stepped = begin()
        if not stepped.run_to(call):
            stepped.finish().assert_ok()
            assert call > stride, "it was never held"
            return
        print(f"held before system call {call}")
        yield stepped
