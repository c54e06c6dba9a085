"""Running validation from async code, so that it neither blocks the event loop nor outlives its task."""

import asyncio
import math
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

T = TypeVar("T")

_INLINE_SECONDS = 0.02
_INLINE_CHARACTERS = 10_000
_THREADS = 4


class DeadlinePassed(BaseException):
    """Like a cancellation, it must pass through code that catches every Exception."""


@dataclass
class _Deadline:
    at: float = math.inf


class _Current(threading.local):
    deadline = _Deadline()


_current = _Current()


def check_deadline() -> float:
    """The seconds that are left. Every loop whose length a schema or a reply decides calls this."""
    if (left := _current.deadline.at - time.monotonic()) <= 0:
        raise DeadlinePassed
    return left


async def run_cancellable(work: Callable[[], T], size: int = 0) -> T:
    """Call `work`, which must be safe to begin again. `size` is the number of characters that it has to read.

    Most work takes less time than a switch of threads, so it is first tried here for a moment. Slower work runs in a
    thread, and stops at its next `check_deadline` when the task is cancelled.
    """
    if size <= _INLINE_CHARACTERS:
        with suppress(DeadlinePassed):
            return _run(work, _Deadline(time.monotonic() + _INLINE_SECONDS))
    deadline, context = _Deadline(), copy_context()
    try:
        return await asyncio.wrap_future(_pool(os.getpid()).submit(context.run, lambda: _run(work, deadline)))
    finally:
        deadline.at = -math.inf


def _run(work: Callable[[], T], deadline: _Deadline) -> T:
    outer, _current.deadline = _current.deadline, deadline
    try:
        return work()
    finally:
        _current.deadline = outer


@cache
def _pool(pid: int) -> ThreadPoolExecutor:
    """Not the loop's own pool, which the store needs. A fork inherits a pool but not its threads."""
    return ThreadPoolExecutor(_THREADS, thread_name_prefix="tenon-validation")
