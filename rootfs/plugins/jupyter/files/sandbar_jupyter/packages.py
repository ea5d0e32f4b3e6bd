"""In the kernel: where modules come from, %pip, and matplotlib's settings."""

import importlib
import importlib.machinery
import os
import site
import sys
import sysconfig
from typing import Any

from .places import DATA

INSTALLED = sysconfig.get_path("purelib", "posix_user")
SHIPPED = sysconfig.get_path("purelib")


def put_before_shipped(folder: str) -> None:
    """So it is after the standard library, which a stray json.py then cannot replace."""
    if folder not in sys.path:
        sys.path.insert(sys.path.index(SHIPPED) if SHIPPED in sys.path else len(sys.path), folder)


def add_installed() -> None:
    put_before_shipped(INSTALLED)
    site.addsitedir(INSTALLED, set(sys.path))  # for its .pth files
    importlib.invalidate_caches()


def add_users_folders() -> None:
    sys.path.insert(sys.path.index(INSTALLED), "")
    sys.path += map(os.path.abspath, filter(None, os.environ.get("PYTHONPATH", "").split(":")))


class InlineMatplotlib:
    """An import hook. matplotlib takes these settings only from variables, which would reach the
    image's programs if they were set for longer than its import."""

    VARIABLES = {"MPLBACKEND": "module://matplotlib_inline.backend_inline",
                 "MPLCONFIGDIR": f"{DATA}/matplotlib"}

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        spec: Any = importlib.machinery.PathFinder.find_spec(name) if name == "matplotlib" else None
        if not spec or not spec.origin:
            return None
        execute = spec.loader.exec_module

        def execute_with_variables(module: Any) -> None:
            before = {key: os.environ[key] for key in self.VARIABLES if key in os.environ}
            os.environ.update(self.VARIABLES)
            try:
                execute(module)
                module.get_configdir()  # both remember their answer
                module.get_cachedir()
            finally:
                for key in self.VARIABLES:
                    del os.environ[key]
                os.environ.update(before)
        spec.loader.exec_module = execute_with_variables
        return spec
