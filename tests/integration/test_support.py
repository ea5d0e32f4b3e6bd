"""The checks that every other test relies on can fail, and the helpers report truly."""

import os
import signal

import pytest
from support import exit_status, run, spawn
from support.host import CGROUP_V2, CGROUPS

pytestmark = pytest.mark.both_hosts


def test_a_left_process_is_found_even_after_its_parent_has_gone(leaks):
    pid = int(run("sh", "-c", "setsid sleep 1000 & echo $!", detaches=True).stdout)
    with pytest.raises(AssertionError, match=f"process {pid} "):
        leaks.check(timeout=0)
    os.kill(pid, signal.SIGKILL)
    assert exit_status(pid) == 137


def test_a_left_mount_is_found(leaks, scratch):
    run("mount", "-t", "tmpfs", "tmpfs", scratch)
    with pytest.raises(AssertionError, match=f"mount {scratch}"):
        leaks.check(timeout=0)
    leaks.sweep()


def test_a_left_cgroup_is_found(leaks):
    (CGROUPS / ("left/below" if CGROUP_V2 else "pids/left/below")).mkdir(parents=True)
    with pytest.raises(AssertionError, match="left/below"):
        leaks.check(timeout=0)
    leaks.sweep()


def test_a_change_outside_is_found(outside):
    outside.canary.chmod(0o600)
    with pytest.raises(AssertionError):
        outside.assert_intact()
    outside.accept_changes()


def test_a_command_that_hangs_fails_its_test():
    with pytest.raises(AssertionError, match="still running"):
        spawn("sleep", "1000").finish(timeout=0.01)


def test_a_container_is_adopted_with_its_terminal(runtime, bundle, console):
    bundle.process["terminal"] = True
    container = runtime.launch(bundle, "sh", "-c", "read word; echo got $word; exit 3",
                               flags=["--console-socket", console.path])
    terminal = console.accept()
    terminal.write("it\n")
    assert terminal.read_to_end() == "it\r\ngot it\r\n"
    assert container.wait() == 3


@pytest.mark.parametrize("image", ["busybox", "musl"])
def test_the_probe_runs_in_its_images(runtime, new_bundle, image):
    assert runtime.run(new_bundle(image), "probe", "echo", "a", "b").stdout == "a b\n"
