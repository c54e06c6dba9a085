"""The bridge from blocking callers to async code. It works in scripts, threads and a running notebook loop."""

import asyncio
import inspect
import os
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Coroutine, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")
CONCURRENCY = 32

_lock = threading.Lock()
_loops: dict[int, asyncio.AbstractEventLoop] = {}  # By process: a fork inherits the loop but not its thread.


def _bridge() -> asyncio.AbstractEventLoop:
    with _lock:
        if os.getpid() not in _loops:
            loop = _loops[os.getpid()] = asyncio.new_event_loop()
            threading.Thread(target=loop.run_forever, name="tenon-bridge", daemon=True).start()
        return _loops[os.getpid()]


def run_sync(work: Coroutine[Any, Any, T]) -> T:
    """Run `work` to its end on the shared background loop. An interrupt cancels it."""
    if threading.current_thread().name == "tenon-bridge":
        # A blocking call made from that loop would wait for itself.
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(copy_context().run, lambda: asyncio.run(work)).result()
    future = asyncio.run_coroutine_threadsafe(work, _bridge())
    try:
        return future.result()
    finally:
        future.cancel()


def iterate_sync(items: AsyncIterator[T]) -> Iterator[T]:
    """Iterate over `items` from blocking code. Leaving early closes them."""

    async def advance() -> list[T]:
        async for item in items:
            return [item]
        return []

    async def close() -> None:
        if inspect.isasyncgen(items) and not items.ag_running:
            await items.aclose()

    try:
        while step := run_sync(advance()):
            yield step[0]
    finally:
        # Not awaited: this also runs when the interpreter shuts down, after the loop's thread has stopped.
        asyncio.run_coroutine_threadsafe(close(), _bridge())


async def map_concurrently(work: Callable[[T], Awaitable[R]], inputs: Sequence[T], size: int = CONCURRENCY) -> list[R]:
    """The result for each input, in input order, with at most `size` under way. An exception cancels the rest."""
    results: dict[int, R] = {}
    due = enumerate(inputs)

    async def work_through() -> None:
        for position, one in due:
            results[position] = await work(one)

    workers = [asyncio.ensure_future(work_through()) for _ in inputs[:size]]
    try:
        await asyncio.gather(*workers)
    finally:
        await cancel_all(workers)
    return [results[position] for position in range(len(inputs))]


async def cancel_all(tasks: Collection[asyncio.Future[Any]]) -> None:
    """Returns once they have ended."""
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


def in_daemon_thread(function: Callable[[], T], name: str) -> Future[T]:
    """Start a call that holds up no pool and no exit. Its future cannot be cancelled."""
    future: Future[T] = Future()
    future.set_running_or_notify_cancel()

    def work() -> None:
        try:
            future.set_result(function())
        except StopIteration:  # An asyncio future cannot hold one.
            future.set_exception(RuntimeError("StopIteration"))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=work, name=name, daemon=True).start()
    return future


async def call(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call a user's function, sync or async, without blocking the loop."""
    if inspect.iscoroutinefunction(function):
        return await function(*args, **kwargs)
    result = await asyncio.to_thread(function, *args, **kwargs)
    return await result if inspect.isawaitable(result) else result
