"""extract and aextract: one text, one call."""

import asyncio
from collections.abc import Callable
from typing import Any, TypeVar, Unpack, overload

from workflows.core.sync import cancel_all, run_sync
from workflows.events import Event
from workflows.extract.generation import unwatched
from workflows.extract.input_document import TextOrDocument, document_in, warn_if_file_name
from workflows.extract.options import DEFAULT_SCHEMA, ExtractionOptions
from workflows.extract.result import Extraction
from workflows.extract.workflow import StructuredOutputWorkflow
from workflows.handler import WorkflowHandler
from workflows.runs.scope import setting
from workflows.schemas import ExtractedLocations

T = TypeVar("T")


@overload
def extract(text: TextOrDocument, **options: Unpack[ExtractionOptions]) -> Extraction[ExtractedLocations]: ...
@overload
def extract(text: TextOrDocument, schema: type[T], **options: Unpack[ExtractionOptions]) -> Extraction[T]: ...
@overload
def extract(text: TextOrDocument, schema: Any, **options: Unpack[ExtractionOptions]) -> Extraction[Any]: ...
def extract(
    text: TextOrDocument, schema: Any = DEFAULT_SCHEMA, **options: Unpack[ExtractionOptions]
) -> Extraction[Any]:
    """Extract a valid value of `schema` from `text`, or raise ExtractionError.

    `text` is a string, the Path of a file, a Document from `read_document`, or a LlamaIndex Document or node.
    `schema` is a Pydantic model or another type, a JSON Schema, a field list, or None for any JSON. Without
    one, it is a learnt model's own, or else ExtractedLocations.
    """
    warn_if_file_name(text)
    return run_sync(_extract(text, schema, options))


@overload
async def aextract(text: TextOrDocument, **options: Unpack[ExtractionOptions]) -> Extraction[ExtractedLocations]: ...
@overload
async def aextract(text: TextOrDocument, schema: type[T], **options: Unpack[ExtractionOptions]) -> Extraction[T]: ...
@overload
async def aextract(text: TextOrDocument, schema: Any, **options: Unpack[ExtractionOptions]) -> Extraction[Any]: ...
async def aextract(
    text: TextOrDocument, schema: Any = DEFAULT_SCHEMA, **options: Unpack[ExtractionOptions]
) -> Extraction[Any]:
    """Do what `extract` does, in async code. Cancelling it stops the generation."""
    warn_if_file_name(text)
    return await _extract(text, schema, options)


async def _extract(given: TextOrDocument, schema: Any, options: ExtractionOptions) -> Extraction[Any]:
    workflow = StructuredOutputWorkflow(schema, **options)
    document = await document_in({"text": given})  # Read first, so that the run's record holds the text itself.
    start: dict[str, Any] = {"text": document.text}
    if not isinstance(given, str):
        start["document"] = document
    with setting(unwatched, workflow):
        handler = workflow.run(**start)
    result: Extraction[Any] = await outcome_of(handler)
    return result


async def outcome_of(handler: WorkflowHandler, on_event: Callable[[Event], None] | None = None) -> Any:
    """A run's result, after `on_event` has been given its stream. Cancelling the wait cancels the run."""
    outcome = asyncio.ensure_future(handler)
    try:
        if on_event is not None:
            async for event in handler.stream_events():
                on_event(event)
        return await asyncio.shield(outcome)
    except asyncio.CancelledError:
        await handler.cancel_run()
        await cancel_all([outcome])  # Unread, its exception would be printed.
        raise
