"""What an extraction leaves in the review queue: a doubtful result, its failed attempts, or an unreadable file."""

import asyncio
import hashlib
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from workflows.core.errors import TenonError
from workflows.core.records import ExtractionRecord
from workflows.runs.plain import error_record, plain

if TYPE_CHECKING:
    from workflows.runs.store import Store
    from workflows.runs.store.review import NewItem, ReviewItem

NEEDS_REVIEW = "needs_review"
OUT_OF_ATTEMPTS = "out_of_attempts"
UNREADABLE = "unreadable"
QUESTION = "question"
_GATHER_SECONDS = 0.03


class Subject(NamedTuple):
    """The input that a run is about."""

    row: str | None = None
    """Its id in a batch. A row that is run again renews its open review item."""
    file: Path | None = None


subject: ContextVar[Subject] = ContextVar("subject", default=Subject())  # noqa: B039 (it is immutable)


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
    payload = {name: one for name, one in plain(result).items() if name in ExtractionRecord.model_fields}
    return ReviewEntry(NEEDS_REVIEW, "; ".join(map(str, result.review_reasons)) or "marked for review", payload)


def options_for(outcome: object, recorded: dict[str, Any]) -> dict[str, Any]:
    """What an item is checked and retried with. A user's workflow records no schema, or chooses one for each run."""
    schema = getattr(outcome, "_schema", None)
    if schema is None:
        return recorded
    if "max_attempts" in recorded:
        return recorded | {"schema": schema}
    return {"schema": schema, "on": plain(getattr(outcome, "on", None)), "locale": getattr(outcome, "locale", None)}


@dataclass
class _ItemGroup:
    """Items that share a transaction: those that arrive while the one before is being written, or soon after."""

    items: list["NewItem"]
    committed: asyncio.Task[None]
    is_open: bool = True


_latest: dict[tuple[asyncio.AbstractEventLoop, "Store"], _ItemGroup] = {}


async def enqueue(store: "Store", entry: ReviewEntry, run_id: str, user: str | None, options: dict[str, Any]) -> None:
    """Commit the item. A run makes one item for one text."""
    from workflows.runs.store.review import NewItem

    kind, reason, payload = entry
    row, file = subject.get()
    if file is not None and payload.get("unread"):  # A retry reads the file again.
        payload = payload | {"path": str(file.absolute()), "digest": await asyncio.to_thread(_file_digest, file)}
    item = NewItem(item_id(run_id, payload["text"]), kind, payload, reason, user, run_id, options)
    if row is None:
        await asyncio.to_thread(store.review.add_all, [item])
        return
    same = item_id(row, user, options, payload["model"], payload["text"])
    group = _open_group(store)
    group.items.append(item._replace(payload=payload | {"row": row}, renews=same))
    await asyncio.shield(group.committed)


def queue_unreadable(
    store: "Store", path: Path, error: object, options: dict[str, Any], *, model: str | None = None
) -> None:
    """Commit an item for a file that cannot be read. It blocks. The same file, unchanged, is queued once."""
    file = path.absolute()
    payload = {"path": str(file), "model": model, "index": None, "digest": _file_digest(file)}
    options = plain(options)
    store.review.add(UNREADABLE, payload, reason=str(error), options=options, id=item_id(payload, options))


def is_about_present_file(item: "ReviewItem") -> bool:
    """Whether the file at the item's path is still the one that the item was made for. It blocks."""
    file = Path(item.payload["path"])
    if "digest" in item.payload:
        return bool(item.payload["digest"] == _file_digest(file))
    # An earlier release stored no digest. A copy can keep an old mtime, but not an old ctime.
    return file.is_file() and max(file.stat().st_mtime, file.stat().st_ctime) <= item.created_at


def _file_digest(file: Path) -> str | None:
    try:
        with file.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError:
        return None


def _open_group(store: "Store") -> _ItemGroup:
    key = asyncio.get_running_loop(), store
    if (before := _latest.get(key)) and before.is_open:
        return before
    earlier = [before.committed] if before else []

    async def commit() -> None:
        if earlier:
            await asyncio.sleep(_GATHER_SECONDS)
            await asyncio.wait([earlier.pop()])
        group.is_open = False
        await asyncio.to_thread(store.review.add_all, group.items)

    group = _latest[key] = _ItemGroup([], asyncio.create_task(commit()))
    group.committed.add_done_callback(lambda _: _latest.get(key) is group and _latest.pop(key))
    return group


def item_id(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:12]
