"""Docker's stream framing, as `sandbar exec --framed` and Docker's attach and exec send it.

A frame is a stream byte, three zeros, a big-endian 32-bit length and the payload. Give a decoder
any prefix of a stream, and put the tail that it returns in front of the next bytes.
"""

from __future__ import annotations

from typing import NamedTuple

from .errors import FrameError

STDIN, STDOUT, STDERR = 0, 1, 2
_HEADER = 8


class Frame(NamedTuple):
    stream: int
    data: bytes


def decode_frames(data: bytes | bytearray | memoryview) -> tuple[list[Frame], bytes]:
    """Returns the whole frames and the unread tail. A bad header raises FrameError."""
    wire, frames, at = bytes(data), [], 0
    while at < len(wire):
        header = wire[at:at + _HEADER]
        if header[0] > STDERR or any(header[1:4]):
            raise FrameError(f"not a frame's header at byte {at}: {header.hex(' ')}")
        end = at + _HEADER + int.from_bytes(header[4:], "big")
        if end > len(wire):
            break
        frames.append(Frame(header[0], wire[at + _HEADER:end]))
        at = end
    return frames, wire[at:]


def decode_output(data: bytes | bytearray | memoryview) -> tuple[bytes, bytes]:
    """Returns the whole frames' payloads, joined in order, and the unread tail."""
    frames, tail = decode_frames(data)
    return b"".join(frame.data for frame in frames), tail
