"""Running a chain of steps one after another, without the library's control loop, which costs milliseconds a run.

Such a run has no handler, so it cannot be streamed, sent events or saved. It is recorded like any other.
"""

import asyncio
import secrets
import string
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from llama_index_instrumentation import get_dispatcher
from llama_index_instrumentation.dispatcher import active_instrument_tags, instrument_tags
from llama_index_instrumentation.event_handlers import NullEventHandler
from llama_index_instrumentation.span_handlers import NullSpanHandler

from workflows import Workflow
from workflows.events import Event, StartEvent, StopEvent, WorkflowFailedEvent
from workflows.plugins import BasicRuntime
from workflows.runs.calls import DirectCalls
from workflows.runs.runtime import RecordingRuntime, without_recording
from workflows.runtime.types.results import StepWorkerOutput, StepWorkerResult

Step = Callable[..., Awaitable[Event]]
"""It is called with a context and an event."""

_ALPHABET = string.ascii_letters + string.digits
_DISPATCHERS = [
    get_dispatcher(name) for name in ("root", "workflows.workflow", "workflows.runtime.types.step_function")
]


def can_run_inline(workflow: Workflow) -> bool:
    """False if the library's runtime has more to do: a runtime of the user's, a limit on runs, or spans to send."""
    handlers = [one for dispatcher in _DISPATCHERS for one in (*dispatcher.span_handlers, *dispatcher.event_handlers)]
    return (
        type(without_recording(workflow.runtime)) is BasicRuntime
        and workflow._num_concurrent_runs is None
        and all(type(one) in (NullSpanHandler, NullEventHandler, DirectCalls) for one in handlers)
    )


class InlineContext:
    """As much of a Context as a chain of steps uses. It is its own store."""

    def __init__(self) -> None:
        self._values: dict[str, Any] = {}

    @property
    def store(self) -> "InlineContext":
        return self

    async def get(self, name: str, default: Any) -> Any:
        return self._values.get(name, default)

    async def set(self, name: str, value: Any) -> None:
        self._values[name] = value


class InlineRun:
    """`await run.result` gives the StopEvent's result. Cancelling the wait cancels the run."""

    def __init__(self, workflow: Workflow, steps: Mapping[type[Event], Step], start: StartEvent) -> None:
        """`steps` has the step that takes each class of event."""
        self.run_id = _new_id()
        self._workflow, self._steps, self._context = workflow, steps, InlineContext()
        with instrument_tags(active_instrument_tags.get() | {"llamaindex.run_id": self.run_id}):
            runtime = workflow.runtime
            work = self._recorded(runtime, start) if isinstance(runtime, RecordingRuntime) else self._plain(start)
            self.result = asyncio.create_task(work)

    async def _plain(self, event: Event) -> Any:
        while not isinstance(event, StopEvent):
            event = await self._steps[type(event)](self._context, event)
        return event.result

    async def _recorded(self, runtime: RecordingRuntime, event: Event) -> Any:
        recorder = await runtime.begin(self.run_id, self._workflow)
        recorder.note_received(event)

        async def take(step: Step) -> list[StepWorkerOutput]:
            nonlocal event
            event = await step(self._context, event)
            return [StepWorkerResult(result=event)]

        while not isinstance(event, StopEvent):
            step = self._steps[type(event)]
            try:
                await recorder.watch_step(step.__name__, event, take(step))
            except Exception as error:
                await recorder.note_published(WorkflowFailedEvent(step_name=step.__name__, exception=error))
                raise
        await recorder.note_published(event)
        return event.result


def _new_id() -> str:
    """Ten letters and digits, as the library's are. It asks the system for each one apart."""
    return "".join(_ALPHABET[byte % len(_ALPHABET)] for byte in secrets.token_bytes(10))
