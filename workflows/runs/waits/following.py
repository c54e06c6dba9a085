"""Following a run until it ends, or until it can do nothing more without a person."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any

from pydantic import BaseModel

from workflows.events import Event, InputRequiredEvent, InternalDispatchEvent, WorkflowIdleEvent
from workflows.handler import WorkflowHandler
from workflows.runs.journal.serializer import TypedSerializer, UnrecordedError
from workflows.runs.runtime import recording_runtime_of
from workflows.runs.waits.questions import Question, new_questions
from workflows.runtime.types.plugin import as_snapshottable_adapter, as_v2_runtime_compatibility_shim


class Waiting(BaseModel):
    """A run that has been taken out of its process. `context` is what `Context.from_dict` goes on from."""

    context: dict[str, Any]
    questions: list[Question]
    record: dict[str, Any]
    """The run so far. A step that runs again takes its model calls from here, even if no run was to be stored."""


async def until_it_ends_or_waits(
    handler: WorkflowHandler,
    on_event: Callable[[Event], None] | None = None,
    asked: Sequence[tuple[Question, Event | None]] = (),
) -> Any:
    """The run's result, or Waiting. Cancelling this call cancels the run. A run that can wait must be recorded.

    `asked` has the questions of a resumed run, each with its answer if it has one.
    """
    answers = [answer for _, answer in asked if answer is not None]
    # A waiter with requirements must first run again to state them. The run is idle once it has.
    if answers and not any(one["has_requirements"] for one in _waiters(_context_of(handler))):
        await handler.send_event(answers.pop(0))
    streamed: list[InputRequiredEvent] = []
    try:
        async for event in handler.stream_events(expose_internal=True):
            if isinstance(event, InputRequiredEvent):
                streamed.append(event)
            if on_event is not None and not isinstance(event, InternalDispatchEvent):
                on_event(event)
            if not isinstance(event, WorkflowIdleEvent):
                continue
            if answers:
                await handler.send_event(answers.pop(0))
            elif waiting := _waiting(handler, streamed, asked):
                await _take_out(handler)
                return waiting
        return await handler
    finally:
        if not handler.is_done():
            await handler.cancel_run()
        elif shim := as_v2_runtime_compatibility_shim(handler._external_adapter):
            shim.abort()  # A run that failed may go on under its id, which the runtime holds until it is collected.


def _waiting(
    handler: WorkflowHandler, streamed: list[InputRequiredEvent], asked: Sequence[tuple[Question, Event | None]]
) -> Waiting | None:
    """None if the run waits for something else, such as a task of its own or a waiter's timeout."""
    replayable = as_snapshottable_adapter(handler._external_adapter)
    ticks = replayable.replay() if replayable else []
    questions = [question for question, answer in asked if answer is None]
    open_waiters = {question.waiter for question in questions} - {None}
    for question in new_questions(handler._workflow, ticks, streamed, [question for question, _ in asked]):
        if question.waiter not in open_waiters:
            questions.append(question)
    if not questions:
        return None
    context = _context_of(handler)
    unresolved = {one["waiter_id"] for one in _waiters(context) if one["resolved_event"] is None}
    questions = [question for question in questions if question.waiter is None or question.waiter in unresolved]
    if not questions:
        return None
    runtime = recording_runtime_of(handler._workflow)
    assert runtime is not None
    run = runtime.live[handler.run_id].run
    return Waiting(context=context, questions=questions, record=run.model_dump(mode="json") | {"journal": run.journal})


def _context_of(handler: WorkflowHandler) -> dict[str, Any]:
    try:
        return handler.ctx.to_dict(serializer=TypedSerializer())
    except ValueError as error:
        if isinstance(error.__context__, UnrecordedError):  # The library wraps it.
            raise error.__context__ from None
        raise


def _waiters(context: dict[str, Any]) -> list[dict[str, Any]]:
    return [waiter for worker in context["workers"].values() for waiter in worker["collected_waiters"]]


async def _take_out(handler: WorkflowHandler) -> None:
    """Unlike `cancel_run`, this leaves the run recorded as paused, and its id free to go on under."""
    shim = as_v2_runtime_compatibility_shim(handler._external_adapter)
    if shim is not None:
        shim.abort()
        await asyncio.wait([handler._result_task])
