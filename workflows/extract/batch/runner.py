"""The rows in flight. Any row that ends makes room for the next, so a slow one holds up nothing."""

import asyncio
from collections.abc import AsyncIterable, Callable, Generator, Iterable
from dataclasses import dataclass, field

from workflows.core.errors import UsageError
from workflows.core.sync import run_sync
from workflows.extract.batch.checkpoint import Checkpoint
from workflows.extract.batch.item import Item, OnUnreadable, run_item
from workflows.extract.workflow import StructuredOutputWorkflow


@dataclass
class Window:
    """Runs items into `checkpoint`, `size` at a time, and calls `on_done` for each that it has run."""

    workflow: StructuredOutputWorkflow
    checkpoint: Checkpoint
    size: int
    on_done: Callable[[], object]
    on_unreadable: OnUnreadable | None = None
    count: int = field(default=0, init=False)
    _tasks: set[asyncio.Task[None]] = field(default_factory=set, init=False)

    def _admit(self, item: Item) -> tuple[int, int] | None:
        """The next item's row and digest, or None if the checkpoint already has its record."""
        row, digest = self.count, item.digest()
        self.count += 1
        self.checkpoint.check(row, digest)
        return None if self.checkpoint.is_done(row) else (row, digest)

    async def _start(self, item: Item, row: int, digest: int) -> None:
        """Returns when there is room for another."""
        self._tasks.add(asyncio.create_task(self._run(item, row, digest)))
        await asyncio.sleep(0)
        if len(self._tasks) >= self.size or any(task.done() for task in self._tasks):
            await self._wait()

    async def _wait(self) -> bool:
        """Wait for a row to end, and raise what must stop the batch. False if there was none."""
        if not self._tasks:
            return False
        done, _ = await asyncio.wait(self._tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in done:
            task.result()
        self._tasks -= done
        return True

    def _check_count(self) -> None:
        if self.count < len(self.checkpoint):
            raise self.checkpoint.changed(f"input (it now has only {self.count:,} rows)")

    async def _stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def work(self, items: Iterable[Item]) -> Generator[None, None, None]:
        """From blocking code; yields whenever rows may have ended. `items` is read in the caller's own thread."""
        if run_sync(_loop()) is not run_sync(_loop()):
            raise UsageError("extract_many cannot block a step that is itself being waited for. Await aextract_many.")
        try:
            for item in items:
                if place := self._admit(item):
                    run_sync(self._start(item, *place))
                yield
            while run_sync(self._wait()):
                yield
            self._check_count()
        finally:
            run_sync(self._stop())

    async def awork(self, items: AsyncIterable[Item]) -> None:
        try:
            async for item in items:
                if place := self._admit(item):
                    await self._start(item, *place)
            while await self._wait():
                pass
            self._check_count()
        finally:
            await self._stop()

    async def _run(self, item: Item, row: int, digest: int) -> None:
        record, final = await run_item(self.workflow, item, self.on_unreadable)
        self.checkpoint.add(row, digest, record, final=final)
        self.on_done()


async def _loop() -> asyncio.AbstractEventLoop:
    return asyncio.get_running_loop()
