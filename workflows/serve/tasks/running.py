"""One LlamaIndex run that goes on only while somebody waits for it, with its figures counted."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

from workflows.runs import recent
from workflows.serve.http.errors import ApiError
from workflows.serve.metrics import Metrics
from workflows.serve.tasks.task import HUNG_UP

T = TypeVar("T")


async def follow(outcome: Awaitable[T], run_id: str, metrics: Metrics, until: asyncio.Event) -> T:
    """Await the run's `outcome`. That is cancelled when `until` is set, and when this call is."""
    running = asyncio.ensure_future(outcome)
    stopping = asyncio.create_task(until.wait())
    try:
        await asyncio.wait([running, stopping], return_when=asyncio.FIRST_COMPLETED)
    finally:
        stopping.cancel()
        running.cancel()
        await asyncio.wait([running])
        if run := recent.find(lambda run: run.id == run_id):
            metrics.observe_run(run)
    if running.cancelled():
        raise ApiError(HUNG_UP, "The run was stopped, because nobody was waiting for it.")
    return running.result()
