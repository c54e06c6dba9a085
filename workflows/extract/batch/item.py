"""One input of a batch, and running it to a plain record that holds either its result or its error."""

import asyncio
import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from workflows.core.errors import FieldError, InputError, TenonError, UsageError, one_line
from workflows.core.records import ExtractionRecord
from workflows.documents.document import Document
from workflows.documents.reading import read_document, unread_notice
from workflows.extract.result import ExtractionError
from workflows.extract.workflow import StructuredOutputWorkflow
from workflows.handler import WorkflowHandler
from workflows.runs.scope import setting, subject

Record = dict[str, Any]
"""An ExtractionRecord as JSON data, with "id" and "error", and the "rejected" attempts of a row that ran out."""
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

    @classmethod
    def of_cell(cls, id: Any, cell: Any) -> "Item":
        if isinstance(cell, str) and cell.strip():
            return cls(id, cell)
        if isinstance(cell, str | None) or str(cell) in ("nan", "<NA>", "NaT"):
            return cls(id, error="The text is empty.")
        if isinstance(cell, int | float):
            return cls(id, str(cell))
        return cls(id, error=f"Expected a text, not a {type(cell).__name__}.")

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
    document, run_id = Document(item.text), None
    try:
        if item.file is not None:
            document = await asyncio.to_thread(_read, item.file, item.encoding, on_unreadable or (lambda *_: None))
        with setting(subject, str(item.id)):
            handler = workflow.run(text=document.text)
        run_id = handler.run_id
        result = await _outcome(handler)
    except UsageError:
        raise
    except ExtractionError as error:
        spent = ExtractionRecord(
            text=document.text, attempts=len(error.attempts), usage=error.usage, model=error.model, run_id=error.run_id
        )
        rejected = [attempt.model_dump(mode="json", exclude={"data"}) for attempt in error.attempts]
        return _failed(item, str(error), spent) | {"rejected": rejected}, True
    except Exception as error:
        # A file that gave no text may do so once OCR is installed, and costs little to try.
        final = isinstance(error, InputError) and bool(document.text)
        return _failed(item, _message(error), ExtractionRecord(text=document.text, run_id=run_id)), final
    return {"id": item.id, **_with_pages(result, document).model_dump(mode="json"), "error": None}, True


def _read(file: Path, encoding: str | None, on_unreadable: OnUnreadable) -> Document:
    try:
        document = read_document(file, encoding)
    except InputError as error:
        on_unreadable(file, str(error))
        raise
    if document.unread_pages:
        on_unreadable(file, f"{file}: {unread_notice(document)}")
    return document


async def _outcome(handler: WorkflowHandler) -> ExtractionRecord:
    outcome = asyncio.ensure_future(handler)
    try:
        result: ExtractionRecord = await asyncio.shield(outcome)
    except asyncio.CancelledError:
        await handler.cancel_run()
        outcome.cancel()
        await asyncio.gather(outcome, return_exceptions=True)  # Unread, its exception would be printed.
        raise
    return result


def _with_pages(result: ExtractionRecord, document: Document) -> ExtractionRecord:
    """`result` with what only the file knows: the page of each source, and the pages that were not read."""
    changes: dict[str, Any] = {}
    if document.pages:
        changes["sources"] = {
            at: replace(span, page=document.page_at(span.start)) for at, span in result.sources.items()
        }
    if document.unread_pages:
        changes["needs_review"] = True
        changes["review_reasons"] = [*result.review_reasons, FieldError("", unread_notice(document))]
    return result.model_copy(update=changes)


def _message(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "Out of memory. Close other programs, or choose a smaller model."
    return str(error) if isinstance(error, TenonError) else f"{type(error).__name__}: {one_line(error)}"


def _failed(item: Item, message: str, spent: ExtractionRecord) -> Record:
    return {"id": item.id, **spent.model_dump(mode="json"), "needs_review": True, "error": message}
