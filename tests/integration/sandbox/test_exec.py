"""`sandbar exec`: bytes, statuses, signals and terminals."""

import fcntl
import os
import random
import signal
import struct
import subprocess
import termios

import pytest

from support import run, wait_until


class Box:
    def __init__(self, sandbar, *flags):
        self.sandbar = sandbar
        self.name = sandbar.up(*flags)

    def exec(self, *command, **options):
        return self.sandbar.exec(self.name, *command, **options)

    def shell(self, script, **options):
        return self.exec("sh", "-c", script, **options)

    def spawn(self, script, *flags, **options):
        return self.sandbar.spawn("exec", *flags, self.name, "sh", "-c", script, **options)

    def runs(self, program):
        return program in self.shell("cat /proc/[0-9]*/comm; true").lines


@pytest.fixture
def box(sandbar):
    return Box(sandbar)


def noise(size):
    return random.Random(size).randbytes(size)


def unframe(data):
    streams, at = {1: bytearray(), 2: bytearray()}, 0
    while at < len(data):
        stream, zeros, size = struct.unpack_from(">B3sI", data, at)
        assert zeros == bytes(3) and at + 8 + size <= len(data)
        streams[stream] += data[at + 8:at + 8 + size]
        at += 8 + size
    return streams


@pytest.mark.both_hosts
def test_all_three_streams_pass_byte_for_byte(box):
    data = noise(5_000_001)
    result = box.shell("tee /dev/stderr", flags=["-i"], input=data)
    assert result.stdout_bytes == data and result.stderr_bytes == data


def test_framed_output_is_dockers(box):
    data = noise(3_000_000)
    result = box.shell(r"cat; printf 'a\377\000b' >&2; exit 3", flags=["-i", "--framed"],
                       input=data, check=False)
    assert (result.returncode, result.stderr) == (3, "")
    assert unframe(result.stdout_bytes) == {1: data, 2: b"a\xff\0b"}


def test_arguments_and_variables_need_not_be_utf8(box):
    odd = b"\xff\xc3 \n'\"\\u0041$x\x01"
    result = box.exec("sh", "-c", 'printf %s "$1" "$2" "$V"', "-", odd, "",
                      flags=["-e", b"V=" + odd])
    assert result.stdout_bytes == odd + odd


@pytest.mark.heavy
def test_a_megabyte_of_arguments_passes(box):
    assert box.exec("sh", "-c", "echo $#", "-", *["\1" * 100000] * 10).stdout == "10\n"


def test_stdin_is_empty_unless_asked_for(box):
    process = box.spawn("cat; echo done")
    assert process.read_line() == "done\n"


def test_a_command_that_ignores_endless_input_ends(box):
    with open("/dev/zero") as zeros:
        assert box.exec("head", "-c", "3", flags=["-i"], stdin=zeros).stdout == "\0\0\0"


def test_stdio_may_be_files_or_closed(box, scratch):
    data = noise(2_000_000)
    (scratch / "in").write_bytes(data)
    with open(scratch / "in") as source, open(scratch / "out", "a") as target:
        box.exec("cat", flags=["-i"], stdin=source, stdout=target)
    assert (scratch / "out").read_bytes() == data
    closed = run("sh", "-c", 'exec "$@" <&- >&- 2>&-', "-", *box.sandbar.command, "exec", "-i",
                 box.name, "sh", "-c", "cat; echo a; exit 5", env=box.sandbar.env, check=False)
    assert closed.returncode == 5


@pytest.mark.parametrize("blocking", [True, False])
def test_the_callers_descriptors_keep_their_flags(box, blocking):
    reading, writing = os.pipe()
    os.set_blocking(writing, blocking)
    process = box.spawn("head -c 3000000 /dev/zero", stdout=writing)
    with open(reading, "rb") as output:
        assert output.read(1) == b"\0"
        assert os.get_blocking(writing) == blocking
        os.close(writing)
        assert output.read() == bytes(2999999)
    assert process.finish().returncode == 0


@pytest.mark.parametrize("script, status", [("exit 255", 255), ("kill -9 $$", 137)])
def test_the_status_is_the_commands(box, script, status):
    result = box.shell(script, check=False)
    assert (result.returncode, result.stderr) == (status, "")


@pytest.mark.parametrize("flags, program, status, words", [
    ([], "nope", 127, "not found"),
    ([], "/no/such", 127, "no such file"),
    ([], "/etc/passwd", 126, "permission denied"),
    ([], "/tmp", 126, "permission denied"),
    (["-u", "ghost"], "true", 126, "ghost"),
    (["-w", "/no/such"], "true", 126, "/no/such"),
])
def test_a_command_that_cannot_start_says_why(box, flags, program, status, words):
    box.exec(program, flags=flags, check=False).assert_error(words, status=status)


def test_defaults_reach_jobs_but_not_the_supervisor(sandbar):
    box = Box(sandbar, "-e", "A=secret", "-e", "B=1", "-w", "/new/folder", "-u", "1234:5")
    script = "echo $A $B $(pwd) $(id -u):$(id -g) ${PATH##*:} >/dev/stdout"
    assert box.shell(script).stdout == "secret 1 /new/folder 1234:5 /opt/sandbar/bin\n"
    assert box.shell(script, flags=["-e", "B=2", "-w", "/tmp", "-u", "root"]).stdout \
        == "secret 2 /tmp 0:0 /opt/sandbar/bin\n"
    assert "secret" not in box.shell("cat /proc/1/cmdline /proc/1/environ; true",
                                     flags=["-u", "0"]).stdout


