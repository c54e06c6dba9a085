"""The review queue: what waits for a person, with all that they need to settle it."""

import time
import uuid
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from typing import Any, Literal, NamedTuple, get_args

from pydantic import BaseModel, Field, field_validator
from sqlalchemy import Connection, Select, Text, false, or_, select, tuple_, type_coerce, update

from workflows.runs.errors import ConflictError, NotFoundError
from workflows.runs.store import pages
from workflows.runs.store.database import Database, insert
from workflows.runs.store.deleting import tombstones
from workflows.runs.store.tables import encode, job_rows, review_items

Settled = Literal["accepted", "corrected", "retried", "answered", "dismissed"]

UNLISTED = "unlisted"
"""The stored status of an item that somebody opened to look at a row. It can be settled, but it waits for nobody."""

_PER_QUERY = 200


class ReviewItem(BaseModel):
    id: str
    kind: str
    status: Literal["open"] | Settled
    reason: str
    payload: dict[str, Any] = Field(repr=False)
    options: dict[str, Any] = Field(default={}, repr=False)
    """What rebuilds the workflow. Only `get` fills it in."""
    user: str | None
    roles: list[str]
    """The roles that may settle it."""
    run_id: str | None
    created_at: float
    settled_at: float | None
    settled_by: str | None
    resolution: Any = Field(repr=False)
    """The value that the person settled on."""

    @field_validator("status", mode="before")
    @classmethod
    def _unlisted_is_open(cls, status: str) -> str:
        return "open" if status == UNLISTED else status


class NewItem(NamedTuple):
    id: str
    kind: str
    payload: dict[str, Any]
    reason: str
    user: str | None
    run_id: str | None
    options: dict[str, Any]
    roles: Collection[str] = ("reviewer",)
    renews: str | None = None
    """An id that it takes instead, in the place of any open item that has it."""
    status: str = "open"


