"""Running commands, always with a deadline."""

import json
import os
import select
import shlex
import subprocess
import tempfile
import time

from .host import scaled

TIMEOUT = 30

_spawned = []


def _text(data):
    return data.decode(errors="surrogateescape")


def as_bytes(data):
    return data.encode(errors="surrogateescape") if isinstance(data, str) else data


class Result:
    """returncode; stdout and stderr as text with no newline changed; stdout_bytes, stderr_bytes."""

    def __init__(self, args, returncode, stdout, stderr):
        self.args = args
        self.returncode = returncode
        self.stdout_bytes = stdout or b""
        self.stderr_bytes = stderr or b""

    @property
    def stdout(self):
        return _text(self.stdout_bytes)

    @property
    def stderr(self):
        return _text(self.stderr_bytes)

    @property
    def lines(self):
        return self.stdout.splitlines()

    def json(self):
        return json.loads(self.stdout_bytes)

    def assert_ok(self):
        __tracebackhide__ = True
        if self.returncode != 0:
            raise AssertionError(repr(self))
        return self

    def assert_error(self, *words, status=None):
        """The command failed, not by a signal, with one line on stderr that has all the words."""
        __tracebackhide__ = True
        failed = self.returncode > 0 if status is None else self.returncode == status
        one_line = len(self.stderr.splitlines()) == 1
        if not (failed and one_line and all(str(word) in self.stderr for word in words)):
            raise AssertionError(f"expected status {status or '> 0'} and one line with {words}: "
                                 f"{self!r}")
        return self

    def __repr__(self):
        return (f"`{shlex.join(self.args)[:1000]}` exited {self.returncode}\n"
                f"stdout: {self.stdout[-2000:]!r}\nstderr: {self.stderr[-2000:]!r}")


class Process(subprocess.Popen):
    """A Popen with unbuffered binary pipes on all three streams, unless told otherwise."""

    def __init__(self, args, env=None, **options):
        for stream in ("stdin", "stdout", "stderr"):
            options.setdefault(stream, subprocess.PIPE)
        merged = {**os.environ, **(env or {})}
        environment = {name: str(value) for name, value in merged.items() if value is not None}
        words = [_text(arg) if isinstance(arg, bytes) else str(arg) for arg in args]
        super().__init__(words, env=environment, **{"bufsize": 0, **options})

    def write(self, data):
        rest = memoryview(as_bytes(data))
        while rest:
            rest = rest[self.stdin.write(rest):]

    def read_until(self, marker, timeout=TIMEOUT):
        """Reads stdout up to and including `marker`, and no further."""
        return read_until(self.stdout.fileno(), marker, timeout)

    def read_line(self, timeout=TIMEOUT):
        return self.read_until("\n", timeout)

    def finish(self, input=None, timeout=TIMEOUT):
        """Ends stdin, reads the rest of the output and waits. Returns a Result."""
        __tracebackhide__ = True
        if self.stdin and self.stdin.closed:
            self.stdin = None
        try:
            output = self.communicate(as_bytes(input), scaled(timeout))
        except subprocess.TimeoutExpired as expired:
            state = "is still running" if self.poll() is None else "left its output open"
            self.discard()
            so_far = Result(self.args, self.returncode, expired.stdout, expired.stderr)
            raise AssertionError(f"after {expired.timeout} s the command {state}: {so_far!r}") \
                from None
        return Result(self.args, self.returncode, *output)

    def discard(self):
        self.kill()
        self.wait()
        for pipe in (self.stdin, self.stdout, self.stderr):
            if pipe:
                pipe.close()


def read_until(fd, marker, timeout=TIMEOUT):
    """Text from `fd` through `marker`, or to the end if `marker` is None."""
    __tracebackhide__ = True
    deadline = time.monotonic() + scaled(timeout)
    poller = select.poll()
    poller.register(fd, select.POLLIN)
    seen = bytearray()
    while marker is None or not seen.endswith(as_bytes(marker)):
        if not poller.poll(max(0, deadline - time.monotonic()) * 1000):
            raise AssertionError(f"gave up waiting for {marker!r} after {bytes(seen[-2000:])!r}")
        try:
            data = os.read(fd, 1 if marker else 65536)
        except OSError:  # how a pty ends
            data = b""
        if not data and marker is None:
            break
        if not data:
            raise AssertionError(f"output ended before {marker!r}: {bytes(seen[-2000:])!r}")
        seen += data
    return _text(bytes(seen))


def spawn(*args, **options):
    """Starts a Process, which is killed after the test if it still runs."""
    process = Process(args, **options)
    _spawned.append(process)
    return process


def discard_spawned():
    while _spawned:
        _spawned.pop().discard()


def run(*args, check=True, input=None, timeout=TIMEOUT, detaches=False, **options):
    """Runs a command to its end. A value of None in `env` removes that variable.

    A command that `detaches` leaves a process holding its output, so files replace the pipes.
    """
    __tracebackhide__ = True
    if input is None:
        options.setdefault("stdin", subprocess.DEVNULL)
    if detaches:
        with tempfile.TemporaryFile("a+b") as out, tempfile.TemporaryFile("a+b") as err:
            result = Process(args, **{"stdout": out, "stderr": err, **options}) \
                .finish(input, timeout)
            result.stdout_bytes, result.stderr_bytes = (
                os.pread(file.fileno(), 1 << 24, 0) for file in (out, err))
    else:
        result = Process(args, **options).finish(input, timeout)
    return result.assert_ok() if check else result


class Program:
    """A command with fixed first arguments and a dictionary `env` of variables. Call it to run."""

    def __init__(self, *command, env=None):
        self.command = list(command)
        self.env = dict(env or {})
        self.options = {}  # defaults for every call

    def __call__(self, *args, env=None, **options):
        __tracebackhide__ = True
        return run(*self.command, *args, **self._merge(env, options))

    def spawn(self, *args, env=None, **options):
        return spawn(*self.command, *args, **self._merge(env, options))

    def _merge(self, env, options):
        return {"env": {**self.env, **(env or {})}, **self.options, **options}
