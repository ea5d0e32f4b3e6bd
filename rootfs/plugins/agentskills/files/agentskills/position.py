"""The open file and its current line, which cells and shell commands share."""

import os

FOLDER = "/var/opt/sandbar/agentskills"
FORMAT = b"1"


def location() -> str:
    folder = FOLDER if os.access(FOLDER, os.W_OK) else "/tmp"  # for the sandbox's other users
    return f"{folder}/agentskills-position-{os.getuid()}"


def load() -> tuple[str, int]:
    try:
        with open(location(), "rb") as file:
            version, line, path = file.read().split(b"\n", 2)
        if version == FORMAT:
            return os.fsdecode(path), int(line)
    except (FileNotFoundError, ValueError):
        pass
    raise FileNotFoundError("No file is open. Use open_file first")


def save(path: str, line: int) -> None:
    draft = f"{location()}.{os.urandom(8).hex()}"
    with open(draft, "xb") as file:
        file.write(b"%s\n%d\n%s" % (FORMAT, line, os.fsencode(path)))
    os.replace(draft, location())
