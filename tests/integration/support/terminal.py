"""Pseudo-terminals, and the console socket over which a runtime hands one out."""

import fcntl
import os
import socket
import struct
import termios

from .command import TIMEOUT, as_bytes, read_until
from .host import scaled


def _take_controlling_terminal():
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)


class Terminal:
    """The `master` side of a pty; Terminal.open() also has the `slave`."""

    def __init__(self, master, slave=None):
        self.master = master
        self.slave = slave

    @classmethod
    def open(cls, rows=24, columns=80):
        terminal = cls(*os.openpty())
        terminal.resize(rows, columns)
        return terminal

    @property
    def stdio(self):
        """Keywords for spawn() that make this the command's controlling terminal."""
        return {"stdin": self.slave, "stdout": self.slave, "stderr": self.slave,
                "start_new_session": True, "preexec_fn": _take_controlling_terminal}

    def write(self, data):
        os.write(self.master, as_bytes(data))

    def read_until(self, marker, timeout=TIMEOUT):
        return read_until(self.master, marker, timeout)

    def read_to_end(self, timeout=TIMEOUT):
        """Reads until no process has the terminal open."""
        self._close("slave")
        return read_until(self.master, None, timeout)

    def resize(self, rows, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    @property
    def size(self):
        """(rows, columns)"""
        return struct.unpack("4H", fcntl.ioctl(self.master, termios.TIOCGWINSZ, bytes(8)))[:2]

    def close(self):
        self._close("slave")
        self._close("master")

    def _close(self, side):
        if getattr(self, side) is not None:
            os.close(getattr(self, side))
            setattr(self, side, None)


class ConsoleSocket:
    """Pass `path` as --console-socket, then call accept()."""

    def __init__(self, path):
        self.path = path
        self.terminals = []
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.bind(str(path))
        self.listener.listen()
        self.listener.settimeout(scaled(TIMEOUT))

    def accept(self):
        with self.listener.accept()[0] as connection:
            connection.settimeout(scaled(TIMEOUT))
            name, fds, _, _ = socket.recv_fds(connection, 4096, 2)
        assert name and len(fds) == 1, f"expected a name and one descriptor: {name!r}, {fds}"
        self.terminals.append(Terminal(fds[0]))
        return self.terminals[-1]

    def close(self):
        for terminal in self.terminals:
            terminal.close()
        self.listener.close()