class ReviewQueue:
    """Where a method takes `roles`, it sees only the items that wait for one of them; None sees all."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add(
        self,
        kind: str,
        payload: dict[str, Any],
        *,
        reason: str = "",
        user: str | None = None,
        roles: Collection[str] = ("reviewer",),
        run_id: str | None = None,
        options: dict[str, Any] | None = None,
        id: str | None = None,
    ) -> str:
        """Commit an item and return its id. If `id` exists, nothing changes."""
        id = id or uuid.uuid4().hex[:12]
        self.add_all([NewItem(id, kind, payload, reason, user, run_id, options or {}, roles)])
        return id

    def add_all(self, items: Sequence[NewItem]) -> None:
        """Commit the items in one transaction."""
        saved = [pages.cut(one.options) for one in items[:1]]
        for before, one in pairwise(items):  # The rows of a batch have equal options.
            saved.append(saved[-1] if one.options == before.options else pages.cut(one.options))
        with self._database.writing() as connection:
            statuses = _statuses(connection, [one.renews for one in items if one.renews])
            deleted = tombstones.among(connection, [one.run_id for one in items])
            new, owned = [], {}
            for one, options in zip(items, saved, strict=True):
                if one.run_id in deleted:
                    continue
                # Once a person has settled the earlier item, their decision stays.
                id = one.renews if one.renews and statuses.get(one.renews, "open") == "open" else one.id
                row = {"kind": one.kind, "payload": one.payload, "reason": one.reason, "run_id": one.run_id}
                row["options"], owned[f"review:{id}"] = options[-1]["digest"], [options]
                if id in statuses:
                    connection.execute(update(review_items).where(review_items.c.id == id).values(row))
                else:
                    opening = {"id": id, "status": one.status, "created_at": time.time()}
                    new.append(row | opening | {"user": one.user, "roles": list(one.roles)})
            pages.save(connection, owned)
            if new:
                connection.execute(insert(connection, review_items).on_conflict_do_nothing(), new)

    def enlist(self, id: str) -> None:
        """Make an unlisted item wait in the queue."""
        self._database.write(update(review_items).filter_by(id=id, status=UNLISTED).values(status="open"))

    def renew(
        self, id: str, kind: str, payload: dict[str, Any], *, reason: str, run_id: str | None, options: dict[str, Any]
    ) -> None:
        """Put the outcome of another try in an open item's place."""
        saved = pages.cut(options)
        change = {"kind": kind, "payload": payload, "reason": reason, "run_id": run_id, "options": saved[-1]["digest"]}
        with self._database.writing() as connection:
            require_open(_one(connection, id, None, lock=True))
            pages.save(connection, {f"review:{id}": [saved]})
            connection.execute(update(review_items).where(review_items.c.id == id).values(change))

    def get(self, id: str, *, roles: Collection[str] | None = None) -> ReviewItem:
        if not self._database.exists:
            raise _missing(id)
        with self._database.reading() as connection:
            return _one(connection, id, roles)

    def items(
        self,
        statuses: Collection[str] | None = ("open",),
        *,
        kind: str | None = None,
        user: str | None = None,
        run_id: str | None = None,
        roles: Collection[str] | None = None,
        job: str | None = None,
    ) -> Iterator[ReviewItem]:
        """Oldest first, read a few at a time."""
        order = (review_items.c.created_at, review_items.c.id)
        query = _selection(roles, job).order_by(*order).limit(_PER_QUERY)
        wanted = {"kind": kind, "user": user, "run_id": run_id}
        query = query.filter_by(**{name: value for name, value in wanted.items() if value is not None})
        query = rest = query if statuses is None else query.where(review_items.c.status.in_(statuses))
        while self._database.exists:
            found = [ReviewItem(**{**row, "options": {}}) for row in self._database.read(rest).mappings()]
            yield from (item for item in found if _sees(item.roles, roles))
            if len(found) < _PER_QUERY:
                return
            rest = query.where(tuple_(*order) > (found[-1].created_at, found[-1].id))

    def settled(self, limit: int, *, roles: Collection[str] | None = None, job: str | None = None) -> list[ReviewItem]:
        """The last to be settled first."""
        query = _selection(roles, job).where(review_items.c.status.in_(get_args(Settled)))
        query = query.order_by(review_items.c.settled_at.desc())
        found = [ReviewItem(**{**row, "options": {}}) for row in self._database.read(query.limit(limit)).mappings()]
        return [item for item in found if _sees(item.roles, roles)]

    def reopen(self, id: str, *, roles: Collection[str] | None = None) -> ReviewItem:
        change = {"status": "open", "resolution": None, "settled_by": None, "settled_at": None}
        with self._database.writing() as connection:
            item = _one(connection, id, roles, lock=True)
            if item.status == "open":
                raise ConflictError(f"Item {item.id} is open.")
            connection.execute(update(review_items).where(review_items.c.id == id).values(change))
        return item.model_copy(update=change)

    def settle(
        self,
        id: str,
        status: Settled,
        resolution: Any = None,
        *,
        by: str | None = None,
        roles: Collection[str] | None = None,
        again: bool = False,
    ) -> ReviewItem:
        """The first to settle an item wins, unless a later one means to settle it `again`."""
        with self._database.writing() as connection:
            item = _one(connection, id, roles, lock=True)
            if not again:
                require_open(item)
            change = {"status": status, "resolution": resolution, "settled_by": by, "settled_at": time.time()}
            connection.execute(update(review_items).where(review_items.c.id == id).values(change))
        return item.model_copy(update=change)


def require_open(item: ReviewItem) -> None:
    if item.status != "open":
        raise ConflictError(f"Item {item.id} has already been {item.status}.")


def _statuses(connection: Connection, ids: list[str]) -> dict[str, str]:
    query = select(review_items.c.id, review_items.c.status).where(review_items.c.id.in_(ids)).with_for_update()
    return {row.id: row.status for row in connection.execute(query)} if ids else {}


def _selection(roles: Collection[str] | None, job: str | None) -> Select[Any]:
    query = select(review_items)
    if job is not None:
        query = query.where(review_items.c.id.in_(select(job_rows.c.review_item).filter_by(job=job)))
    if roles is not None:  # Only a first sieve, so that someone with no such role does not read the whole queue.
        written = type_coerce(review_items.c.roles, Text)
        query = query.where(or_(false(), *(written.contains(encode(role), autoescape=True) for role in roles)))
    return query


def _one(connection: Connection, id: str, roles: Collection[str] | None, lock: bool = False) -> ReviewItem:
    query = select(review_items).where(review_items.c.id == id)
    row = connection.execute(query.with_for_update() if lock else query).mappings().first()
    if row is None or not _sees(row["roles"], roles):
        raise _missing(id)
    return ReviewItem(**{**row, "options": pages.PageReader(connection, f"review:{id}").value(row["options"])})


def _sees(wanted: Collection[str], roles: Collection[str] | None) -> bool:
    return roles is None or bool(set(wanted) & set(roles))


def _missing(id: str) -> NotFoundError:
    return NotFoundError(f"There is no review item {id}. List them with: python -m workflows.review list")
