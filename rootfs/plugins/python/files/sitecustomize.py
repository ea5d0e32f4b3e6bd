"""Keeps the plugin's Python apart from the image's, and gives pip a place to write."""

import os
import site
import sys

USER_BASE = "/var/opt/sandbar/python"


def move_user_site() -> None:
    """The usual one, in HOME, may hold packages that were built for the image's Python."""
    if not site.ENABLE_USER_SITE or "PYTHONUSERBASE" in os.environ:
        return
    sys.path[:] = [folder for folder in sys.path if folder != site.USER_SITE]
    site.USER_BASE = USER_BASE
    site.USER_SITE = None
    shipped = [folder for folder in sys.path if folder.endswith("/site-packages")]
    sys.path[:] = [folder for folder in sys.path if folder not in shipped]
    site.addsitedir(site.getusersitepackages())
    sys.path += shipped


def append_pythonpath() -> None:
    """At the end, so that it adds modules and cannot replace the interpreter's own."""
    if sys.flags.ignore_environment:
        return
    for folder in filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep)):
        sys.path.append(os.path.abspath(folder))
        if "/pip-build-env-" in folder:  # pip isolates a build with a sitecustomize of its own
            with open(os.path.join(folder, "sitecustomize.py")) as script:
                exec(script.read(), {})


move_user_site()
append_pythonpath()
