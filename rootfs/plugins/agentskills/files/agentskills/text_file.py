"""Reads a text file of any size by line number, in constant memory."""

from __future__ import annotations

import codecs
import io
import os
import stat
from collections.abc import Iterator

PIECE = 1 << 20
LINE_SHOWN_MAX = 2000  # bytes
UTF16_MAX = 64 << 20
MARKS = {codecs.BOM_UTF8: None, codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


def readable(data: bytes, cut: bool = False) -> str:
    """What is not UTF-8 is shown as Latin-1."""
    try:
        return codecs.getincrementaldecoder("utf-8")().decode(data, final=not cut)
    except UnicodeDecodeError:
        return data.decode("latin-1")


class TextFile:
    """`body` has the bytes from `start` on, which is after any byte order mark. UTF-16 is turned
    into UTF-8 there, and `wide` names it."""

    def __init__(self, path: str):
        self.path = path
        if not os.path.exists(path):
            raise FileNotFoundError(f"File {path} not found")
        self.status = os.stat(path)
        if stat.S_ISDIR(self.status.st_mode):
            raise IsADirectoryError(f"{path} is a folder")
        if not stat.S_ISREG(self.status.st_mode):
            raise ValueError(f"{path} is not a regular file")
        self.body: io.BufferedIOBase = open(path, "rb")
        try:
            self.examine()
        except BaseException:
            self.body.close()
            raise

    def examine(self) -> None:
        head = self.body.read(8192)
        self.mark = next((mark for mark in MARKS if head.startswith(mark)), b"")
        self.wide = MARKS.get(self.mark)
        self.start = len(self.mark)
        if self.wide:
            if self.status.st_size > UTF16_MAX:
                raise ValueError(f"{self.path} is UTF-16, and over {UTF16_MAX >> 20} MiB")
            with self.body:
                text = (head[self.start:] + self.body.read()).decode(self.wide)
            self.body, self.start = io.BytesIO(text.encode()), 0
        elif b"\0" in head:
            raise ValueError(f"{self.path} is a binary file")

    def __enter__(self) -> TextFile:
        return self

    def __exit__(self, *_: object) -> None:
        self.body.close()

    def pieces(self, start: int = 0, end: int = 1 << 62) -> Iterator[bytes]:
        at = self.body.seek(max(start, self.start))
        while piece := self.body.read(max(0, min(PIECE, end - at))):
            at += len(piece)
            yield piece

    def count_lines(self) -> int:
        count, last = 0, b"\n"
        for last in self.pieces():
            count += last.count(b"\n")
        return count + (not last.endswith(b"\n"))

    def offset_of(self, line: int) -> int:
        """Of the line's first byte, or else of the end."""
        offset, skip = self.start, line - 1
        for piece in self.pieces():
            count = piece.count(b"\n")
            if count >= skip:
                return offset + len(piece) - len(piece.split(b"\n", skip)[-1])
            offset, skip = offset + len(piece), skip - count
        return offset

    def shown_lines(self, first: int, count: int) -> Iterator[str]:
        self.body.seek(self.offset_of(first))
        for _ in range(count):
            line = rest = self.body.readline(PIECE)
            size = len(line)
            while rest and not rest.endswith(b"\n"):
                rest = self.body.readline(PIECE)
                size += len(rest)
            yield shorten(line, size)


def shorten(line: bytes, size: int) -> str:
    line = line.removesuffix(b"\n").removesuffix(b"\r")
    if len(line) <= LINE_SHOWN_MAX:
        return readable(line)
    return f"{readable(line[:LINE_SHOWN_MAX], cut=True)} [... the line has {size} bytes]"
