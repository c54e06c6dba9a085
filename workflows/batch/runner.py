"""Running many inputs at once. Any that ends makes room for the next, so a slow one holds up nothing."""

import asyncio
import gc
from collections.abc import AsyncIterable, Callable, Generator, Iterable, Iterator
from contextlib import contextmanager

from workflows.batch.checkpoint import Checkpoint
from workflows.batch.item import Item
from workflows.batch.run_item import RowWorkflow, run_item
from workflows.core.errors import UsageError
from workflows.core.sync import cancel_all, run_sync


@contextmanager
def quick_collections() -> Iterator[None]:
    """Each full garbage collection would walk all of torch's objects. Enter this once the model is loaded."""
    if gc.get_freeze_count():  # The program, or another batch, has seen to it.
        yield
        return
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()


class BatchRunner:
    """Runs the items that `checkpoint` lacks, `size` at a time. It saves each row there, and then calls `on_done`."""

    def __init__(self, workflow: RowWorkflow, checkpoint: Checkpoint, size: int, on_done: Callable[[], object]) -> None:
        self._workflow = workflow
        self._checkpoint = checkpoint
        self._size = size
        self._on_done = on_done
        self._tasks: set[asyncio.Task[None]] = set()
        self._count = 0
        self._has_failed = False

    def run(self, items: Iterable[Item]) -> Generator[None, None, None]:
        """From blocking code; yields whenever rows may have ended. `items` is read in the caller's own thread."""
        if (loop := run_sync(_loop())) is not run_sync(_loop()):
            raise UsageError("extract_many cannot block a step that is itself being waited for. Await aextract_many.")
        try:
            room = self._size
            for item in items:
                if start := self._starter(item):
                    loop.call_soon_threadsafe(start)  # Waiting for the loop would slow a quick row.
                    room = run_sync(self._room()) if room == 1 or self._has_failed else room - 1
                yield
            while run_sync(self._wait()):
                yield
            self._checkpoint.check_count(self._count)
        finally:
            run_sync(cancel_all(self._tasks))

    async def arun(self, items: AsyncIterable[Item]) -> None:
        try:
            async for item in items:
                if start := self._starter(item):
                    start()
                    await self._room()
            while self._tasks:
                await self._wait()
            self._checkpoint.check_count(self._count)
        finally:
            await cancel_all(self._tasks)

    def _starter(self, item: Item) -> Callable[[], None] | None:
        """What starts the next item on the loop. None if the checkpoint already has its row."""
        position = self._count
        digest = item.digest()
        self._count += 1
        if self._checkpoint.differs(position, digest):
            raise self._checkpoint.changed(f"input (row {position + 1} differs)")
        if self._checkpoint.is_done(position):
            return None
        return lambda: self._tasks.add(asyncio.create_task(self._run(position, digest, item)))

    async def _run(self, position: int, digest: int, item: Item) -> None:
        try:
            self._checkpoint.add(position, digest, await run_item(self._workflow, item))
        except Exception:
            self._has_failed = True
            raise
        self._on_done()

    async def _room(self) -> int:
        """Wait until rows may be started, and return how many."""
        await asyncio.sleep(0)
        if len(self._tasks) >= self._size or any(task.done() for task in self._tasks):
            await self._wait()
        return self._size - len(self._tasks)

    async def _wait(self) -> bool:
        """Wait for a row to end, and raise its exception if it has one. False if none was running."""
        if not self._tasks:
            return False
        done, _ = await asyncio.wait(self._tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in done:
            task.result()
        self._tasks -= done
        return True


async def _loop() -> asyncio.AbstractEventLoop:
    return asyncio.get_running_loop()
