"""Running a workflow on one input. The command, batches, the server, evaluation, learning and Ray all do it here."""

import asyncio
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from pydantic import BaseModel

from workflows.batch.item import Item
from workflows.batch.own.running import OwnRun
from workflows.batch.own.workflow import OwnWorkflow, own_workflow
from workflows.batch.row import BatchRow
from workflows.core.errors import FieldError, InputError, TenonError, UsageError, one_line
from workflows.documents.document import Document
from workflows.events import Event
from workflows.extract.api import outcome_of
from workflows.extract.generation import unwatched
from workflows.extract.input_document import checked_text, read_input
from workflows.extract.options import DEFAULT_SCHEMA
from workflows.extract.result import Extraction, ExtractionError, plain_value
from workflows.extract.workflow import StructuredOutputWorkflow, shape_of_workflow
from workflows.llm.backend import ModelInfo
from workflows.llm.registry import backend_for
from workflows.runs.journal.classes import name_of
from workflows.runs.review_entries import Subject, queue_unreadable, subject
from workflows.runs.runtime import recording_runtime_of
from workflows.runs.scope import setting
from workflows.runs.waits.following import Waiting
from workflows.runs.waits.saved import SavedRun
from workflows.shape.kinds import shape_of
from workflows.shape.shape import Shape

RowWorkflow: TypeAlias = StructuredOutputWorkflow | OwnWorkflow
OnEvent: TypeAlias = Callable[[Event], None] | None


def row_workflow(given: Any, schema: Any, options: Mapping[str, Any]) -> RowWorkflow:
    """What a caller's `workflow=` names, or else extraction with the schema and the options."""
    return StructuredOutputWorkflow(schema, **options) if given is None else own_workflow(given, options)


def fixed_shape(workflow: RowWorkflow, schema: Any) -> Shape[Any] | None:
    """That of every row's value. None for a user's workflow that comes with no schema: each row then has its own."""
    if not isinstance(workflow, OwnWorkflow):
        return shape_of_workflow(workflow)
    if schema is None or schema is DEFAULT_SCHEMA:
        return None
    return shape_of(schema)


async def model_of(workflow: RowWorkflow) -> ModelInfo | None:
    """Load extraction's model. Which ones a user's workflow needs is not known."""
    return None if isinstance(workflow, OwnWorkflow) else await backend_for(workflow.llm).info()


async def run_item(
    workflow: RowWorkflow, item: Item, *, run_id: str | None = None, on_event: OnEvent = None
) -> BatchRow:
    """The item's row, with its value as JSON data or with its error.

    Only a UsageError is raised, since no other input could succeed. A caller that names the `run_id` finds the review
    item, or the waiting run, by that id. Otherwise they are found by the item, when it is run again. `on_event` is
    given the run's stream. Cancelling this call cancels the run.
    """
    row: BatchRow = BatchRow(value=None, id=item.id, file=str(item.file) if item.file else None)
    if item.error is not None:
        return row.model_copy(update={"error": item.error, "needs_review": True})
    try:
        document = item.document
        if document is None and item.file is not None:
            document = await _read(item, workflow)
        row.text = item.text if document is None else document.text
        start = {"text": row.text} if document is None else {"text": row.text, "document": document}
        with setting(subject, Subject(None if run_id else str(item.id), item.file)):
            if isinstance(workflow, OwnWorkflow):
                return await _run_own(workflow, row, start, run_id, on_event)
            with setting(unwatched, None if on_event else workflow):
                handler = workflow.run(run_id=run_id, **start)
        row.run_id = handler.run_id
        return _filled(row, await outcome_of(handler, on_event))
    except UsageError:
        raise
    except Exception as error:
        return _failed(row, error)


async def _run_own(
    workflow: OwnWorkflow, row: BatchRow, start: dict[str, Any], run_id: str | None, on_event: OnEvent
) -> BatchRow:
    checked_text(row.text)
    run = OwnRun(workflow, start, run_id, None if run_id else str(row.id), on_event)
    try:
        with setting(unwatched, None if on_event else workflow.original):
            outcome = await run.outcome()
    finally:
        row.run_id = run.id
    return _own_row(row, outcome)


async def resume_run(workflow: OwnWorkflow, saved: SavedRun) -> BatchRow:
    """The row of a server's waiting run, once it has taken the answers that there are."""
    row: BatchRow = BatchRow(value=None, text=saved.input.text, run_id=saved.id)
    try:
        return _own_row(row, await OwnRun(workflow, {"text": row.text}, saved.id, None).resume(saved))
    except Exception as error:
        return _failed(row, error)


def _own_row(row: BatchRow, outcome: Extraction[Any] | Waiting) -> BatchRow:
    """No one schema is known for a user's workflow, so each row says what its own value is."""
    if isinstance(outcome, Waiting):
        row.waiting = [question.item for question in outcome.questions]
        row.needs_review = True
        row.review_reasons = [FieldError("", f"waits for an answer: {one.words}") for one in outcome.questions]
        return row
    row.value_schema = outcome._schema
    if isinstance(outcome.value, BaseModel):
        row.value_class = name_of(type(outcome.value))
    return _filled(row, outcome)


async def _read(item: Item, workflow: RowWorkflow) -> Document:
    """A file that cannot be read never becomes a run, so it is queued for review here."""
    assert item.file is not None
    try:
        return await asyncio.to_thread(read_input, item.file, item.encoding)
    except InputError as error:
        runtime = recording_runtime_of(workflow.workflow if isinstance(workflow, OwnWorkflow) else workflow)
        if runtime is not None and (store := runtime.policy.review_store) is not None:
            model = workflow.llm if isinstance(workflow.llm, str) else None
            options = {} if isinstance(workflow, OwnWorkflow) else workflow.options()
            await asyncio.to_thread(queue_unreadable, store, item.file, error, options, model=model)
        raise


def _filled(row: BatchRow, result: Extraction[Any]) -> BatchRow:
    return row.model_copy(update=dict(result) | {"value": plain_value(result)})


def _failed(row: BatchRow, error: Exception) -> BatchRow:
    row.exception = error
    row.error = _message(error)
    row.needs_review = True
    if isinstance(error, ExtractionError):
        row.rejected = error.attempts
        row.attempts = len(error.attempts)
        row.usage = error.usage
        row.model = error.model
        row.escalated_from = error.escalated_from
    return row


def _message(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "Out of memory. Close other programs, or choose a smaller model."
    if isinstance(error, TenonError):
        return str(error)
    return f"{type(error).__name__}: {one_line(error)}"
