"""The `ipython` and `jupyter` commands."""

import os
import sys
from typing import NoReturn

from . import cell
from .places import CONNECTION_FILE, DATA, PROGRAMS, RUN


def become(program: str, *arguments: str) -> NoReturn:
    os.environ.setdefault("IPYTHONDIR", f"{DATA}/ipython")
    os.execv(sys.executable, [sys.executable, "-E", f"{PROGRAMS}/{program}", *arguments])


def ipython() -> int:
    """Alone or with -c it uses the sandbox's kernel. Anything else is for a separate IPython."""
    words = sys.argv[1:]
    if len(words) == 2 and words[0] == "-c":
        return cell.main(["--", words[1]])
    if words:
        become("ipython", *words)
    if not sys.stdin.isatty():
        return cell.main([])
    become("jupyter-console", "--existing", CONNECTION_FILE)


def jupyter() -> int:
    os.environ.setdefault("JUPYTER_RUNTIME_DIR", RUN)  # where --existing looks
    become("jupyter", *sys.argv[1:])
