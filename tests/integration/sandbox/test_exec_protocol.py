"""The supervisor as PID 1 of a bare namespace, spoken to as docs/protocol.md describes."""

import collections
import json
import os
import signal
import socket
import struct
from pathlib import Path

import pytest

from support import PREFIX, scaled, spawn, wait_until

SUPERVISOR = PREFIX / "libexec/sandbar/prefix/sandbar-supervisor"
STDIN, STDOUT, STDERR, REQUEST, MESSAGE, CREDIT = 0, 1, 2, 4, 5, 6
WINDOW = 256 << 10


class Connection:
    def __init__(self, reader, writer, version=1):
        self.reader, self.writer = reader, writer
        self.output = collections.defaultdict(bytearray)
        self.answers = {}
        self.starved = set()
        self.channel = 0
        self.send(MESSAGE, 0, {"type": "hello", "version": version})

    @classmethod
    def over(cls, stream, **options):
        stream.settimeout(scaled(30))
        with stream:
            return cls(stream.makefile("rb"), stream.makefile("wb"), **options)

    def close(self):
        self.reader.close()
        self.writer.close()

    def send(self, stream, channel, payload):
        payload = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
        self.writer.write(struct.pack(">II", stream << 24 | channel, len(payload)) + payload)
        self.writer.flush()

    def request(self, kind, **members):
        self.channel += 1
        self.send(REQUEST, self.channel, {"type": kind, **members})
        return self.channel

    def shell(self, script, **members):
        return self.request("exec", arguments=["sh", "-c", script], **members)

    def step(self):
        word, size = struct.unpack(">II", self.reader.read(8))
        stream, channel, payload = word >> 24, word & 0xffffff, self.reader.read(size)
        if stream in (STDOUT, STDERR):
            self.output[channel, stream] += payload
            if channel not in self.starved and size > 100:
                self.send(CREDIT, channel, struct.pack(">I", size))
        elif stream == MESSAGE and json.loads(payload)["type"] in ("result", "error"):
            self.answers[channel] = json.loads(payload)

    def answer(self, channel):
        while channel not in self.answers:
            self.step()
        return self.answers[channel]

    def read(self, channel, size):
        while len(self.output[channel, STDOUT]) < size:
            self.step()

    def run(self, script, **members):
        channel = self.shell(script, **members)
        assert self.answer(channel).get("exit_code") == 0, self.output[channel, STDERR]
        return self.output[channel, STDOUT].decode()


class Supervisor:
    def __init__(self, path):
        self.path = str(path)
        ours, theirs = socket.socketpair()
        with theirs, socket.socket(socket.AF_UNIX) as listener:
            listener.bind(self.path)
            listener.listen()
            self.process = spawn(
                "setpriv", "--bounding-set=-sys_resource",  # as in a sandbox
                "sh", "-c", 'exec unshare --pid --kill-child --mount-proc "$0" 3<&0 4<&1 <&- >&-',
                SUPERVISOR, stdin=theirs, stdout=listener)
        self.owner = Connection.over(ours)
        ready = self.owner.request("configure", environment=["KEPT=1", "SET=default"])
        assert self.owner.answer(ready) == {"type": "result"}
        outer = self.process.pid
        self.pid = int(Path(f"/proc/{outer}/task/{outer}/children").read_text())

    def connect(self, **options):
        stream = socket.socket(socket.AF_UNIX)
        stream.connect(self.path)
        return Connection.over(stream, **options)

    def status(self, name):
        lines = Path(f"/proc/{self.pid}/status").read_text().splitlines()
        return int(dict(line.split(":", 1) for line in lines)[name].split()[0])

    def wait(self):
        return self.process.finish().returncode


@pytest.fixture
def supervisor(scratch):
    started = Supervisor(scratch / "socket")
    yield started
    started.owner.close()
    started.process.wait(scaled(30))


@pytest.fixture
def client(supervisor):
    return supervisor.connect()


