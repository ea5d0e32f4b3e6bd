"""Starts the kernel. With --shipped, on the plugin's packages in place of any that pip upgraded."""

import sys

from . import packages

if __name__ == "__main__":
    if "--shipped" not in sys.argv:
        packages.add_installed()
    del sys.argv[1:]
    from .kernel import main
    main()
