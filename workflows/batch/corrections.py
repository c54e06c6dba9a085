"""What people have settled in the review queue, put into rows."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from workflows.batch.checkpoint import Checkpoint
from workflows.batch.row import BatchRow, record_of
from workflows.core import pointer
from workflows.core.quotes import Range
from workflows.core.span import Span
from workflows.extract.evidence.sources import Locator, figure_type, places_of
from workflows.runs.review_entries import OUT_OF_ATTEMPTS, ReviewEntry, entry_of_result, is_about_present_file
from workflows.shape.earlier_schemas import earlier_schema
from workflows.shape.outline import Outline
from workflows.shape.quoted import ValueSource
from workflows.shape.shape import Shape

if TYPE_CHECKING:
    from workflows.runs.store import Store
    from workflows.runs.store.review import ReviewItem

WITH_A_VALUE = ("accepted", "corrected", "retried")


def corrected(row: BatchRow, item: "ReviewItem | None") -> BatchRow:
    """`row` with the value that `item` was settled on. Without one, it is the model's own row again.

    A value that was changed loses its confidence, and its source is looked up anew.
    """
    if row.corrected is not None:
        row = BatchRow.model_validate(record_of(row) | row.before | {"corrected": None, "overruled": [], "before": {}})
    if item is None or item.status not in WITH_A_VALUE or "value" not in (item.resolution or ()):
        return row
    value = item.resolution["value"]
    old = dict(pointer.leaves(row.value))
    same = {place for place, leaf in pointer.leaves(value) if place in old and old[place] == leaf}
    edited = {place: leaf for place, leaf in pointer.leaves(value) if place not in same}
    source = ValueSource(item.resolution.get("text") or item.payload.get("text") or "", item.options)
    found = sources_of(edited, Outline(item.options.get("schema") or {}), source, item.resolution.get("sources", {}))
    changes = {
        "value": value,
        "needs_review": False,
        "error": None,
        "review_reasons": [],
        "conflicts": [],
        "sources": {place: span for place, span in row.sources.items() if place in same} | found,
        "confidence": {place: score for place, score in row.confidence.items() if place in same},
        "unsourced": [place for place in row.unsourced if place in same],
    }
    before = row.model_dump(mode="json", include=set(changes))
    notes = {"corrected": list(edited), "overruled": item.resolution.get("overruled", []), "before": before}
    return row.model_copy(update=changes | notes)


def sources_of(
    leaves: Mapping[str, Any], outline: Outline, source: ValueSource, near: Mapping[str, Range]
) -> dict[str, Span]:
    """Where a person's values stand in the text. `near` has the words that they pointed at, for some of them."""
    places = {}
    for place, leaf in leaves.items():
        if found := places_of(leaf, figure_type(outline, place, leaf), source):
            start, end = near.get(place, (0, 0))
            places[place] = [one for one in found if one[0] < end and start < one[1]] or found
        elif place in near and leaf is not None:  # Such as (45.10), which the text alone would read as 45.10.
            places[place] = [(near[place][0], near[place][1])]
    return Locator(source.text, places, {}).spans()


def entry_of_row(row: BatchRow) -> ReviewEntry:
    """What a reviewer is shown of a row that someone has chosen for review."""
    if row.error is None:
        return entry_of_result(row)
    payload = {"text": row.text, "attempts": record_of(row).get("rejected", []), "best": None, "model": row.model}
    return ReviewEntry(OUT_OF_ATTEMPTS, row.error, payload)


class Corrections:
    """A row's item is that of its run. A retry gives the item another run, so it is then found by its text or file."""

    def __init__(self, store: "Store", shape: Shape[Any]) -> None:
        self._queue = store.review
        self._fields = [
            set(one.get("properties", ())) for one in (shape.json_schema, earlier_schema(shape.json_schema))
        ]
        self._by_run: dict[str, str] = {}
        self._by_input: dict[int, list[str]] = {}
        for item in sorted(self._queue.items(None), key=lambda item: item.settled_at or 0):
            if item.run_id is not None:
                self._by_run[item.run_id] = item.id
            if item.status in WITH_A_VALUE:
                given = item.payload.get("path") or item.payload.get("text")
                self._by_input.setdefault(hash(given), []).append(item.id)

    def applied_to(self, row: BatchRow) -> BatchRow:
        return corrected(row, self._item_for(corrected(row, None)))

    def changes(self, checkpoint: Checkpoint) -> dict[int, BatchRow]:
        """Each row that the queue changes, by its position."""
        pairs = zip(checkpoint.positions(), checkpoint.rows(), strict=True)
        return {position: new for position, row in pairs if (new := self.applied_to(row)) != row}

    def _item_for(self, row: BatchRow) -> "ReviewItem | None":
        if not row.needs_review:
            return None
        if row.run_id in self._by_run:
            return self._queue.get(self._by_run[row.run_id])
        for key in (str(Path(str(row.id)).absolute()), row.text):
            for id in reversed(self._by_input.get(hash(key), []) if key else []):
                item = self._queue.get(id)
                if "path" in item.payload and not is_about_present_file(item):
                    continue  # Today's scan.pdf is not yesterday's.
                if "schema" in item.options and set(item.options["schema"].get("properties", ())) in self._fields:
                    return item
        return None
