"""A run's time limit, which counts working time only: not loading, queueing or waiting for a person.

The library's clock cannot pause, so our workflows pass it `timeout=None` and wrap their steps in `working`.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractContextManager, asynccontextmanager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any

from workflows import Context
from workflows.errors import WorkflowTimeoutError


class Clock:
    """Calls `on_expiry` once it has run for `seconds`. With None, it never does."""

    def __init__(self, seconds: float | None, on_expiry: Callable[[], object]) -> None:
        self.left = seconds
        self._loop = asyncio.get_running_loop()
        self._on_expiry = on_expiry
        self._pauses = 1
        self._timer: asyncio.TimerHandle | None = None
        self._has_expired = False

    @contextmanager
    def running(self) -> Iterator[None]:
        """It runs during this block, and `waiting` stops it, also in the tasks that are started here."""
        token = _current.set(self)
        self._resume()
        try:
            yield
        finally:
            self._pause()
            _current.reset(token)

    @contextmanager
    def paused(self) -> Iterator[None]:
        self._on_own_loop(self._pause)
        try:
            yield
        finally:
            self._on_own_loop(self._resume)

    def _on_own_loop(self, change: Callable[[], None]) -> None:
        """A step that calls the blocking `extract` waits for the model on another loop."""
        if self._loop is asyncio.get_running_loop():
            change()
        elif not self._loop.is_closed():
            self._loop.call_soon_threadsafe(change)

    def _pause(self) -> None:
        self._pauses += 1
        if self._timer is not None:
            self.left = self._timer.when() - self._loop.time()
            self._timer.cancel()
            self._timer = None

    def _resume(self) -> None:
        self._pauses -= 1
        if not self._pauses and self.left is not None and not self._has_expired:
            self._timer = self._loop.call_later(self.left, self._expire)

    def _expire(self) -> None:
        self._has_expired = True
        self._on_expiry()


_current: ContextVar[Clock | None] = ContextVar("clock", default=None)


@asynccontextmanager
async def working(ctx: Context[Any], limit: float | None) -> AsyncIterator[None]:
    """Charge this block to the run's `limit`, in seconds. The total so far is "seconds_worked" in its store."""
    if limit is None:
        yield
        return
    timeout = asyncio.timeout(None)
    clock = Clock(limit - await ctx.store.get("seconds_worked", default=0.0), lambda: timeout.reschedule(0))
    try:
        async with timeout:
            with clock.running():
                yield
    except TimeoutError:
        if not timeout.expired():
            raise
        raise WorkflowTimeoutError(f"The run used up its {limit:g} s of working time. Raise its timeout.") from None
    await ctx.store.set("seconds_worked", limit - (clock.left or 0.0))


def waiting() -> AbstractContextManager[None]:
    """Stop the clock of the enclosing run, if it has one."""
    clock = _current.get()
    return nullcontext() if clock is None else clock.paused()
