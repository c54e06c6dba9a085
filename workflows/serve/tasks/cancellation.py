"""Stopping a turn when its client hangs up, or when another replica takes it over."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from contextvars import ContextVar

from workflows.agent.ending import HungUpError
from workflows.agent.turn import Call
from workflows.core.errors import ModelLoadError
from workflows.llm.backend import Backend, Delta, ModelInfo, Reply, Request
from workflows.serve.tasks.durable import DurableTasks
from workflows.serve.tasks.progress import TaskProgress


class CancelScope:
    def __init__(self, progress: TaskProgress, durable: DurableTasks) -> None:
        self.progress, self._durable = progress, durable
        self.lost = asyncio.Event()
        """Set once the turn is known to be another replica's."""
        self.model_unavailable = False

    async def block_if_taken_over(self) -> None:
        stored = await asyncio.to_thread(self._durable.find, self.progress.id)
        if stored is None or not stored.is_ours:
            self.lost.set()
            await asyncio.Future()  # Until the run is cancelled. An error would let it write an ending of its own.


cancel_scope: ContextVar[CancelScope] = ContextVar("cancel_scope")


async def require_ownership(call: Call) -> None:
    """A guard. The agent saves a turn before its last check, so a later adopter goes on with this very call."""
    if call.risk != "read":
        await cancel_scope.get().block_if_taken_over()


class CancellableBackend:
    """A hang-up stops the model and not the run, so a side effect under way ends, and the turn is remembered."""

    def __init__(self, backend: Backend) -> None:
        self._backend, self._scope = backend, cancel_scope.get()

    async def info(self) -> ModelInfo:
        return await self._backend.info()

    async def stream(self, request: Request) -> AsyncGenerator[Delta | Reply, None]:
        async with aclosing(self._backend.stream(request)) as items:
            while (item := await self._next(items)) is not None:
                if isinstance(item, Reply):
                    await self._scope.block_if_taken_over()
                yield item

    async def _next(self, items: AsyncGenerator[Delta | Reply, None]) -> Delta | Reply | None:
        abandoned = self._scope.progress.abandoned

        async def interrupt(deadline: asyncio.Timeout) -> None:
            await abandoned.wait()
            deadline.reschedule(0)

        try:
            if not abandoned.is_set():
                async with asyncio.timeout(None) as deadline:
                    watching = asyncio.create_task(interrupt(deadline))
                    try:
                        return await anext(items, None)
                    finally:
                        watching.cancel()
        except ModelLoadError:
            self._scope.model_unavailable = True
            raise
        except TimeoutError:
            if not abandoned.is_set():
                raise
        raise HungUpError("The client hung up.")
