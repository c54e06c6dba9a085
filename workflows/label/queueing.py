"""Chosen texts as items of the review queue."""

from collections.abc import Iterable
from typing import Any

from workflows.batch.corrections import entry_of_row
from workflows.batch.row import BatchRow
from workflows.review.export import is_same_job
from workflows.runs.plain import plain
from workflows.runs.review_entries import NEEDS_REVIEW, OUT_OF_ATTEMPTS
from workflows.runs.store import Store
from workflows.shape.kinds import shape_of
from workflows.shape.shape import Shape

REASON = "chosen for labelling"


def queued_texts(store: Store, shape: Shape[Any]) -> list[str]:
    """The texts of this job that wait in the queue or have been settled there."""
    items = [item for item in store.review.items(None) if item.kind in (NEEDS_REVIEW, OUT_OF_ATTEMPTS)]
    schemas = (store.review.get(item.id).options.get("schema") for item in items)
    return [item.payload["text"] for item, one in zip(items, schemas, strict=True) if is_same_job(shape_of(one), shape)]


def add_to_queue(store: Store, rows: Iterable[BatchRow], options: dict[str, Any]) -> None:
    options = plain(options)
    for row in rows:
        entry = entry_of_row(row.model_copy(update={"needs_review": True, "run_id": None}))
        store.review.add(entry.kind, entry.payload, reason=REASON, options=options)
