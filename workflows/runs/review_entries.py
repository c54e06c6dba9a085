"""What an extraction leaves in the review queue: a doubtful result, its failed attempts, or an unreadable file."""

import hashlib
from typing import TYPE_CHECKING, Any, NamedTuple

from workflows.core.errors import InputError, TenonError
from workflows.core.records import ExtractionRecord
from workflows.runs.errors import NotFoundError
from workflows.runs.plain import error_record, plain
from workflows.runs.scope import subject

if TYPE_CHECKING:
    from workflows.runs.store import Store

NEEDS_REVIEW, OUT_OF_ATTEMPTS, UNREADABLE = "needs_review", "out_of_attempts", "unreadable"


class ReviewEntry(NamedTuple):
    kind: str
    reason: str
    payload: dict[str, Any]


def entry_for(outcome: object) -> ReviewEntry | None:
    """What a person has to see of a run's result or error, if anything."""
    if isinstance(outcome, ExtractionRecord) and outcome.needs_review:
        return entry_of_result(outcome)
    if isinstance(outcome, TenonError) and hasattr(outcome, "attempts"):
        error = error_record(outcome)
        payload = {"text": error.text, "attempts": plain(error.attempts), "best": error.best}
        return ReviewEntry(OUT_OF_ATTEMPTS, error.message, payload | {"model": plain(getattr(outcome, "model", None))})
    return None


def entry_of_result(result: ExtractionRecord) -> ReviewEntry:
    return ReviewEntry(NEEDS_REVIEW, "; ".join(map(str, result.review_reasons)) or "marked for review", plain(result))


def enqueue(store: "Store", entry: ReviewEntry, run_id: str, user: str | None, options: dict[str, Any]) -> None:
    """Commit the item. The same outcome makes one item, however many enclosing runs pass it on."""
    kind, reason, payload = entry
    id = item_id(run_id, payload["text"])
    if (row := subject.get()) is not None:
        payload = payload | {"row": row}
        same = item_id(row, user, options, payload["model"], payload["text"])
        try:
            store.review.renew(same, kind, payload, reason=reason, run_id=run_id, options=options)
            return
        except NotFoundError:
            id = same
        except InputError:
            pass  # A person has settled that one, and their decision stays.
    store.review.add(kind, payload, reason=reason, user=user, run_id=run_id, options=options, id=id)


def item_id(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:12]
