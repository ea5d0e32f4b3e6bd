"""A folder that a container must never reach, for links in a hostile root to point at."""

import os
import stat

from .leaks import mount_points


def snapshot(folder):
    """Every entry's type, mode, owner and content. Compare two to show that nothing changed."""
    entries = {}
    for path in (folder, *folder.rglob("*")):
        info = path.lstat()
        if stat.S_ISREG(info.st_mode):
            content = path.read_bytes()
        else:
            content = os.readlink(path) if stat.S_ISLNK(info.st_mode) else info.st_rdev
        entries[str(path.relative_to(folder))] = (
            stat.filemode(info.st_mode), info.st_uid, info.st_gid, content)
    return entries


class Outside:
    """The folder `path` holds the file `canary`, whose text is `secret`."""

    secret = "the canary's secret\n"

    def __init__(self, path):
        self.path = path
        path.mkdir()
        self.canary = self.add("canary", self.secret)

    def add(self, name, content=""):
        """Adds a file that has to stay intact as well."""
        (self.path / name).write_text(content)
        self.accept_changes()
        return self.path / name

    def accept_changes(self):
        self.expected = snapshot(self.path)

    def assert_intact(self):
        assert snapshot(self.path) == self.expected
        assert not [point for point in mount_points() if f"{point}/".startswith(f"{self.path}/")]
