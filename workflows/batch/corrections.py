"""What people have settled in the review queue, put into records."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from workflows.batch.checkpoint import Checkpoint
from workflows.batch.item import Record
from workflows.core import pointer
from workflows.core.quotes import Range
from workflows.core.span import Span
from workflows.extract.evidence.sources import Locator, figure_type, places_of
from workflows.runs.review_entries import is_about_present_file
from workflows.shape.earlier_schemas import earlier_schema
from workflows.shape.outline import Outline
from workflows.shape.quoted import ValueSource
from workflows.shape.shape import Shape

if TYPE_CHECKING:
    from workflows.runs.store import Store
    from workflows.runs.store.review import ReviewItem

_WITH_A_VALUE = ("accepted", "corrected", "retried")


def corrected(record: Record, item: "ReviewItem | None") -> Record:
    """`record` with the value that `item` was settled on. Without one, it is the model's own record again.

    A value that was changed loses its confidence, its source is looked up anew, and "corrected" lists its pointer.
    "overruled" lists the quoted values that are the reviewer's and not the text's.
    """
    before: Record = record.get("before", {})
    record = {key: one for key, one in record.items() if key not in ("corrected", "overruled", "before")} | before
    if item is None or item.status not in _WITH_A_VALUE or "value" not in (item.resolution or ()):
        return record
    value, old = item.resolution["value"], dict(pointer.leaves(record["value"]))
    same = {place for place, leaf in pointer.leaves(value) if place in old and old[place] == leaf}
    edited = {place: leaf for place, leaf in pointer.leaves(value) if place not in same}
    changes: Record = {"value": value, "needs_review": False, "error": None, "review_reasons": [], "conflicts": []}
    changes |= {key: {at: one for at, one in record[key].items() if at in same} for key in ("sources", "confidence")}
    if edited:
        source = ValueSource(item.resolution.get("text") or item.payload.get("text") or "", item.options)
        found = sources_of(
            edited, Outline(item.options.get("schema") or {}), source, item.resolution.get("sources", {})
        )
        changes["sources"] |= {at: {"start": one.start, "end": one.end, "text": one.text} for at, one in found.items()}
    changes["unsourced"] = [place for place in record.get("unsourced", []) if place in same]
    changes = {key: one for key, one in changes.items() if key in record}
    if overruled := item.resolution.get("overruled"):
        record["overruled"] = overruled
    return record | changes | {"corrected": list(edited), "before": {key: record[key] for key in changes}}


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
            if item.status in _WITH_A_VALUE:
                given = item.payload.get("path") or item.payload.get("text")
                self._by_input.setdefault(hash(given), []).append(item.id)

    def applied_to(self, record: Record) -> Record:
        return corrected(record, self._item_for(corrected(record, None)))

    def changes(self, checkpoint: Checkpoint) -> dict[int, Record]:
        """The new record of each row that the queue changes."""
        pairs = zip(checkpoint.rows(), checkpoint.records(), strict=True)
        return {row: new for row, record in pairs if (new := self.applied_to(record)) != record}

    def _item_for(self, record: Record) -> "ReviewItem | None":
        if not record["needs_review"]:
            return None
        if record["run_id"] in self._by_run:
            return self._queue.get(self._by_run[record["run_id"]])
        for key in (str(Path(str(record["id"])).absolute()), record["text"] or None):
            for id in reversed(self._by_input.get(hash(key), []) if key else []):
                item = self._queue.get(id)
                if "path" in item.payload and not is_about_present_file(item):
                    continue  # Today's scan.pdf is not yesterday's.
                if "schema" in item.options and set(item.options["schema"].get("properties", ())) in self._fields:
                    return item
        return None