@pytest.mark.heavy
def test_200_jobs_on_one_connection_keep_their_bytes_apart(client):
    channels = [client.shell(f"read go; yes {n} | head -c 300000; echo {n} >&2; exit {n}",
                             input=True) for n in range(200)]
    for channel in channels:
        client.send(STDIN, channel, b"\n")
    for n, channel in enumerate(channels):
        assert client.answer(channel)["exit_code"] == n
        assert client.output[channel, STDOUT] == (b"%d\n" % n * 150000)[:300000]
        assert client.output[channel, STDERR] == b"%d\n" % n


def test_a_channel_without_credit_stalls_alone(supervisor, client):
    stalled = client.shell("head -c 20000000 /dev/zero")
    client.starved.add(stalled)
    client.read(stalled, WINDOW)
    assert client.run("echo other") == "other\n"
    assert len(client.output[stalled, STDOUT]) == WINDOW
    assert supervisor.status("RssAnon") < 1024
    client.send(CREDIT, stalled, struct.pack(">I", 20000000))
    assert client.answer(stalled)["exit_code"] == 0
    assert client.output[stalled, STDOUT] == bytes(20000000)


def test_a_flood_does_not_starve_another_job(client):
    flood = client.shell("yes")
    client.starved.add(flood)
    client.send(CREDIT, flood, struct.pack(">I", 1 << 30))
    client.read(flood, WINDOW)
    assert client.run("echo other") == "other\n"
    assert len(client.output[flood, STDOUT]) < 1 << 29


def test_a_connection_that_is_not_read_stalls_alone_in_flat_memory(supervisor, client):
    for _ in range(20):
        client.send(CREDIT, client.shell("yes"), struct.pack(">I", 1 << 30))
    assert len(supervisor.connect().run("head -c 5000000 /dev/zero")) == 5000000
    assert supervisor.status("RssAnon") < 2048


def test_a_job_that_takes_its_own_output_back_cannot_block_the_connection(client):
    channel = client.shell("exec 5</dev/stdout; cat <&5 >/dev/null & head -c 50000000 /dev/zero")
    assert client.answer(channel)["exit_code"] == 0
    assert client.run("echo alive") == "alive\n"


def test_a_request_overrides_the_defaults(client):
    assert client.run("echo $KEPT $SET", environment=["SET=mine"]) == "1 mine\n"


@pytest.mark.parametrize("kind, members, words", [
    ("teleport", {}, "request 'teleport'"),
    ("exec", {"arguments": ["true"], "colour": 1}, "option 'colour'"),
    ("exec", {"arguments": []}, "no command"),
    ("exec", {"arguments": ["a\0b"]}, "arguments[0]"),
    ("exec", {"arguments": ["true"], "environment": ["X"]}, "NAME=VALUE"),
    ("exec", {"arguments": ["true", "x" * 200000]}, "argument list too long"),
    ("logs", {"job": 9}, "no such job"),
    ("configure", {}, "owner"),
])
def test_a_bad_request_is_named_and_the_connection_goes_on(client, kind, members, words):
    assert words in client.answer(client.request(kind, **members))["message"]
    assert client.run("echo alive") == "alive\n"


@pytest.mark.parametrize("stream, payload, words", [
    (STDOUT, b"x", "unexpected stream 1"),
    (MESSAGE, b"{", "bad message"),
    (MESSAGE, {"type": "signal", "signal": 99}, "bad signal"),
    (REQUEST, {"type": "exec"}, "already open"),
    (STDIN, bytes(2 * WINDOW), "credit"),
], ids=["stream", "json", "signal", "channel", "credit"])
def test_a_bad_frame_ends_only_its_connection(supervisor, client, stream, payload, words):
    channel = client.shell("sleep 1000", input=True)
    try:
        client.send(stream, channel, payload)
    except ConnectionError:
        pass
    assert words in client.answer(0)["message"]
    assert supervisor.connect().run("echo alive") == "alive\n"


def test_another_version_is_refused(supervisor):
    assert "version 2" in supervisor.connect(version=2).answer(0)["message"]


