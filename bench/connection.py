"""An open connection to a supervisor, as an agent's harness keeps one. See docs/protocol.md."""

import json
import socket
import struct
from pathlib import Path
from typing import Any

from timing import Failure

REQUEST, MESSAGE = 4, 5
HEADER = struct.Struct(">II")


class Connection:
    def __init__(self, path: Path):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.connect(str(path))
        self.reader = self.socket.makefile("rb")
        self.channel = 0
        self.send(MESSAGE, {"type": "hello", "version": 1})

    def close(self) -> None:
        self.reader.close()
        self.socket.close()

    def send(self, stream: int, body: dict[str, Any]) -> None:
        payload = json.dumps(body).encode()
        self.socket.sendall(HEADER.pack(stream << 24 | self.channel, len(payload)) + payload)

    def run(self, request: dict[str, Any]) -> None:
        """Makes a request that prints nothing, and waits for its exit status to be 0."""
        self.channel += 1
        self.send(REQUEST, request)
        while True:
            word, size = HEADER.unpack(self.reader.read(HEADER.size))
            payload = self.reader.read(size)
            if word == MESSAGE << 24 | self.channel:
                break
        if json.loads(payload).get("exit_code") != 0:
            raise Failure(f"{request} failed: {payload!r}")
