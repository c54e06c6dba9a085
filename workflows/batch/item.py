"""One input of a batch, and running it to a plain record that holds either its result or its error."""

import asyncio
import hashlib
import json
import os
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from workflows.core.errors import InputError, TenonError, UsageError, one_line
from workflows.core.records import ExtractionRecord
from workflows.documents.document import Document
from workflows.documents.reading import unread_notice
from workflows.events import StartEvent
from workflows.extract.api import outcome_of
from workflows.extract.input_document import LlamaIndexNode, current_document, document_of, read_input, with_pages
from workflows.extract.result import ExtractionError
from workflows.extract.workflow import StructuredOutputWorkflow
from workflows.runs.inline import InlineRun, can_run_inline
from workflows.runs.scope import setting, subject

Record = dict[str, Any]
"""An ExtractionRecord as JSON data, with "id", "error", any "file", and any "rejected" attempts."""
OnUnreadable = Callable[[Path, str], None]
"""Told, off the event loop, of a file that could not be read whole, and why."""


@dataclass(frozen=True)
class Item:
    """A text, a `file` to read it from, or the `error` that says why there is neither."""

    id: Any
    text: str = ""
    file: Path | None = None
    encoding: str | None = None
    error: str | None = None
    cells: dict[str, Any] = field(default_factory=dict)
    """The input's own columns, for a table going out."""
    document: Document | None = None
    """The pages of `text`, where the caller has read the file."""

    @classmethod
    def of_cell(cls, id: Any, cell: Any) -> "Item":
        if isinstance(cell, str) and cell.strip():
            return cls(id, cell)
        if isinstance(cell, str | None) or str(cell) in ("nan", "<NA>", "NaT"):
            return cls(id, error="The text is empty.")
        if isinstance(cell, int | float):
            return cls(id, str(cell))
        if isinstance(cell, os.PathLike):
            return cls(id, file=Path(cell).expanduser())
        if isinstance(cell, Document | LlamaIndexNode):
            document = document_of(cell)
            return replace(cls.of_cell(id, document.text), document=document)
        return cls(id, error=f"Expected a text, not a {type(cell).__name__}.")

    @property
    def identity(self) -> Record:
        return {"id": self.id} | ({} if self.file is None else {"file": str(self.file)})

    def digest(self) -> int:
        """Tells a checkpoint whether this is still the same input."""
        hasher = hashlib.sha256(json.dumps([self.id, self.text, self.encoding], default=str).encode())
        if self.file is not None:
            try:
                with self.file.open("rb") as file:
                    hashlib.file_digest(file, lambda: hasher)
            except OSError:
                pass  # Reading it gives the row its error.
        return int.from_bytes(hasher.digest()[:8])


async def run_item(
    workflow: StructuredOutputWorkflow, item: Item, on_unreadable: OnUnreadable | None = None
) -> tuple[Record, bool]:
    """The item's record, and whether it is final: a failure of the model or the machine may pass on another try."""
    if item.error is not None:
        return _failed(item, item.error, ExtractionRecord()), True
    document, run_id = item.document or Document(item.text), None
    try:
        if item.file is not None:
            document = await asyncio.to_thread(_read, item.file, item.encoding, on_unreadable or (lambda *_: None))
        with setting(subject, str(item.id)), setting(current_document, document):
            run_id, outcome = _start(workflow, document.text)
        result = await outcome
    except UsageError:
        raise
    except ExtractionError as error:
        spent = ExtractionRecord(
            text=document.text, attempts=len(error.attempts), usage=error.usage, model=error.model, run_id=error.run_id
        )
        spent.escalated_from = error.escalated_from
        rejected = [attempt.model_dump(mode="json", exclude={"data"}) for attempt in error.attempts]
        return _failed(item, str(error), spent) | {"rejected": rejected}, True
    except Exception as error:
        # A file that gave no text may do so once OCR is installed, and costs little to try.
        final = isinstance(error, InputError) and bool(document.text)
        return _failed(item, _message(error), ExtractionRecord(text=document.text, run_id=run_id)), final
    return {**item.identity, **with_pages(result, document).model_dump(mode="json"), "error": None}, True


def _start(workflow: StructuredOutputWorkflow, text: str) -> tuple[str, Awaitable[Any]]:
    """A run's id and its result."""
    given: dict[str, Any] = {"text": text}
    if (steps := workflow._own_steps()) and can_run_inline(workflow):
        run = InlineRun(workflow, steps, StartEvent(**given))
        return run.run_id, run.result
    handler = workflow.run(**given)
    return handler.run_id, outcome_of(handler)


def _read(file: Path, encoding: str | None, on_unreadable: OnUnreadable) -> Document:
    try:
        document = read_input(file, encoding)
    except InputError as error:
        on_unreadable(file, str(error))
        raise
    if notice := unread_notice(document):
        on_unreadable(file, f"{file}: {notice}")
    return document


def _message(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "Out of memory. Close other programs, or choose a smaller model."
    return str(error) if isinstance(error, TenonError) else f"{type(error).__name__}: {one_line(error)}"


def _failed(item: Item, message: str, spent: ExtractionRecord) -> Record:
    return {**item.identity, **spent.model_dump(mode="json"), "needs_review": True, "error": message}