def test_a_log_is_bounded_and_read_from_an_offset(client):
    script = "head -c 3000000 /dev/zero; printf end >&2"
    job = client.answer(client.shell(script, detach=True))["job"]
    wait_until(lambda: client.answer(client.request("logs", job=job))["offset"] == 3000003)
    kept = sum(len(client.output[client.channel, stream]) for stream in (STDOUT, STDERR))
    assert 900000 < kept <= 1 << 20
    assert client.answers[client.channel]["dropped"] == 3000003 - kept
    assert client.output[client.channel, STDERR] == b"end"
    tail = client.request("logs", job=job, offset=3000001)
    assert client.answer(tail) == {"type": "result", "offset": 3000003, "dropped": 0}
    assert len(client.output[tail, STDOUT] + client.output[tail, STDERR]) == 2


def test_the_main_job_ends_the_supervisor_only_after_its_output(supervisor, client):
    other = client.shell("sleep 1000")
    main = client.shell(f"head -c {WINDOW + 5000} /dev/zero; exit 9", main=True)
    client.starved.add(main)
    assert client.answer(other)["exit_code"] == 137
    client.send(CREDIT, main, struct.pack(">I", 5000))
    assert client.answer(main)["exit_code"] == 9
    assert len(client.output[main, STDOUT]) == WINDOW + 5000
    assert supervisor.wait() == 9


def test_a_main_job_that_cannot_start_ends_the_supervisor(supervisor, client):
    assert client.answer(client.request("exec", arguments=["nope"], main=True))["exit_code"] == 127
    assert supervisor.wait() == 127


def test_a_main_job_outlives_its_client(supervisor, client):
    client.read(client.shell("echo up; cat; head -c 3000000 /dev/zero && exit 4",
                             main=True, input=True), 3)
    client.close()
    assert supervisor.wait() == 4


def test_sigterm_reaches_the_jobs_and_waits_for_them(supervisor, client):
    channel = client.shell("sleep 1000 & trap 'echo bye; exit 3' TERM; echo up; wait")
    client.read(channel, 3)
    os.kill(supervisor.pid, signal.SIGTERM)
    assert client.answer(channel)["exit_code"] == 3
    assert client.output[channel, STDOUT] == b"up\nbye\n"
    assert supervisor.wait() == 0


def test_signals_from_inside_are_ignored(client):
    client.run("for s in TERM INT HUP STOP KILL SEGV; do kill -s $s 1; done")
    assert client.run("echo alive") == "alive\n"


def test_a_job_cannot_lower_the_supervisors_limits(client):
    assert client.run("prlimit --pid 1 --nofile=0:0 || id -G") == client.run("id -G")


def test_stopping_a_child_before_it_executes_does_not_hold_the_supervisor(client):
    stopper = client.shell("echo up; while :; do kill -STOP -1; done 2>/dev/null")
    client.read(stopper, 3)
    for _ in range(20):
        assert "pid" in client.answer(client.shell("true", detach=True))


def test_nothing_is_kept_from_finished_jobs(supervisor):
    def descriptors():
        return len(os.listdir(f"/proc/{supervisor.pid}/fd"))
    before = descriptors()
    client = supervisor.connect()
    client.run("head -c 3000000 /dev/zero", environment=[f"V{n}={n:0999}" for n in range(500)])
    client.run("true", terminal=True, input=True)
    client.answer(client.request("exec", arguments=["nope"], input=True))
    client.shell("yes", input=True, terminal=True)
    client.close()
    wait_until(lambda: descriptors() == before and supervisor.status("RssAnon") < 400)


def test_two_pipes_carry_the_same_protocol():
    process = spawn(SUPERVISOR, "--stdio", bufsize=-1)
    client = Connection(process.stdout, process.stdin)
    assert client.run("cat; head -c 3000000 /dev/zero") == "\0" * 3000000
    assert process.finish().returncode == 0


def test_any_client_can_wait_for_a_job_and_kill_it(supervisor, client):
    job = client.answer(client.shell("sleep 1000", detach=True))["job"]
    vanished = supervisor.connect()
    vanished.request("wait", job=job)
    vanished.close()
    waiting = client.request("wait", job=job)
    other = supervisor.connect()
    killed = other.answer(other.request("kill", job=job))
    assert killed["exit_code"] == 137
    assert client.answer(waiting) == killed == client.answer(client.request("wait", job=job))
    assert "owner" in client.answer(client.request("record"))["message"]
