"""The window on the open file."""

from __future__ import annotations

import os

from . import position
from .text_file import TextFile

WINDOW = 100


def check_line(name: str, value: object, last: int) -> None:
    if not isinstance(value, int) or not 1 <= value <= max(last, 1):
        raise ValueError(f"{name} must be between 1 and {max(last, 1)}, not {value!r}")


def first_in_window(line: int, total: int) -> int:
    return max(1, min(line - WINDOW // 2, total - WINDOW + 1))


def print_lines(file: TextFile, first: int, count: int) -> None:
    lines = enumerate(file.shown_lines(first, count), first)
    print("".join(f"{number}|{text}\n" for number, text in lines), end="")


def show(path: str, line: int, scroll: int = 0, exact: bool = False) -> None:
    """Prints the window around `line` and remembers it. Unless `exact`, any line will do."""
    with TextFile(path) as file:
        total = file.count_lines()
        if exact:
            check_line("The line number", line, total)
        if scroll:
            line = first_in_window(line, total) + WINDOW // 2 + scroll
        first = first_in_window(line, total)
        last = min(max(total, 1), first + WINDOW - 1)
        position.save(path, max(1, min(line, total)))
        print(f"[File: {path} ({max(total, 1)} lines total)]")
        if first > 1:
            print(f"({first - 1} more lines above)")
        print_lines(file, first, last - first + 1)
        if last < total:
            print(f"({total - last} more lines below)")


def open_file(path: str, line_number: int | None = None) -> None:
    """Opens a file and shows its first 100 lines, or those around line_number."""
    show(os.path.abspath(path), 1 if line_number is None else line_number, exact=True)


def goto_line(line_number: int) -> None:
    """Moves the window to a line of the open file."""
    show(position.load()[0], line_number, exact=True)


def scroll_down() -> None:
    """Shows the next 100 lines of the open file."""
    show(*position.load(), scroll=WINDOW)


def scroll_up() -> None:
    """Shows the previous 100 lines of the open file."""
    show(*position.load(), scroll=-WINDOW)
