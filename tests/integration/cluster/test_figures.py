"""Prints the figures that docs/kubernetes.md works from: scripts/test-cluster -s -k figures."""

import time
from pathlib import Path

import pytest
from cluster import api
from session.event_stream import Stream
from session.runner_helpers import Outcome
from support.processes import command_line

pytestmark = pytest.mark.cluster


def pids():
    return {int(path.name) for path in Path("/proc").glob("[0-9]*") if command_line(path.name)}


def test_figures_of_an_idle_session(installed, sandbar):
    before, began = pids(), time.monotonic()
    s = Stream(sandbar, "--backend=kubernetes", "--backend-option=runtime-class=sandbar",
               api.BUSYBOX)
    print(f"\nready after {time.monotonic() - began:.1f} s")
    assert s.sh("echo $((6 * 7))") == "42\n"
    for pid in sorted(pids() - before):
        if words := command_line(pid):
            status = Path(f"/proc/{pid}/status").read_text()
            print(status.partition("RssAnon:")[2].split()[0], "KiB", repr(words[:60]))
    print("pods per node:", api.get("/api/v1/nodes/node")["status"]["allocatable"]["pods"])
    Outcome(s.process.finish()).assert_ok()
    api.eventually(lambda: not api.session_pods(), "the pod to go")
