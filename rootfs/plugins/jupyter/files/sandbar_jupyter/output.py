"""Keeps the head and the tail of any amount of output."""

KEPT_AT_EACH_END = 256 << 10


class Output:
    def __init__(self) -> None:
        self.head = bytearray()
        self.tail = bytearray()
        self.size = 0

    def add(self, data: bytes) -> None:
        room = KEPT_AT_EACH_END - len(self.head)
        self.size += len(data)
        self.head += data[:room]
        self.tail += data[room:]
        del self.tail[:-KEPT_AT_EACH_END]

    @property
    def omitted(self) -> int:
        return self.size - len(self.head) - len(self.tail)

    def text(self) -> str:
        gap = f"\n[... {self.omitted} bytes omitted ...]\n" if self.omitted else ""
        return (self.head + gap.encode() + self.tail).decode(errors="replace")