def test_a_job_starts_clean_and_cannot_reach_the_supervisor(box):
    status = box.exec("cat", "/proc/self/status", flags=["-u", "1234"]).stdout
    for field in ("SigBlk", "SigIgn", "CapPrm", "CapEff", "CapAmb"):
        assert f"{field}:\t{0:016}\n" in status
    assert box.shell("ls /proc/$$/fd; true").lines == ["0", "1", "2"]
    assert box.shell("readlink /proc/1/fd/3 || head -c 0 /proc/1/mem || echo no").stdout == "no\n"


def test_a_background_child_is_neither_awaited_nor_killed(box):
    script = "(until [ -e /tmp/go ]; do sleep .05; done; seq 100000 && touch /tmp/done) & echo up"
    assert box.shell(script).stdout == "up\n"
    box.shell("touch /tmp/go; until [ -e /tmp/done ]; do sleep .05; done")


def test_a_background_flood_does_not_keep_the_command_open(box):
    assert box.shell("yes & echo last >&2").stderr == "last\n"


@pytest.mark.heavy
def test_orphans_are_reaped(box):
    box.shell("for i in $(seq 600); do (true &); done")
    wait_until(lambda: "zombie" not in box.shell("cat /proc/[0-9]*/status; true").stdout)


@pytest.mark.parametrize("name", ["INT", "TERM", "HUP", "QUIT", "USR1", "USR2"])
def test_signals_are_forwarded(box, name):
    number = signal.Signals["SIG" + name]
    process = box.spawn(f"trap 'echo got; exit 7' {name}; echo up; sleep 1000 & wait")
    process.read_line()
    process.send_signal(number)
    result = process.finish()
    assert (result.returncode, result.stdout) == (7, "got\n")


def test_a_client_blocked_on_its_output_still_forwards_signals_and_ends(box):
    process = box.spawn("yes")
    wait_until(lambda: struct.unpack("i", fcntl.ioctl(process.stdout, termios.FIONREAD,
                                                      bytes(4)))[0])
    process.terminate()
    wait_until(lambda: process.poll() is not None)
    assert process.returncode == 143 and not box.runs("yes")


def test_insisting_leaves_a_command_that_ignores_signals(box):
    process = box.spawn("trap '' TERM HUP; echo up; sleep 1000")
    process.read_line()
    wait_until(lambda: process.terminate() or process.poll() is not None)
    process.finish().assert_error("gave up", status=143)


@pytest.mark.parametrize("flags, status", [([], 141), (["--framed"], 141), (["-t"], 129)])
def test_a_closed_stdout_ends_the_command(box, flags, status):
    process = box.spawn("trap 'exit 129' HUP; while :; do echo y; done 2>/dev/null", *flags)
    process.read_line()
    process.stdout.close()
    wait_until(lambda: process.poll() is not None)
    assert process.returncode == status


def test_a_killed_client_takes_its_command_along(box):
    process = box.spawn("echo up; sleep 1000; true")
    process.read_line()
    wait_until(lambda: box.runs("sleep"))
    process.kill()
    wait_until(lambda: not box.runs("sleep"))


def test_the_sandbox_going_away_ends_the_client(box):
    process = box.spawn("echo up; sleep 1000")
    process.read_line()
    box.sandbar("rm", "-f", box.name)
    assert process.finish().returncode in (125, 137)


def test_a_terminal_follows_the_callers_and_is_restored(box, terminal):
    before = termios.tcgetattr(terminal.slave)
    terminal.resize(31, 97)
    script = "trap 'stty size' WINCH; trap 'exit 6' INT; stty size; while :; do sleep .05; done"
    process = box.spawn(script, "-i", "-t", **terminal.stdio)
    terminal.read_until("31 97\r\n")
    assert not termios.tcgetattr(terminal.slave)[3] & termios.ICANON
    terminal.resize(40, 120)
    terminal.read_until("40 120\r\n")
    terminal.write("\x03")
    assert process.finish().returncode == 6
    assert termios.tcgetattr(terminal.slave) == before


@pytest.mark.heavy
def test_a_terminal_loses_no_output_at_exit(box):
    result = box.shell("seq 30000 >/dev/tty", flags=["-t", "-u", "1234"], stdin=subprocess.DEVNULL)
    assert result.stdout == "".join(f"{n}\r\n" for n in range(1, 30001))


def test_output_through_a_child_that_outlives_the_command_arrives(box):
    script = "exec > >(sleep .02; cat); seq 1000"
    # The child has 200 ms, which a busy machine may not grant it at the first try.
    wait_until(lambda: box.exec("bash", "-c", script).lines == [str(n + 1) for n in range(1000)])


def test_input_that_cannot_be_read_is_an_error(box):
    folder = os.open("/", os.O_RDONLY)
    result = box.exec("cat", flags=["-i"], stdin=folder, check=False)
    os.close(folder)
    result.assert_error("read stdin", "is a directory", status=125)
