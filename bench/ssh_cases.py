"""A command through the backend ssh, against `ssh` over a ControlMaster, both to loopback."""

import subprocess
import tempfile
import time
from pathlib import Path

from session_cases import run_action
from stage import Stage
from timing import Command, Failure, Work, time_once

SSHD_DEADLINE = 30


def start_server(stage: Stage) -> Path:
    """Returns the client's config, in which the server is `far`."""
    folder = Path(tempfile.mkdtemp(prefix="ssh-", dir=stage.folder))
    port = 2200 + len(list(stage.folder.glob("ssh-*")))
    time_once(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / "key"])
    (folder / "known").write_text("far " + (folder / "key.pub").read_text())
    (folder / "client").write_text(f"""
        HostName 127.0.0.1
        Port {port}
        HostKeyAlias far
        IdentityFile {folder}/key
        UserKnownHostsFile {folder}/known
        """)
    (folder / "server").write_text(f"""
        ListenAddress 127.0.0.1:{port}
        HostKey {folder}/key
        AuthorizedKeysFile {folder}/key.pub
        StrictModes no
        PidFile none
        UsePAM yes
        SetEnv HOME={folder} SANDBAR_HOME={stage.folder}/home
        """)
    Path("/run/sshd").mkdir(exist_ok=True)
    log = folder / "log"
    log.touch()
    server = subprocess.Popen(["/usr/sbin/sshd", "-D", "-f", folder / "server", "-E", log])
    stage.cleanup.callback(server.wait)
    stage.cleanup.callback(server.terminate)
    deadline = time.monotonic() + SSHD_DEADLINE
    while "Server listening" not in log.read_text():
        if server.poll() is not None or time.monotonic() > deadline:
            raise Failure(f"sshd did not start: {log.read_text()}")
        time.sleep(0.05)
    return folder / "client"


def ssh_run(mode: str, stage: Stage) -> tuple[Work, Work]:
    config = start_server(stage)
    shared: Command = ["ssh", "-F", config, "-q", "-S", config.with_name("master"), "far"]
    stage.keep_running([*shared, "-MNf"], [*shared, "-O", "exit"])
    options = ["host=far", f"config={config}", f"mode={mode}"]
    if mode == "sandbox":
        options.append(f"program={stage.sandbar_path}")
    flags = ["--backend=ssh", *(f"--backend-option={option}" for option in options)]
    return run_action(stage, *flags, image="base"), [*shared, "-n", "true"]
