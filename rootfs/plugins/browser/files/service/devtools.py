"""The DevTools protocol on pipes: JSON messages that end in NUL. All waiting happens here."""

from __future__ import annotations

import json
import math
import os
import select
from time import monotonic
from typing import Any, Callable, Dict

from failures import BrowserGone, Cancelled, Refused, TimedOut

Json = Dict[str, Any]

MESSAGE_MAX = 256 << 20
POLL_MAX_SECONDS = 3600


class DevTools:
    def __init__(self, commands: int, replies: int, on_event: Callable[[Json], None]):
        self.commands, self.replies, self.on_event = commands, replies, on_event
        os.set_blocking(commands, False)
        self.unsent = bytearray()
        self.unread = bytearray()
        self.last_number = 0
        self.answers: dict[int, Json | None] = {}
        self.deadline = math.inf
        self.caller: int | None = None

    def serve(self, caller: int | None, deadline: float) -> None:
        """From now on every wait ends at `deadline`, or when `caller` hangs up."""
        self.caller, self.deadline = caller, deadline
        self.answers.clear()

    def remaining(self) -> float:
        return self.deadline - monotonic()

    def tell(self, method: str, session: str = "", **params: Any) -> None:
        """Sends a command whose answer does not matter."""
        self.last_number += 1
        message = {"id": self.last_number, "method": method, "params": params}
        if session:
            message["sessionId"] = session
        self.unsent += json.dumps(message).encode() + b"\0"
        self._write()

    def ask(self, method: str, session: str = "", **params: Any) -> int:
        self.tell(method, session, **params)
        self.answers[self.last_number] = None
        return self.last_number

    def answered(self, number: int) -> bool:
        return self.answers[number] is not None

    def result(self, number: int) -> Json:
        self.wait(lambda: self.answered(number))
        answer = self.answers.pop(number) or {}
        if "error" in answer:
            raise Refused(answer["error"]["message"])
        return dict(answer["result"])

    def call(self, method: str, session: str = "", **params: Any) -> Json:
        return self.result(self.ask(method, session, **params))

    def wait(self, done: Callable[[], object], seconds: float = math.inf) -> bool:
        """False if `seconds` pass first."""
        end = monotonic() + seconds
        while not done():
            if self.remaining() <= 0:
                raise TimedOut("timed out")
            if monotonic() >= end:
                return False
            self.pump(min(end, self.deadline) - monotonic())
        return True

    def pump(self, seconds: float, wake: int | None = None) -> bool:
        """Handles what arrives next. Returns whether `wake` is readable."""
        poll = select.poll()
        poll.register(self.replies, select.POLLIN)
        if self.unsent:
            poll.register(self.commands, select.POLLOUT)
        if self.caller is not None:
            poll.register(self.caller, select.POLLHUP)
        if wake is not None:
            poll.register(wake, select.POLLIN)
        ready = dict(poll.poll(1000 * min(max(seconds, 0), POLL_MAX_SECONDS)))
        if self.caller in ready:
            raise Cancelled
        if self.replies in ready:
            self._read()
        if self.commands in ready:
            self._write()
        return wake in ready

    def _write(self) -> None:
        try:
            del self.unsent[:os.write(self.commands, self.unsent)]
        except BlockingIOError:
            pass
        except BrokenPipeError:
            raise BrowserGone("the browser crashed") from None

    def _read(self) -> None:
        data = os.read(self.replies, 1 << 16)
        if not data:
            raise BrowserGone("the browser crashed")
        self.unread += data
        if len(self.unread) > MESSAGE_MAX:
            raise BrowserGone(f"the browser sent a message of over {MESSAGE_MAX >> 20} MiB")
        if b"\0" not in data:
            return
        *whole, self.unread = self.unread.split(b"\0")
        for text in whole:
            message = json.loads(text.decode(errors="replace"))
            if "id" not in message:
                self.on_event(message)
            elif message["id"] in self.answers:
                self.answers[message["id"]] = message
