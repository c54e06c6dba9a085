"""What holds a turn back: a client that has hung up, or another replica that has taken the turn over."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from contextvars import ContextVar

from workflows.agent.turn import Call
from workflows.core.errors import ModelError, ModelLoadError
from workflows.llm.backend import Backend, Delta, ModelInfo, Reply, Request
from workflows.serve.tasks.durable import Durable
from workflows.serve.tasks.progress import Live


class Leash:
    def __init__(self, live: Live, durable: Durable) -> None:
        self.live, self._durable = live, durable
        self.lost = asyncio.Event()
        """Set once the turn is known to be another replica's."""
        self.model_is_gone = False

    async def hold_if_lost(self) -> None:
        stored = await asyncio.to_thread(self._durable.find, self.live.id)
        if stored is None or not stored.is_ours:
            self.lost.set()
            await asyncio.Future()  # Until the run is cancelled. An error would let it write an ending of its own.


leash: ContextVar[Leash] = ContextVar("leash")


async def still_ours(call: Call) -> None:
    """A guard. The agent saves a turn before its last check, so a later adopter goes on with this very call."""
    if call.risk != "read":
        await leash.get().hold_if_lost()


class LeashedBackend:
    """A hang-up stops the model and not the run, so a side effect under way ends, and the turn is remembered."""

    def __init__(self, backend: Backend) -> None:
        self._backend, self._leash = backend, leash.get()

    async def info(self) -> ModelInfo:
        return await self._backend.info()

    async def stream(self, request: Request) -> AsyncGenerator[Delta | Reply, None]:
        async with aclosing(self._backend.stream(request)) as items:
            while (item := await self._next(items)) is not None:
                if isinstance(item, Reply):
                    await self._leash.hold_if_lost()
                yield item

    async def _next(self, items: AsyncGenerator[Delta | Reply, None]) -> Delta | Reply | None:
        unwanted = self._leash.live.unwanted

        async def interrupt(deadline: asyncio.Timeout) -> None:
            await unwanted.wait()
            deadline.reschedule(0)

        try:
            if not unwanted.is_set():
                async with asyncio.timeout(None) as deadline:
                    watching = asyncio.create_task(interrupt(deadline))
                    try:
                        return await anext(items, None)
                    finally:
                        watching.cancel()
        except ModelLoadError:
            self._leash.model_is_gone = True
            raise
        except TimeoutError:
            if not unwanted.is_set():
                raise
        raise ModelError("The client hung up.")
