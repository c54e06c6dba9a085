"""Running a workflow on one input. The command, batches, the server, evaluation, learning and Ray all do it here."""

import asyncio
from collections.abc import Callable
from typing import Any

from workflows.batch.item import Item
from workflows.batch.row import BatchRow
from workflows.core.errors import InputError, TenonError, UsageError, one_line
from workflows.documents.document import Document
from workflows.events import Event
from workflows.extract.api import outcome_of, start_fields
from workflows.extract.generation import unwatched
from workflows.extract.input_document import read_input
from workflows.extract.result import ExtractionError
from workflows.extract.workflow import StructuredOutputWorkflow
from workflows.runs.review_entries import Subject, queue_unreadable, subject
from workflows.runs.runtime import recording_runtime_of
from workflows.runs.scope import setting


async def run_item(
    workflow: StructuredOutputWorkflow,
    item: Item,
    *,
    run_id: str | None = None,
    on_event: Callable[[Event], None] | None = None,
) -> BatchRow[Any]:
    """The item's row, with its result or its error. Only a UsageError is raised, since no other input could succeed.

    A caller that names the `run_id` finds the review item by that run. Otherwise a row that is run again renews its
    open item. `on_event` is given the run's stream. Cancelling this call cancels the run.
    """
    row: BatchRow[Any] = BatchRow(value=None, id=item.id, file=item.file and str(item.file))
    if item.error is not None:
        return row.model_copy(update={"error": item.error, "needs_review": True})
    try:
        document = await _document_of(item, workflow)
        row.text = document.text
        about = Subject(None if run_id else str(item.id), item.file)
        with setting(subject, about), setting(unwatched, None if on_event else workflow):
            handler = workflow.run(run_id=run_id, **start_fields(document, is_file=item.file is not None))
        row.run_id = handler.run_id
        result = await outcome_of(handler, on_event)
    except UsageError:
        raise
    except Exception as error:
        return _failed(row, error)
    row = row.model_copy(update=dict(result))
    row._plain = result._plain
    return row


async def _document_of(item: Item, workflow: StructuredOutputWorkflow) -> Document:
    """A file that cannot be read never becomes a run, so it is queued for review here."""
    if item.file is None:
        return item.document or Document(item.text)
    try:
        return await asyncio.to_thread(read_input, item.file, item.encoding)
    except InputError as error:
        runtime = recording_runtime_of(workflow)
        if runtime is not None and runtime.policy.store is not None and runtime.policy.text:
            model = workflow.llm if isinstance(workflow.llm, str) else None
            options = workflow.options()
            await asyncio.to_thread(queue_unreadable, runtime.policy.store, item.file, error, options, model=model)
        raise


def _failed(row: BatchRow[Any], error: Exception) -> BatchRow[Any]:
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
