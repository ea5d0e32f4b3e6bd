"""Pods whose runtime is sandbar-runtime."""

from pathlib import Path

import pytest
from cluster.api import BUSYBOX, PODS, eventually, get, kubectl, request
from support.processes import command_line

pytestmark = pytest.mark.cluster


def container(name, script, **more):
    return {"name": name, "image": BUSYBOX, "command": ["sh", "-c", script], **more}


def test_a_pod_with_probes_limits_and_plugins(installed):
    probe = {"periodSeconds": 10, "timeoutSeconds": 60}
    request("POST", PODS, {
        "metadata": {"name": "whole", "annotations": {
            "org.sandbar.plugins": "greeter", "org.sandbar.plugins.web": ""}},
        "spec": {"runtimeClassName": "sandbar", "terminationGracePeriodSeconds": 1, "containers": [
            container("web", "echo served >/tmp/index.html; exec httpd -f -p 80 -h /tmp",
                      readinessProbe={"httpGet": {"port": 80}, **probe}),
            container("work", "sandbar-call greet; touch /tmp/up; exec sleep 9999",
                      startupProbe={"exec": {"command": ["test", "-e", "/tmp/up"]},
                                    "failureThreshold": 30, **probe},
                      resources={"limits": {"memory": "64Mi", "cpu": "900m"}})]}})
    try:
        eventually(lambda: [each["ready"] for each in get(f"{PODS}/whole")["status"].get(
            "containerStatuses", [])] == [True, True], "both probes")
        assert "hello" in request("GET", f"{PODS}/whole/log?container=work")
        script = ("cat - /sys/fs/cgroup/memory.max /sys/fs/cgroup/cpu.max;"
                  "wget -qO- 127.0.0.1; exit 7")
        result = kubectl("exec", "-i", "whole", "-c", "work", "--", "sh", "-c", script,
                         input="typed\n", check=False)
        assert (result.lines, result.returncode) == (
            ["typed", str(64 << 20), "90000 100000", "served"], 7)

        # Of the pause container and the two others, only one has the service.
        services = [process for process in Path("/proc").glob("[0-9]*")
                    if "greeter/" in command_line(process.name)]
        assert len(services) == 1
    finally:
        request("DELETE", f"{PODS}/whole")
    eventually(lambda: all(pod["metadata"]["name"] != "whole"
                           for pod in get(PODS)["items"]), "its removal")
    assert not services[0].exists()
