"""An ordinary user, who exists only on the throwaway host: copies are mounted over its /etc files.

    def test_a_user_is_root_inside(user):
        assert user.sandbar.run("id", "-u").stdout == "0\\n"
"""

import contextlib
import copy
import os
import shutil
from pathlib import Path

from .command import Program, run
from .host import CGROUP_V2, EMULATED, PREFIX, cgroup_folder, wait_until
from .sandbar import Sandbar

NAME, UID, GID = "tester", 4321, 4322
FIRST_UID, FIRST_GID, COUNT = 300000, 400000, 65536


class User:
    """Has subordinate ids until told otherwise. user("id") runs any program as the user.

    `home` is the user's folder, `prefix` an installation within reach, and `sandbar` the command
    with its default store. `env` and `options` are what makes a Program run as this user.
    """

    name, uid, gid = NAME, UID, GID

    def __init__(self, scratch):
        self._copies = scratch / "etc"
        self._covered = []
        self._has_manager = False
        self._copies.mkdir()
        self.home = self.make_folder(scratch / NAME)
        self.prefix = _within_reach(scratch)
        # With "x", PAM would want a line in /etc/shadow before it starts the user's systemd.
        self._add_line("/etc/passwd", f"{NAME}:*:{UID}:{GID}::{self.home}:/bin/sh\n")
        self._add_line("/etc/group", f"{NAME}:x:{GID}:\n")
        self.set_subordinate_ids(f"{NAME}:{FIRST_UID}:{COUNT}\n", f"{NAME}:{FIRST_GID}:{COUNT}\n")

        unset = ("SANDBAR_HOME", "XDG_DATA_HOME", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS")
        self.env = {"HOME": self.home, "USER": NAME, "LOGNAME": NAME, **dict.fromkeys(unset)}
        self.options = {"user": UID, "group": GID, "extra_groups": [], "cwd": self.home}
        self.sandbar = self.adopt(Sandbar(self.home / ".local/share/sandbar"))
        self.sandbar.command = [self.prefix / "bin/sandbar"]

    def __call__(self, *args, **options):
        __tracebackhide__ = True
        return self.adopt(Program())(*args, **options)

    def adopt(self, program):
        """Makes a Program run as this user, with the user's `env` in place of its own."""
        program.env = self.env
        program.options.update(self.options)
        return program

    def make_folder(self, path):
        path.mkdir()
        os.chown(path, UID, GID)
        return path

    def cover(self, path, content):
        """Gives a file of the host other contents, and mode 644, until the test ends."""
        cover = self._copies / str(path).replace("/", "_")
        cover.write_bytes(content.encode())
        if path not in self._covered:
            run("mount", "--bind", cover, path)
            self._covered.append(path)

    def _add_line(self, path, line):
        self.cover(path, Path(path).read_text() + line)

    def set_subordinate_ids(self, subuid, subgid=None):
        """Takes the files' text. An empty one leaves the user with a single id."""
        self.cover("/etc/subuid", subuid)
        self.cover("/etc/subgid", subuid if subgid is None else subgid)

    def remove_uidmap(self):
        """As if that package were not installed."""
        for program in ("newuidmap", "newgidmap"):
            self.cover(shutil.which(program), "")

    @contextlib.contextmanager
    def given_cgroup(self, *controllers):
        """Yields the user's sandbar, started from a cgroup "given" that the user owns."""
        if CGROUP_V2:
            given = [Path("/sys/fs/cgroup/given")]
            Path("/sys/fs/cgroup/cgroup.subtree_control").write_text(
                " ".join(f"+{name}" for name in controllers))
        else:
            given = [cgroup_folder(os.getpid(), name) / "given" for name in controllers]
        for folder in given:
            folder.mkdir()
        run("chown", "-R", UID, *given)

        def enter_as_user():
            for folder in given:
                moved = folder / "callers"  # where a shell would be, once sandbar has made it
                ((moved if moved.exists() else folder) / "cgroup.procs").write_text("0")
            os.setgroups([])
            os.setgid(GID)
            os.setuid(UID)

        sandbar = copy.copy(self.sandbar)
        sandbar.options = {"preexec_fn": enter_as_user}
        try:
            yield sandbar
        finally:
            self.sandbar.remove_all()
            for folder in filter(Path.exists, [each / "callers" for each in given] + given):
                wait_until(lambda: run("rmdir", folder, check=False).returncode == 0)

    def start_manager(self):
        """Starts the user's systemd, as lingering does. Only in the emulator."""
        assert EMULATED
        self._has_manager = True
        run("systemctl", "start", f"user@{UID}.service")
        self.env["XDG_RUNTIME_DIR"] = f"/run/user/{UID}"

    def without_user_namespaces(self):
        """The start of a command that runs where max_user_namespaces is 0: in a namespace of the
        user's own, which has that setting to itself."""
        script = ('echo 0 >/proc/sys/user/max_user_namespaces && '
                  'exec setpriv --ambient-caps=-all --inh-caps=-all "$@"')
        return ["unshare", "--user", "--map-current-user", "--keep-caps", "sh", "-c", script, "sh"]

    def remove(self):
        try:
            self.sandbar.remove_all()
        finally:
            if self._has_manager:
                run("systemctl", "stop", f"user@{UID}.service", f"user-runtime-dir@{UID}.service")
            for path in self._covered:
                run("umount", "--lazy", path)


def _within_reach(scratch):
    if all(folder.stat().st_mode & 0o001 for folder in (PREFIX, *PREFIX.parents)):
        return PREFIX
    (scratch / "prefix").mkdir()
    run("cp", "-a", PREFIX / "bin", PREFIX / "libexec", PREFIX / "share", scratch / "prefix")
    return scratch / "prefix"
