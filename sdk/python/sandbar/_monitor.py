"""One way to wait, for threads and for asyncio alike."""

from __future__ import annotations

import asyncio
import threading
from contextlib import suppress
from typing import Callable


class Monitor:
    """Guards shared state with `changed`. Whoever changes that state calls notify()."""

    def __init__(self, blocking: bool) -> None:
        self.changed = threading.Condition()
        self.waiting = 0
        self._blocking = blocking
        self._wakers: set[Callable[[], None]] = set()

    def notify(self) -> None:
        self.changed.notify_all()
        while self._wakers:
            self._wakers.pop()()

    async def until(self, ready: Callable[[], object], timeout: float | None = None) -> bool:
        """False after the timeout. If `blocking`, this blocks the thread and never suspends."""
        with self.changed:
            if ready():
                return True
            self.waiting += 1
            self.changed.notify_all()
        try:
            if not self._blocking:
                return await self._suspend(ready, timeout)
            with self.changed:
                return bool(self.changed.wait_for(ready, timeout))
        finally:
            with self.changed:
                self.waiting -= 1

    async def _suspend(self, ready: Callable[[], object], timeout: float | None) -> bool:
        loop = asyncio.get_running_loop()
        woken, expired = asyncio.Event(), asyncio.Event()

        def wake() -> None:
            with suppress(RuntimeError):  # the loop is closed
                loop.call_soon_threadsafe(woken.set)

        def expire() -> None:
            expired.set()
            woken.set()

        timer = None if timeout is None else loop.call_later(timeout, expire)
        try:
            while True:
                with self.changed:
                    if ready() or expired.is_set():
                        return bool(ready())
                    woken.clear()
                    self._wakers.add(wake)
                await woken.wait()
        finally:
            if timer:
                timer.cancel()
            with self.changed:
                self._wakers.discard(wake)
