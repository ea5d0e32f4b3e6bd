"""The time to a first query. cases.py has the row, and bench/run installs the plugin."""

import os
import signal
import subprocess

from plugin_cases import PREFIX, show_on_host, with_store
from stage import IMAGE, Stage
from timing import Command, Failure, Work, time_once

PROGRAMS = PREFIX / "postgres/bin"
NOBODY = 65534
URL = "postgresql://postgres:postgres@127.0.0.1/postgres"


def first_query(stage: Stage) -> tuple[Work, Work]:
    """Each side unpacks the template, starts the server, asks, and removes it all."""
    show_on_host(stage, "postgres")
    stage.folder.chmod(0o755)
    home = stage.folder / "postgres"
    home.mkdir()
    os.chown(home, NOBODY, NOBODY)
    cluster = home / "data"

    def on_host() -> None:
        cluster.mkdir()
        os.chown(cluster, NOBODY, NOBODY)
        unpackers = [subprocess.Popen([PROGRAMS / "tar", "-xf", archive, "-C", cluster, "-b", "256",
                                       "--touch", "--numeric-owner"], user=NOBODY, umask=0o077)
                     for archive in (PROGRAMS.parent / "template").iterdir()]
        if any([unpacker.wait() for unpacker in unpackers]):
            raise Failure("the template was not unpacked on the host")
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

    ours: Command = [*with_store(stage), "run", "--rm", "--with", "postgres", IMAGE,
                     "psql", "-c", "select 1"]
    return ours, on_host
