"""The limit on runs at once, and the bounded wait for a turn."""

import asyncio

from workflows.serve.http.errors import ApiError

WAITING_FOR_EACH = 4


class Slots:
    def __init__(self, count: int, max_wait: float) -> None:
        self._count, self._max_wait = count, max_wait
        self._free = asyncio.Semaphore(count)
        self.taken = self.waiting = 0

    async def acquire(self, *, unbounded: bool = False) -> None:
        """Work that has been accepted already, such as a job's row, waits `patiently`."""
        busy = ApiError(429, f"The server is busy with {self._count} runs. Try again later.")
        if not unbounded and self.waiting >= WAITING_FOR_EACH * self._count:
            raise busy
        self.waiting += 1
        try:
            async with asyncio.timeout(None if unbounded else self._max_wait):
                await self._free.acquire()
        except TimeoutError:
            raise busy from None
        finally:
            self.waiting -= 1
        self.taken += 1

    def release(self) -> None:
        self.taken -= 1
        self._free.release()
