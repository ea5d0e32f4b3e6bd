"""The time to a first query. cases.py has the row, and bench/run installs the plugin."""

import json
import os
import signal
import subprocess
from pathlib import Path

from stage import IMAGE, Stage
from timing import Command, Failure, Work, time_once

PROGRAMS = Path("/opt/sandbar/postgres/bin")
NOBODY = 65534
URL = "postgresql://postgres:postgres@127.0.0.1/postgres"


def show_on_host(stage: Stage, *names: str) -> None:
    """The programs name /opt/sandbar, so the throwaway host gets it too."""
    store = Path(os.environ["SANDBAR_BENCH_PLUGINS"])
    builds = sorted(store.glob("installed/*"), key=lambda link: link.lstat().st_mtime)
    prefix = stage.folder / "opt/sandbar"
    prefix.mkdir(parents=True)
    (prefix / "lc").symlink_to(stage.sandbar_path.parent.parent / "libexec/sandbar/prefix/lc")
    for name in names:
        default = json.loads((Path(__file__).parent.parent / "rootfs/plugins" / name
                              / "plugin.json").read_text()).get("default_version")
        roots = [path.parent.parent for build in builds
                 for path in build.glob(f"root/plugins/{name}.json")
                 if json.loads(path.read_text()).get("chosen_version") == default]
        (prefix / name).symlink_to(roots[-1] / name)
    time_once(["mount", "-t", "overlay", "-o", f"lowerdir={prefix.parent}:/opt", "overlay", "/opt"])
    stage.cleanup.callback(time_once, ["umount", "--lazy", "/opt"])


def first_query(stage: Stage) -> tuple[Work, Work]:
    """Each side copies the template, starts the server, asks, and removes it all."""
    show_on_host(stage, "libc", "postgres")
    stage.folder.chmod(0o755)
    home = stage.folder / "postgres"
    home.mkdir()
    os.chown(home, NOBODY, NOBODY)
    cluster = home / "data"

    def on_host() -> None:
        subprocess.run([PROGRAMS / "cp", "-R", PROGRAMS.parent / "template", cluster],
                       user=NOBODY, umask=0o077, check=True)
        # -F skips fsync, as a sandbox with --rm does.
        with subprocess.Popen([PROGRAMS / "postgres", "-F", "-D", cluster, "-k", home],
                              user=NOBODY, cwd="/", stderr=subprocess.PIPE, text=True) as server:
            try:
                if not any("ready to accept" in line for line in server.stderr or ()):
                    raise Failure("postgres did not start on the host")
                time_once([PROGRAMS / "psql", URL, "-c", "select 1"])
            finally:
                server.send_signal(signal.SIGQUIT)  # at once, with no checkpoint
        time_once(["rm", "-r", cluster])

    ours: Command = [*stage.sandbar, "run", "--rm", "--with", "postgres", IMAGE,
                     "psql", "-c", "select 1"]

    def in_a_sandbox() -> None:
        store = {"SANDBAR_PLUGIN_STORE": os.environ["SANDBAR_BENCH_PLUGINS"]}
        if subprocess.run(ours, env=os.environ | store, stdout=subprocess.DEVNULL).returncode:
            raise Failure("the query failed in the sandbox")

    return in_a_sandbox, on_host
