"""An ordinary user's limits, which need a delegated cgroup."""

import os
import signal

import pytest

from support import CGROUP_V2, cgroup_folder, is_alive, wait_until

LIMITS = ["-m", "64m", "--cpus", "0.5", "--pids-limit", "20"]
FILES = {"memory.max": "67108864", "cpu.max": "50000 100000", "pids.max": "20"} if CGROUP_V2 \
    else {"memory.limit_in_bytes": "67108864", "cpu.cfs_quota_us": "50000", "pids.max": "20"}


def limits_of(pid):
    return {file: (cgroup_folder(pid, file.split(".")[0]) / file).read_text().strip()
            for file in FILES}


def assert_limits_hold_and_go(sandbar, images):
    name = sandbar.up(*LIMITS, image=images.busybox.folder)
    running = sandbar.state(name)
    folder = cgroup_folder(running["Pid"], "pids")
    assert limits_of(running["Pid"]) == FILES
    assert sandbar.exec(name, "probe", "fork", "50").stdout == "18\n"
    assert "Read-only" in sandbar.exec(
        name, "sh", "-c", "for f in $(find /sys/fs/cgroup -name pids.max); do echo 99 >$f; done",
        check=False).stderr
    os.kill(running["MonitorPid"], signal.SIGKILL)
    wait_until(lambda: not is_alive(running["Pid"]))
    sandbar("rm", name)
    assert not folder.exists()
    sandbar.run("probe", "allocate", "64", image=images.busybox.folder, flags=["-m", "16m"],
                check=False).assert_error("out of memory", status=137)
    return folder


@pytest.mark.both_hosts
def test_a_limit_that_cannot_be_had_is_an_error(user):
    for flags in zip(LIMITS[::2], LIMITS[1::2]):
        user.sandbar("run", *flags, "base", "echo", "ran", check=False) \
            .assert_error("delegated", "sandbar doctor", status=125)
    assert user.sandbar.entries() == []


@pytest.mark.both_hosts
def test_limits_through_the_callers_own_cgroup(user, images):
    with user.given_cgroup("memory", "cpu", "pids") as sandbar:
        sandbar.run("true", flags=LIMITS)
        assert "given" in assert_limits_hold_and_go(sandbar, images).parts


@pytest.mark.emulated
def test_limits_through_the_users_systemd(user, images):
    user.start_manager()
    folder = assert_limits_hold_and_go(user.sandbar, images)
    assert f"user@{user.uid}.service" in folder.parts and folder.suffix == ".scope"
    pid = user.sandbar.state(user.sandbar.up(*LIMITS))["Pid"]
    user("systemctl", "--user", "daemon-reload")
    assert limits_of(pid) == FILES


@pytest.mark.emulated
def test_running_out_of_memory_is_known_though_systemd_has_removed_the_cgroup(user, images):
    user.start_manager()
    sandbar = user.sandbar
    sandbar("run", "-d", "--name", "hog", "-m", "16m", images.busybox.folder, "sh", "-c",
            "until test -e /tmp/go; do sleep .1; done; exec probe allocate 64")
    running = sandbar.state("hog")
    folder = cgroup_folder(running["Pid"], "pids")
    os.kill(running["MonitorPid"], signal.SIGSTOP)
    try:
        sandbar("exec", "-d", "hog", "touch", "/tmp/go")
        wait_until(lambda: not folder.exists(), "systemd to remove the scope")
    finally:
        os.kill(running["MonitorPid"], signal.SIGCONT)
    assert sandbar("wait", "hog").stdout == "137\n"
    assert sandbar.state("hog")["OOMKilled"]
