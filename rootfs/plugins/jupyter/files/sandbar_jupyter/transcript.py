"""In the kernel: writes all that a cell shows to the pipe that is its stdout and stderr.

Jupyter's stream messages lose the order between stdout, stderr, C code and child processes, and
what a crash leaves in their buffers. One pipe, which the service reads, loses neither. Cells from
other front ends get the usual messages.
"""

from __future__ import annotations

import base64
import io
import os
import re
import select
from typing import Any

from ipykernel.iostream import OutStream
from jupyter_client.session import Session

PIPE = os.dup(1)  # a cell may close or redirect the original
IMAGES_MAX = 64
IMAGE_BYTES_MAX = 32 << 20  # of base64, in one cell
COLOUR = re.compile(r"\x1b\[[0-9;]*m")
SHOWN = ("execute_result", "display_data", "update_display_data", "error")


def write(text: str) -> None:
    data = memoryview(text.encode(errors="backslashreplace"))
    while data:
        try:
            data = data[os.write(PIPE, data):]
        except BlockingIOError:  # a child process changed the pipe's mode
            select.select([], [PIPE], [])


def as_png(data: dict[str, Any]) -> str | None:
    for kind in ("image/png", "image/jpeg", "image/gif"):
        if kind not in data:
            continue
        image = base64.b64decode(data[kind]) if isinstance(data[kind], str) else data[kind]
        if kind != "image/png":
            from PIL import Image
            converted = io.BytesIO()
            Image.open(io.BytesIO(image)).convert("RGBA").save(converted, "PNG")
            image = converted.getvalue()
        return base64.b64encode(image).decode()
    return None


class Transcript:
    def __init__(self) -> None:
        self.active = True
        self.images: list[str] = []

    def show(self, content: dict[str, Any]) -> None:
        data = content.get("data", {})
        frames = [frame.rstrip("\n") for frame in content.get("traceback", ())]
        text = "\n".join(frames) or data.get("text/plain", "")
        if text.startswith("<IPython.core.display."):
            text = next((data[kind] for kind in ("text/markdown", "text/html", "text/latex")
                         if kind in data), text)
        if text:
            write(COLOUR.sub("", text).rstrip("\n") + "\n")
        try:
            self.keep(as_png(data))
        except (OSError, ValueError) as error:
            write(f"[An image was left out: {error}]\n")

    def keep(self, image: str | None) -> None:
        if not image:
            return
        if len(self.images) == IMAGES_MAX or sum(map(len, [image, *self.images])) > IMAGE_BYTES_MAX:
            raise ValueError(f"a cell returns at most {IMAGES_MAX} images "
                             f"and {IMAGE_BYTES_MAX >> 20} MiB")
        self.images.append(image)


transcript = Transcript()


class TranscribedStream(OutStream):
    buffer = open(PIPE, "wb", buffering=0, closefd=False)

    def is_direct(self) -> bool:
        return transcript.active or not self._is_master_process()

    def write(self, string: str) -> int | None:
        if not self.is_direct():
            count: int | None = super().write(string)
            return count
        if not isinstance(string, str):
            raise TypeError(f"write() argument must be str, not {type(string).__name__}")
        write(string)
        return len(string)

    def flush(self) -> None:
        if not self.is_direct():
            super().flush()

    def fileno(self) -> int:
        return 1 if self.name == "stdout" else 2


class TranscribedSession(Session):
    def send(self, stream: Any, message: Any, content: Any = None, *rest: Any, **named: Any) -> Any:
        kind, body = message, content
        if not isinstance(message, str):
            kind, body = message["header"]["msg_type"], message["content"]
        if transcript.active and kind in SHOWN:
            return transcript.show(body)
        return super().send(stream, message, content, *rest, **named)
