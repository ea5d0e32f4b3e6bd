"""The agent's end of `sandbar session`."""

import json
import os
import select
import time
from pathlib import Path

from support import scaled


def line(action, id=None, **args):
    return json.dumps({"action": action, "args": args, **({} if id is None else {"id": id})}) + "\n"


def events_of(result):
    return [json.loads(text) for text in result.stdout_bytes.decode().split("\n")[:-1]]


class Stream:
    """`unasked` collects the observations that have no cause."""

    def __init__(self, sandbar, *flags):
        self.process = sandbar.spawn("session", *flags)
        self.rest = bytearray()
        self.unasked = []
        self.last_id = 1000
        self.ready = self.next()
        assert self.ready["observation"] == "ready", self.ready

    def next(self):
        deadline = time.monotonic() + scaled(60)
        while b"\n" not in self.rest:
            ready = select.select([self.process.stdout], [], [], deadline - time.monotonic())[0]
            assert ready, "no observation came"
            data = os.read(self.process.stdout.fileno(), 1 << 20)
            assert data, self.process.stderr.read()
            self.rest += data
        text, _, self.rest = self.rest.partition(b"\n")
        return json.loads(text.decode())

    def answer(self):
        while "cause" not in (event := self.next()):
            assert event["observation"] == "run", event
            self.unasked.append(event)
        return event

    def send(self, action, **args):
        self.last_id += 1
        self.process.write(line(action, self.last_id, **args))

    def do(self, action, **args):
        self.send(action, **args)
        event = self.answer()
        assert event["cause"] == self.last_id
        return event

    def sh(self, command):
        event = self.do("run", command=command)
        assert event["extras"].get("exit_code") == 0, event
        return event["content"]

    def refused(self, action, **args):
        """Returns the error's code and text."""
        event = self.do(action, **args)
        assert event["observation"] == "error", event
        return f"{event['extras']['code']} {event['content']}"

    def start(self, command, **args):
        return self.do("run", command=command, background=True, **args)["extras"]["command_id"]

    def follow(self, command_id):
        """A background command's output, and the extras of its end."""
        def own():
            return [event for event in self.unasked if event["extras"]["command_id"] == command_id]
        while not own() or own()[-1]["extras"]["running"]:
            self.unasked.append(self.next())
            assert "cause" not in self.unasked[-1]
        return "".join(event["content"] for event in own()), own()[-1]["extras"]

    def peak_kib(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0])
