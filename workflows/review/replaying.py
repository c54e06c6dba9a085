"""Run a recorded run again on its recorded replies, actions and answers, with no model and no side effect."""

import asyncio
import copy
import sys
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from workflows import Workflow
from workflows.core import pointer
from workflows.core.errors import UsageError, one_line
from workflows.core.sync import run_sync
from workflows.core.trace import EventRecord
from workflows.documents.document import Document
from workflows.events import Event, WorkflowIdleEvent
from workflows.handler import WorkflowHandler
from workflows.llm.registry import wrapping_backends
from workflows.plugins import BasicRuntime
from workflows.review.diff import Difference, differences, has_ended
from workflows.review.rebuilding import rebuild
from workflows.review.recorded_backend import RecordedBackend
from workflows.runs.actions import recorded_actions
from workflows.runs.api import last_run, load_run
from workflows.runs.journal.writer import JournalReader
from workflows.runs.run_record import RunRecord
from workflows.runs.runtime import RecordingPolicy, RecordingRuntime
from workflows.runs.scope import chosen_store, setting
from workflows.runs.store import memory_store


@dataclass(frozen=True)
class Replay:
    """The result of a replay. `departures` lists its differences from `recorded`, and `run` is its own record."""

    recorded: RunRecord = field(repr=False)
    run: RunRecord = field(repr=False)
    departures: list[Difference]

    def __str__(self) -> str:
        if self.departures:
            return "\n".join([f"The replay departs from run {self.recorded.id}.", *map(str, self.departures)])
        steps, calls = len(self.run.steps), len(list(self.run.model_calls()))
        reach = "" if has_ended(self.recorded) else f", as far as it went ({self.recorded.status})"
        return f"The replay matches run {self.recorded.id}{reach}. Steps: {steps}; model calls: {calls}."


def replay(run: RunRecord | str, workflow: Any = None, **changes: Any) -> Replay:
    """Replay a run, or the run with this id, through today's code.

    Tenon's own extraction and policy workflows are rebuilt from the record, with `changes` (such as `schema=`) to
    their arguments. For any other, give the `workflow`, its class, or a function that makes it.
    """
    return run_sync(areplay(run, workflow, **changes))


async def areplay(run: RunRecord | str, workflow: Any = None, **changes: Any) -> Replay:
    """The same as `replay`, for async code."""
    recorded = run if isinstance(run, RunRecord) else await asyncio.to_thread(load_run, run)
    _check(recorded)
    backend = RecordedBackend(recorded)
    with (
        wrapping_backends(lambda _: backend),
        setting(recorded_actions, backend.answer),
        setting(chosen_store, memory_store()),
    ):
        clone, start = rebuild(recorded, workflow, changes)
        clone._runtime = RecordingRuntime(BasicRuntime(), RecordingPolicy(None))
        start |= _files_in_start(recorded, clone)
        handler = clone.run(start_event=_event(clone.start_event_class, start))
    try:
        await _send_recorded_events(handler, clone, recorded)
    finally:
        await handler.cancel_run()
    replayed = last_run(clone)
    return Replay(recorded, replayed, differences(recorded, replayed, backend))


def _files_in_start(run: RunRecord, workflow: Workflow) -> dict[str, Path | Document]:
    """The plain record of a start event has a path as a string, and a document without its boxes."""
    for count, entry in enumerate(run.journal[:2], 1):
        if "tick" in entry:
            event = JournalReader(workflow, run.journal[:count]).deserialize_value(entry["tick"]).event
            fields = vars(event) | event.to_dict()
            return {name: value for name, value in fields.items() if isinstance(value, Path | Document)}
    return {}


def _check(run: RunRecord) -> None:
    if not run.has_text:
        raise UsageError(f"Run {run.id} was recorded with timings only, so it holds no replies to replay.")
    if run.input is None:
        raise UsageError(f"Run {run.id} went on from a saved context whose beginning was not recorded.")
    if step := next((step for step in run.steps if any(call.direct for call in step.calls)), None):
        raise UsageError(
            f"The step {step.name} calls its LLM itself, so a replay would call it too. Use workflows.llm.generate."
        )


async def _send_recorded_events(handler: WorkflowHandler, workflow: Workflow, recorded: RunRecord) -> None:
    """Each time that the replay waits, send what was sent to the recorded run next."""
    answers = iter(recorded.received)
    async for event in handler.stream_events(expose_internal=True):
        if isinstance(event, WorkflowIdleEvent):
            if (answer := next(answers, None)) is None:
                return
            fields = _renamed(answer.data, _new_names(recorded, last_run(workflow)))
            await handler.send_event(_event(_class_of(answer, workflow), fields))
    with suppress(Exception):  # It is in the replay's record, to be compared.
        await handler


def _new_names(recorded: RunRecord, replayed: RunRecord) -> dict[str, str]:
    """An answer quotes its question's id, which is made afresh in each run."""
    names = {}
    for old, new in zip(recorded.streamed, replayed.streamed, strict=False):
        before = dict(pointer.leaves(old.data)) if old.name == new.name else {}
        for place, leaf in pointer.leaves(new.data):
            if isinstance(leaf, str) and isinstance(before.get(place), str):
                names[before[place]] = leaf
    return names


def _renamed(data: dict[str, Any], names: dict[str, str]) -> dict[str, Any]:
    return {key: names.get(value, value) if isinstance(value, str) else value for key, value in data.items()}


def _class_of(event: EventRecord, workflow: Workflow) -> type[Event]:
    homes = [sys.modules.get(event.module), sys.modules.get(type(workflow).__module__)]
    for kind in [*workflow.events, *(getattr(module, event.name, None) for module in homes)]:
        if isinstance(kind, type) and issubclass(kind, Event) and kind.__name__ == event.name:
            return kind
    raise UsageError(f"The recorded run was sent a {event.name}, which {type(workflow).__name__} does not know.")


def _event(kind: Any, fields: dict[str, Any]) -> Any:
    try:
        return kind(**copy.deepcopy(fields))
    except ValidationError as error:
        raise UsageError(f"The recorded fields no longer make a {kind.__name__}: {one_line(error)}") from None
