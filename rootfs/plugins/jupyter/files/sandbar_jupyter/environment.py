"""The environment that the image's programs would have without this plugin."""

import os
import pwd

from .places import DATA


def original() -> dict[bytes, bytes]:
    """Read from /proc, since Python and IPython add to os.environ as they start."""
    with open("/proc/self/environ", "rb") as file:
        pairs = [entry.partition(b"=") for entry in file.read().split(b"\0")]
    variables = {name: value for name, _, value in pairs
                 if name and not name.startswith(b"SANDBAR_PLUGIN_")}
    if variables.get(b"HOME") == DATA.encode():  # a service's stand-in for a read-only home
        try:
            variables[b"HOME"] = os.fsencode(pwd.getpwuid(os.getuid()).pw_dir)
        except KeyError:
            variables[b"HOME"] = b"/"
    return variables


def restore() -> None:
    os.environb.clear()
    os.environb.update(original())
