"""What the kubernetes backend has besides the conformance suite."""

import os
import signal

import pytest
from cluster import api
from session.event_stream import Stream
from session.runner_helpers import Outcome
from support.processes import command_line, descendants

pytestmark = pytest.mark.cluster


def flags(*options):
    return ["--backend=kubernetes", *(f"--backend-option={option}" for option in options)]


def await_no_pod():
    api.eventually(lambda: not api.session_pods(), "the pod to go")


def test_the_prefix_and_plugins_of_the_runtime_class(installed, sandbar):
    s = Stream(sandbar, *flags("runtime-class=sandbar", "namespace=default", "context=test"),
               "--with=greeter", "--memory=128m", "--ttl=1h", "-e", "KEY=a-secret", api.BUSYBOX)
    assert s.do("greet")["content"] == "hello"
    assert s.sh("cat /sys/fs/cgroup/memory.max; echo $KEY; ls /var/run/secrets 2>/dev/null; :") \
        == f"{128 << 20}\na-secret\n"
    pod, = api.session_pods()
    assert pod["spec"]["activeDeadlineSeconds"] == 3600
    assert "initContainers" not in pod["spec"] and "a-secret" not in str(pod)
    Outcome(s.process.finish()).assert_ok()
    await_no_pod()


def test_a_pod_stops_with_nobody_left_to_delete_it(installed, sandbar):
    s = Stream(sandbar, *flags("runtime-class=sandbar"), api.BUSYBOX)
    assert s.sh("echo $((6 * 7))") == "42\n"
    ours = [pid for pid in descendants()
            if "--backend" in command_line(pid) or "kubectl" in command_line(pid)]
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for pid in reversed(ours):
            os.kill(pid, number)
    api.eventually(lambda: api.session_pods()[0]["status"]["phase"] != "Running", "the pod to stop")
    api.request("DELETE", f"{api.PODS}/{api.session_pods()[0]['metadata']['name']}")
    await_no_pod()


def test_a_prefix_image_and_the_restricted_standard(sandbar):
    api.request("POST", "/api/v1/namespaces", {"metadata": {
        "name": "strict", "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}})
    api.eventually(lambda: api.get("/api/v1/namespaces/strict/serviceaccounts")["items"],
                   "its account")
    s = Stream(sandbar, *flags("namespace=strict", f"prefix-image={api.NODE_IMAGE}", "run-as=1000"),
               api.BUSYBOX)
    assert s.sh("id -u >mine; cat mine; touch /opt/sandbar/x 2>/dev/null || echo no") \
        == "1000\nno\n"
    Outcome(s.process.finish()).assert_ok()


@pytest.mark.parametrize("arguments, words", [
    pytest.param([*flags("context=stranger"), api.BUSYBOX], ["logged in"], id="login"),
    pytest.param([*flags(), "--cpus=500", api.BUSYBOX], ["scheduled", "Insufficient cpu"],
                 id="room"),
    pytest.param([*flags("runtime-class=none"), api.BUSYBOX], ['"none" not found'], id="class"),
    pytest.param([*flags(), "127.0.0.1:1/none"], ["127.0.0.1:1/none", "cannot be pulled"],
                 id="pull"),
    pytest.param([*flags(), "registry.example/foreign:1"], ["CPU architecture"], id="cpu"),
    pytest.param([*flags("runtime-class=sandbar"), "registry.example/foreign:1"],
                 ["CPU architecture"], id="cpu-with-class"),
    pytest.param([*flags("runtime-class=sandbar"), "--with=absent", api.BUSYBOX], ["absent"],
                 id="plugin"),
])
def test_a_failed_start_is_named(installed, sandbar, arguments, words):
    result = sandbar("session", *arguments, check=False)
    message = Outcome(result).result["error"]["message"]
    assert result.returncode == 125 and all(word in message for word in words), message
    await_no_pod()
