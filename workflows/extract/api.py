"""extract and aextract: one text, one call."""

import asyncio
import os
from collections.abc import Sequence
from datetime import date
from typing import Any, TypedDict, TypeVar, Unpack, overload

from workflows.core.sync import run_sync
from workflows.extract.options import DEFAULT_SCHEMA, Validator
from workflows.extract.prompting.examples import ExamplesLike
from workflows.extract.result import Extraction
from workflows.extract.workflow import StructuredOutputWorkflow
from workflows.llm.registry import LLMLike
from workflows.schemas import ExtractedLocations

T = TypeVar("T")


class Options(TypedDict, total=False):
    llm: LLMLike
    instructions: str | None
    examples: ExamplesLike
    validators: Validator | Sequence[Validator] | None
    max_attempts: int | None
    min_confidence: float | None
    prompts: str | os.PathLike[str] | None
    on: date | str | None
    timeout: float | None


@overload
def extract(text: str, **options: Unpack[Options]) -> Extraction[ExtractedLocations]: ...
@overload
def extract(text: str, schema: type[T], **options: Unpack[Options]) -> Extraction[T]: ...
@overload
def extract(text: str, schema: Any, **options: Unpack[Options]) -> Extraction[Any]: ...
def extract(text: str, schema: Any = DEFAULT_SCHEMA, **options: Unpack[Options]) -> Extraction[Any]:
    """A valid value of `schema` from `text`, or an ExtractionError. It works in scripts, threads and notebooks.

    `schema` is a Pydantic model or another type, a JSON Schema, a field list, or None for any JSON. Without
    one, it is a learnt adapter's own, or else ExtractedLocations.

    Options:
        llm: a name in models.yaml, a hub id, a folder, or a LlamaIndex LLM.
        instructions: more words for the prompt.
        examples: a JSONL file, or a list of {"text", "expected"}.
        validators: functions of (value, text) that raise ValueError or FieldError.
        max_attempts: 5 unless given.
        min_confidence: a field under this sets `needs_review`.
        prompts: a folder whose files replace the built-in prompts.
        on: the date that relative dates are resolved against.
        timeout: seconds of working time.
    """
    return run_sync(aextract(text, schema, **options))


@overload
async def aextract(text: str, **options: Unpack[Options]) -> Extraction[ExtractedLocations]: ...
@overload
async def aextract(text: str, schema: type[T], **options: Unpack[Options]) -> Extraction[T]: ...
@overload
async def aextract(text: str, schema: Any, **options: Unpack[Options]) -> Extraction[Any]: ...
async def aextract(text: str, schema: Any = DEFAULT_SCHEMA, **options: Unpack[Options]) -> Extraction[Any]:
    """`extract`, for async code. Cancelling it stops the generation."""
    handler = StructuredOutputWorkflow(schema, **options).run(text=text)
    try:
        result: Extraction[Any] = await asyncio.shield(handler)
    except asyncio.CancelledError:
        await handler.cancel_run()
        raise
    return result
