"""Running many inputs at once. Any that ends makes room for the next, so a slow one holds up nothing."""

import asyncio
from collections.abc import AsyncIterable, Awaitable, Callable, Generator, Iterable
from functools import partial
from typing import TypeVar

from workflows.batch.checkpoint import Checkpoint
from workflows.batch.item import Item
from workflows.batch.row import BatchRow
from workflows.core.errors import UsageError
from workflows.core.sync import run_sync

T = TypeVar("T")
R = TypeVar("R")

CONCURRENCY = 32


class TaskPool:
    """At most `size` tasks at once. A task's exception is raised from the next call."""

    def __init__(self, size: int) -> None:
        self._size, self._tasks = size, set[asyncio.Future[None]]()

    def add(self, work: Callable[[], Awaitable[None]]) -> None:
        """For a caller who knows that there is room."""
        self._tasks.add(asyncio.ensure_future(work()))

    async def start(self, work: Callable[[], Awaitable[None]]) -> None:
        """Returns when there is room for another."""
        self.add(work)
        await self.room()

    async def room(self) -> int:
        """Wait until tasks may be added, and return how many."""
        await asyncio.sleep(0)
        if len(self._tasks) >= self._size or any(task.done() for task in self._tasks):
            await self.wait()
        return self._size - len(self._tasks)

    async def wait(self) -> bool:
        """Wait for a task to end. False if there was none."""
        if not self._tasks:
            return False
        done, _ = await asyncio.wait(self._tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in done:
            task.result()
        self._tasks -= done
        return True

    async def __aenter__(self) -> "TaskPool":
        return self

    async def __aexit__(self, error: object, *_: object) -> None:
        try:
            while error is None and await self.wait():
                pass
        finally:
            await self.cancel()

    async def cancel(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)


async def map_concurrently(work: Callable[[T], Awaitable[R]], inputs: Iterable[T], size: int = CONCURRENCY) -> list[R]:
    """The result for each input, in input order. An exception cancels the rest."""
    results: dict[int, R] = {}

    async def run(position: int, one: T) -> None:
        results[position] = await work(one)

    async with TaskPool(size) as pool:
        for position, one in enumerate(inputs):
            await pool.start(partial(run, position, one))
    return [results[position] for position in range(len(results))]


class BatchRunner:
    """Runs the items that `checkpoint` lacks, saves their rows there, and calls `on_done` after each."""

    def __init__(
        self,
        work: Callable[[Item], Awaitable[BatchRow]],
        checkpoint: Checkpoint,
        size: int,
        on_done: Callable[[], object],
    ) -> None:
        self._work, self._checkpoint, self._on_done = work, checkpoint, on_done
        self._pool, self._count, self._has_failed = TaskPool(size), 0, False

    def run(self, items: Iterable[Item]) -> Generator[None, None, None]:
        """From blocking code; yields whenever rows may have ended. `items` is read in the caller's own thread."""
        if (loop := run_sync(_loop())) is not run_sync(_loop()):
            raise UsageError("extract_many cannot block a step that is itself being waited for. Await aextract_many.")
        try:
            room = run_sync(self._pool.room())
            for item in items:
                if work := self._work_for(item):
                    loop.call_soon_threadsafe(self._pool.add, work)  # Waiting for the loop would slow a quick row.
                    room = run_sync(self._pool.room()) if room == 1 or self._has_failed else room - 1
                yield
            while run_sync(self._pool.wait()):
                yield
            self._checkpoint.check_count(self._count)
        finally:
            run_sync(self._pool.cancel())

    async def arun(self, items: AsyncIterable[Item]) -> None:
        async with self._pool:
            async for item in items:
                if work := self._work_for(item):
                    await self._pool.start(work)
        self._checkpoint.check_count(self._count)

    def _work_for(self, item: Item) -> Callable[[], Awaitable[None]] | None:
        """None if the checkpoint already has the next item's row."""
        row, digest = self._count, item.digest()
        self._count += 1
        if self._checkpoint.differs(row, digest):
            raise self._checkpoint.changed(f"input (row {row + 1} differs)")

        async def work() -> None:
            try:
                self._checkpoint.add(row, digest, await self._work(item))
            except Exception:
                self._has_failed = True
                raise
            self._on_done()

        return None if self._checkpoint.is_done(row) else work


async def _loop() -> asyncio.AbstractEventLoop:
    return asyncio.get_running_loop()
