"""Work that goes on only while somebody waits for it."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

from workflows.core.sync import cancel_all
from workflows.runs import recent
from workflows.serve.http.errors import ApiError
from workflows.serve.metrics import Metrics
from workflows.serve.tasks.task import HUNG_UP

T = TypeVar("T")


async def unless_stopped(work: Awaitable[T], stop: Awaitable[object], why: str) -> T:
    """Await `work`. It is cancelled when this call is, and when `stop` ends first, which raises ApiError."""
    working = asyncio.ensure_future(work)
    stopping = asyncio.ensure_future(stop)
    try:
        await asyncio.wait([working, stopping], return_when=asyncio.FIRST_COMPLETED)
    finally:
        await cancel_all([working, stopping])
    if working.cancelled():
        raise ApiError(HUNG_UP, why)
    return working.result()


async def follow(outcome: Awaitable[T], run_id: str, metrics: Metrics, until: asyncio.Event) -> T:
    """Await a LlamaIndex run's `outcome`, unless `until` is set first, and count its figures."""
    try:
        return await unless_stopped(outcome, until.wait(), "The run was stopped, because nobody was waiting for it.")
    finally:
        if run := recent.get(run_id):
            metrics.observe_run(run)
