"""Creating a file, and replacing lines of the open one."""

from __future__ import annotations

import codecs
import itertools
import os
import re
import warnings
from collections.abc import Iterator

from . import position, replacement
from .text_file import TextFile
from .viewing import check_line, show

CHECKED_MAX = 4 << 20
CODING = re.compile(rb"(?:[^\n]*\n)??[ \t\f]*#[^\n]*?coding[:=][ \t]*([-\w.]+)")


def is_python(file: TextFile) -> bool:
    return (file.path.endswith((".py", ".pyi", ".pyw"))
            or re.match(rb"#![^\n]*python", b"".join(file.pieces(end=256))) is not None)


def encoding_of(file: TextFile) -> str:
    if file.mark:
        return "utf-8"
    declared = CODING.match(b"".join(file.pieces(end=1024)))
    try:
        if declared:
            return codecs.lookup(declared[1].decode()).name
        for _ in codecs.iterdecode(file.pieces(), "utf-8"):
            pass
    except (LookupError, UnicodeDecodeError):
        return "latin-1"
    return "utf-8"


def encode(file: TextFile, text: str) -> bytes:
    encoding = "ascii" if text.isascii() else encoding_of(file)
    try:
        return text.encode(encoding, "surrogateescape")
    except UnicodeEncodeError as error:
        raise ValueError(f"{file.path} is not UTF-8, and {encoding} has no "
                         f"{text[error.start]!r}") from None


def syntax_error(source: bytes, path: str) -> SyntaxError | None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            compile(source, path, "exec", dont_inherit=True)
    except SyntaxError as error:
        return error
    except (ValueError, RecursionError, MemoryError) as error:
        return SyntaxError(str(error))
    return None


class Edit:
    def __init__(self, file: TextFile, start: int, end: int, content: str):
        total = file.count_lines()
        check_line("start", start, total + 1)
        check_line("end", end, max(total, start))
        if start > end:
            raise ValueError(f"start ({start}) must not be after end ({end})")
        self.file, self.last_line = file, end
        self.begin, self.end = file.offset_of(start), file.offset_of(end + 1)

        # New lines end as the replaced ones did, or else as the nearest one before them.
        ending = self.bytes_before(self.end)
        unended = total > 0 and not ending.endswith(b"\n")
        if unended:
            ending = self.bytes_before(file.offset_of(total))
        newline = "\r\n" if ending == b"\r\n" else "\n"
        lines = content.replace("\r\n", "\n").removesuffix("\n").split("\n") if content else []
        if not unended:
            text = "".join(line + newline for line in lines)
        elif start > total:
            text = "".join(newline + line for line in lines)
        else:
            text = newline.join(lines)
        self.new = encode(file, text)

    def bytes_before(self, offset: int) -> bytes:
        return b"".join(self.file.pieces(offset - 2, offset))

    def body(self) -> Iterator[bytes]:
        return itertools.chain(self.file.pieces(end=self.begin), [self.new],
                               self.file.pieces(self.end))

    def save(self) -> None:
        body, wide = self.body(), self.file.wide
        if wide:
            body = (text.encode(wide) for text in codecs.iterdecode(body, "utf-8"))
        replacement.replace(self.file.path, itertools.chain([self.file.mark], body))

    def is_to_blame(self, error: SyntaxError) -> bool:
        """A file that was broken has to stay open to repair, one error at a time."""
        old = syntax_error(b"".join(self.file.pieces()), self.file.path)
        if old is None:
            return True
        last_new_line = b"".join([*self.file.pieces(end=self.begin), self.new]).count(b"\n")
        return (old.lineno or 0) > self.last_line and (error.lineno or 0) <= last_new_line


def describe(error: SyntaxError) -> str:
    text = f"{type(error).__name__}: {error.msg}"
    if error.lineno:
        text += f" (line {error.lineno})\n{error.lineno}|{(error.text or '').rstrip()[:200]}"
    return text


def try_edit(start: int, end: int, content: str) -> bool:
    if not isinstance(content, str):
        raise TypeError(f"content must be a string, not {type(content).__name__}")
    path, _ = position.load()
    note = ""
    with TextFile(path) as file:
        edit = Edit(file, start, end, content)
        if is_python(file) and file.status.st_size > CHECKED_MAX:
            note = f"[Syntax is not checked in files over {CHECKED_MAX >> 20} MiB.]\n"
        elif is_python(file) and (error := syntax_error(b"".join(edit.body()), path)):
            if edit.is_to_blame(error):
                print(f"[The edit was refused: it would introduce a syntax error.]\n"
                      f"{describe(error)}\n[{path} is unchanged. Correct the edit and try again.]")
                return False
            note = f"[The file had a syntax error before, and still has one.]\n{describe(error)}\n"
        edit.save()
    show(path, start)
    print(f"{note}[File updated.]")
    return True


def edit_file(start: int, end: int, content: str) -> None:
    """Replaces lines start to end of the open file, both included, with content.

    Empty content deletes them, and the line after the last appends. An edit that breaks a Python
    file's syntax is refused.
    """
    try_edit(start, end, content)


def create_file(filename: str) -> None:
    """Creates an empty file, with any missing folders, and opens it."""
    path = os.path.abspath(filename)
    if os.path.lexists(path):
        raise FileExistsError(f"File {filename} already exists")
    os.makedirs(os.path.dirname(path), exist_ok=True)
    open(path, "x").close()
    show(path, 1)
    print(f"[File {filename} created.]")
