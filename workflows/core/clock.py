"""A run's time limit, which counts working time only: not loading, queueing or waiting for a person.

The library's clock cannot pause, so our workflows pass it `timeout=None` and wrap their steps in `working`.
"""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from typing import Any

from workflows import Context
from workflows.errors import WorkflowTimeoutError


class _Clock:
    def __init__(self, left: float, timeout: asyncio.Timeout) -> None:
        self.left, self.timeout = left, timeout
        self.pauses = 1
        self.closed = False

    def pause(self) -> None:
        self.pauses += 1
        deadline = self.timeout.when()
        if deadline is not None and not (self.closed or self.timeout.expired()):
            self.left = deadline - asyncio.get_running_loop().time()
            self.timeout.reschedule(None)

    def resume(self) -> None:
        self.pauses -= 1
        if not (self.pauses or self.closed or self.timeout.expired()):
            self.timeout.reschedule(asyncio.get_running_loop().time() + self.left)


_current: ContextVar[tuple[asyncio.AbstractEventLoop, _Clock] | None] = ContextVar("clock", default=None)


@asynccontextmanager
async def working(ctx: Context[Any], limit: float | None) -> AsyncIterator[None]:
    """Charge this block to the run's `limit`, in seconds. The total so far is "seconds_worked" in its store."""
    if limit is None:
        yield
        return
    clock = _Clock(limit - await ctx.store.get("seconds_worked", default=0.0), asyncio.timeout(None))
    token = _current.set((asyncio.get_running_loop(), clock))
    try:
        async with clock.timeout:
            clock.resume()
            try:
                yield
            finally:
                clock.pause()
                clock.closed = True
    except TimeoutError:
        if not clock.timeout.expired():
            raise
        raise WorkflowTimeoutError(f"The run used up its {limit:g} s of working time. Raise its timeout.") from None
    finally:
        _current.reset(token)
    await ctx.store.set("seconds_worked", limit - clock.left)


@contextmanager
def waiting() -> Iterator[None]:
    """Stop the clock of the enclosing `working` block, if there is one."""
    current = _current.get()
    if current is None or current[0] is not asyncio.get_running_loop():
        yield
        return
    current[1].pause()
    try:
        yield
    finally:
        current[1].resume()
