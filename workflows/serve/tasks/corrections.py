"""A text that a reviewer has settled gets the reviewer's value when it is sent again, and not the model's."""

from contextlib import suppress
from typing import Any

from workflows.batch.corrections import corrected
from workflows.batch.row import BatchRow
from workflows.batch.tables.output import printed
from workflows.runs.errors import NotFoundError
from workflows.runs.review_entries import item_id
from workflows.runs.store import Store
from workflows.runs.store.review import ReviewItem

_KEPT_SECONDS = 24 * 3600.0
_RUNS_FOR_A_TEXT = 10


class SettledTexts:
    """It keeps which runs of a request went to review, and asks the queue, where a command can settle them too."""

    def __init__(self, store: Store) -> None:
        self._cache, self._review = store.cache, store.review

    def add_run(self, key: str, user: str, run_id: str) -> None:
        runs = [*self._cache.get(key, user=user, default=[]), run_id]
        self._cache.put(key, runs[-_RUNS_FOR_A_TEXT:], user=user, expires_in=_KEPT_SECONDS)

    def find(self, key: str, user: str, text: str) -> ReviewItem | None:
        """The item that was last settled on a value."""
        items = []
        for run_id in self._cache.get(key, user=user, default=[]):
            with suppress(NotFoundError):
                items.append(self._review.get(item_id(run_id, text)))
        settled = (item for item in items if item.status not in ("open", "dismissed"))
        return max(settled, key=lambda item: item.settled_at or 0, default=None)


def settled_record(item: ReviewItem) -> dict[str, Any]:
    given = item.payload if "value" in item.payload else {"value": None, "attempts": len(item.payload["attempts"])}
    row = BatchRow.model_validate(given | {"id": 1, "model": item.payload.get("model"), "run_id": item.run_id})
    return printed(corrected(row, item)) | {"review_status": item.status}
