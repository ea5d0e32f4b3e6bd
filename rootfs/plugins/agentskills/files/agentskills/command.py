"""The skills as shell commands: the name that it is run by picks one."""

from __future__ import annotations

import os
import signal
import sys

import agentskills

from .editing import try_edit

USAGES = {
    "open_file": "PATH [LINE]",
    "goto_line": "LINE",
    "scroll_down": "",
    "scroll_up": "",
    "create_file": "PATH",
    "edit_file": "START END [CONTENT]",
    "search_dir": "TERM [FOLDER]",
    "search_file": "TERM [PATH]",
    "find_file": "NAME [FOLDER]",
}
NUMBERS = ("LINE", "START", "END")
EXIT_USAGE = 2


def convert(parameter: str, word: str) -> str | int:
    if parameter.strip("[]") not in NUMBERS:
        return word
    if not word.isdecimal():
        raise ValueError(f"{parameter.strip('[]')} must be a line number, not {word!r}")
    return int(word)


def run(name: str, parameters: list[str], words: list[str]) -> int:
    arguments = list(map(convert, parameters, words))
    if name != "edit_file":
        getattr(agentskills, name)(*arguments)
        return 0
    content = words[2] if words[2:] else os.fsdecode(sys.stdin.buffer.read())
    if not content and not words[2:]:
        raise ValueError("no CONTENT, and nothing on stdin; give '' to delete lines")
    return 0 if try_edit(int(words[0]), int(words[1]), content.removeprefix("\ufeff")) else 1


def main() -> int:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    sys.stdout = open(1, "w", encoding="utf-8", errors="surrogateescape", closefd=False)
    name, words = os.path.basename(sys.argv[0]), sys.argv[1:]
    if name not in USAGES:
        print(f"Run this by one of the names {', '.join(USAGES)}", file=sys.stderr)
        return EXIT_USAGE
    parameters = USAGES[name].split()
    usage = f"Usage: {name} {USAGES[name]}".rstrip()
    if words == ["--help"]:
        print(usage, getattr(agentskills, name).__doc__, sep="\n")
        return 0
    if not sum(parameter[0] != "[" for parameter in parameters) <= len(words) <= len(parameters):
        print(usage, file=sys.stderr)
        return EXIT_USAGE
    try:
        return run(name, parameters, words)
    except (OSError, ValueError) as error:
        print(f"{name}: {error}", file=sys.stderr)
        return 1
