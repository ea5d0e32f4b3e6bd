"""Finding text in files, and files by name."""

from __future__ import annotations

import fnmatch
import os
from collections.abc import Iterator

from . import position
from .text_file import PIECE, TextFile, shorten

LISTED_MAX = 100
FOREIGN_FOLDERS = ("/proc", "/sys", "/dev", "/opt/sandbar")


def spellings(term: str) -> set[bytes]:
    if not isinstance(term, str) or not term or "\n" in term:
        raise ValueError("The search term must be text within one line")
    found = {term.encode(errors="surrogateescape")}
    if max(term) <= "\xff":
        found.add(term.encode("latin-1"))
    return found


def has(data: bytes, term: bytes) -> bool:
    """A Latin-1 spelling must not match part of a UTF-8 character."""
    return term in data and (is_utf8(term) or not is_utf8(data))


def is_utf8(data: bytes) -> bool:
    return data.decode(errors="ignore").encode() == data


def matches(file: TextFile, terms: set[bytes]) -> Iterator[tuple[int, bytes]]:
    """Each matching line's number and text; of a very long line, the piece that matched."""
    number, reported, carried = 1, 0, b""
    overlap = max(map(len, terms))
    for piece in file.pieces():
        data = carried + piece + file.body.readline(PIECE)
        if any(term in data for term in terms):
            for at, line in enumerate(data.split(b"\n"), number):
                if at > reported and any(has(line, term) for term in terms):
                    reported = at
                    yield at, line
        number += data.count(b"\n")
        carried = data[-overlap:].rpartition(b"\n")[2]


def files_below(folder: str, hidden: bool) -> Iterator[str]:
    if not os.path.isdir(folder):
        raise FileNotFoundError(f"Directory {folder} not found")
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders
                            if name != ".git" and (hidden or name[0] != ".")
                            and os.path.abspath(os.path.join(parent, name)) not in FOREIGN_FOLDERS)
        yield from (os.path.join(parent, name) for name in sorted(names)
                    if hidden or name[0] != ".")


class Report:
    def __init__(self) -> None:
        self.rows: list[str] = []
        self.count = 0

    def add(self, row: str) -> None:
        self.count += 1
        if len(self.rows) < LISTED_MAX:
            self.rows.append(row)

    def print(self, term: str, place: str) -> None:
        subject = f'for "{term}" in {place}'
        if not self.rows:
            print(f"[No matches found {subject}]")
            return
        print(f"[Found {self.count} matches {subject}]", *self.rows, sep="\n")
        if self.count > LISTED_MAX:
            print(f"({self.count - LISTED_MAX} more are not shown; narrow the search)")
        print(f"[End of matches {subject}]")


def search_dir(search_term: str, dir_path: str = "./") -> None:
    """Lists the lines that contain search_term in a folder's text files, but for hidden ones."""
    terms, report = spellings(search_term), Report()
    for path in files_below(dir_path, hidden=False):
        try:
            with TextFile(path) as file:
                for number, line in matches(file, terms):
                    report.add(f"{path} (Line {number}): {shorten(line, len(line)).strip()}")
        except (OSError, ValueError):
            continue  # unreadable, or not text
    report.print(search_term, dir_path)


def search_file(search_term: str, file_path: str | None = None) -> None:
    """Lists the lines that contain search_term in a file, by default the open one."""
    path, report = position.load()[0] if file_path is None else file_path, Report()
    with TextFile(path) as file:
        for number, line in matches(file, spellings(search_term)):
            report.add(f"Line {number}: {shorten(line, len(line)).strip()}")
    report.print(search_term, path)


def find_file(file_name: str, dir_path: str = "./") -> None:
    """Lists the files whose name contains file_name, or matches it as a pattern like *.py."""
    report = Report()
    for path in files_below(dir_path, hidden=True):
        name = os.path.basename(path)
        if file_name in name or fnmatch.fnmatchcase(name, file_name):
            report.add(path)
    report.print(file_name, dir_path)
