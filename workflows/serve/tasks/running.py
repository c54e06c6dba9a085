"""One LlamaIndex run, from its start to its result, with its events passed on and its figures counted."""

import asyncio
from collections.abc import Callable
from typing import Any

from workflows.errors import WorkflowCancelledByUser
from workflows.events import Event
from workflows.handler import WorkflowHandler
from workflows.runs import recent
from workflows.serve.http.errors import ApiError
from workflows.serve.metrics import Metrics
from workflows.serve.tasks.task import HUNG_UP


async def follow(
    handler: WorkflowHandler, metrics: Metrics, until: asyncio.Event, on_event: Callable[[Event], None] | None = None
) -> Any:
    """The run's result. It is cancelled when `until` is set, and when this call is."""

    async def stop() -> None:
        await until.wait()
        await asyncio.shield(handler.cancel_run())

    async def forward() -> None:
        async for event in handler.stream_events():
            if on_event is not None:
                on_event(event)

    stopping, passing = asyncio.create_task(stop()), asyncio.create_task(forward())
    outcome = asyncio.ensure_future(handler)
    outcome.add_done_callback(lambda done: done.cancelled() or done.exception())
    try:
        result = await asyncio.shield(outcome)
        await passing
        return result
    except WorkflowCancelledByUser:
        raise ApiError(HUNG_UP, "The run was stopped, because nobody was waiting for it.") from None
    finally:
        stopping.cancel()
        passing.cancel()
        if not handler.is_done():
            await handler.cancel_run()
        if run := recent.find(lambda run: run.id == handler.run_id):
            metrics.observe_run(run)
