"""What people have settled in the review queue, put into a batch's records."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from workflows.core import pointer
from workflows.extract.batch.checkpoint import Checkpoint
from workflows.extract.batch.item import Record
from workflows.shape.shape import Shape

if TYPE_CHECKING:
    from workflows.runs.store import Store
    from workflows.runs.store.review import ReviewItem

_WITH_A_VALUE = ("accepted", "corrected", "retried")


def corrected(record: Record, item: "ReviewItem | None") -> Record:
    """`record` with the value that `item` was settled on. Without one, it is the model's own record again.

    A value that was changed loses its source and its confidence, and its pointer is listed in "corrected".
    """
    before: Record = record.get("before", {})
    record = {key: one for key, one in record.items() if key not in ("corrected", "before")} | before
    if item is None or item.status not in _WITH_A_VALUE or "value" not in (item.resolution or ()):
        return record
    value, old = item.resolution["value"], dict(pointer.leaves(record["value"]))
    same = {place for place, leaf in pointer.leaves(value) if place in old and old[place] == leaf}
    changes: Record = {"value": value, "needs_review": False, "error": None, "review_reasons": [], "conflicts": []}
    changes |= {key: {at: one for at, one in record[key].items() if at in same} for key in ("sources", "confidence")}
    changes["unsourced"] = [place for place in record.get("unsourced", []) if place in same]
    changes = {key: one for key, one in changes.items() if key in record}
    edited = [place for place, _ in pointer.leaves(value) if place not in same]
    return record | changes | {"corrected": edited, "before": {key: record[key] for key in changes}}


class Corrections:
    """A row's item is that of its run. A retry gives the item another run, so it is then found by its text or file."""

    def __init__(self, store: "Store", shape: Shape[Any]) -> None:
        self._queue, self._fields = store.review, set(shape.json_schema.get("properties", ()))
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
                if "schema" in item.options and set(item.options["schema"].get("properties", ())) == self._fields:
                    return item
        return None
