"""What the integration tests are written with.

    scripts/test-integration [--vm] [PYTEST ARGUMENTS]

    SANDBAR_PREFIX    the build tree or installation under test (default: ./build)
    SANDBAR_RUNTIME   another runtime in place of its bin/sandbar-runtime, to compare

An example:

    def test_hostname_is_set(runtime, bundle):
        bundle.config["hostname"] = "box"
        assert runtime.run(bundle, "hostname").stdout == "box\\n"

    def test_kill_ends_the_container(runtime, bundle):
        container = runtime.launch(bundle, "sleep", "1000")
        container.kill("KILL")
        assert container.wait() == 137

    def test_a_missing_image_is_named(sandbar):
        sandbar("run", "--rm", "nope", "true", check=False).assert_error("nope", status=125)

Fixtures:

    scratch      an empty folder with a short path that every user may enter
    images       .busybox .debian .musl .empty, or images["old-glibc"]; each has a .folder and a
                 .tarball, shared by all tests: never write to them. images.probe is a static
                 program (probe.c lists its verbs); it is /bin/probe in busybox and musl
    bundle       a writable busybox root and a config to edit (bundle.py)
    new_bundle   new_bundle(image="busybox") makes one more
    runtime      sandbar-runtime with a scratch --root (runtime.py)
    sandbar      sandbar with a scratch SANDBAR_HOME (sandbar.py)
    user         an ordinary user with subordinate ids; user.sandbar runs as it (users.py)
    outside      outside/canary beside the bundle's root; checked intact afterwards (outside.py)
    console      a console socket: .path, and .accept() gives a Terminal (terminal.py)
    terminal     a pty to run a command on: runtime.spawn(..., **terminal.stdio)
    leaks        leaks.check() asserts now what is asserted after every test: no process,
                 mount or cgroup is left. leaks.allow(REGEX) excuses one (leaks.py)

Every command takes check=True, input=, env= (added to ours), timeout= and Popen's keywords, and
gives a Result (command.py). spawn() gives a Process that is still running. Timeouts are given in
seconds of a real machine and are stretched in the emulator. Containers, sandboxes and spawned
processes that a test made through these helpers are removed for it.

Markers say where a test runs. An unmarked test runs on the throwaway host, and in runtime/ and
sandbox/ its first case also runs in the emulator.

    both_hosts   every case on both (the emulator has cgroup v2, systemd, AppArmor and Linux 6.1)
    heavy        only on the throwaway host: it would take the emulator more than a few seconds
    emulated     only in the emulator
    cgroup_v2    wherever there is cgroup v2
    cgroup_v1    wherever there is cgroup v1
    deadline(N)  the test may take N seconds in place of 120

soak.py gives a test a long form, and stepping.py holds a command before a chosen system call.

`--vm-all` in place of `--vm` runs every case there. A module of helpers beside the tests is
imported by its folder: `from runtime.helpers import ...`.
"""

from .command import Process, Result, run, spawn
from .host import CGROUP_V2, EMULATED, PREFIX, RUNTIME, SOURCE, cgroup_folder, scaled, wait_until
from .outside import snapshot
from .processes import exit_status, is_alive, is_polling

__all__ = [
    "CGROUP_V2", "EMULATED", "PREFIX", "RUNTIME", "SOURCE", "Process", "Result", "cgroup_folder",
    "exit_status", "is_alive", "is_polling", "run", "scaled", "snapshot", "spawn", "wait_until",
]
