"""Approvals: one person's decision on one call, used at most once."""

import time
import uuid
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any, Literal

from pydantic import BaseModel
from sqlalchemy import Connection, select, update

from workflows.runs.errors import ApprovalError, NotFoundError
from workflows.runs.store.database import Database
from workflows.runs.store.keys import REVOKED, current_key, is_revoked
from workflows.runs.store.snapshots import PAUSED
from workflows.runs.store.tables import approvals, snapshots


class Approval(BaseModel):
    id: str
    tool: str
    arguments: Any
    user: str | None
    approvers: list[str]
    """The roles that may decide. With none, only `user` may."""
    run_id: str | None
    status: Literal["pending", "approved", "refused", "used"]
    created_at: float
    expires_at: float
    decided_at: float | None = None
    decided_by: str | None = None
    edited: Any = None
    """The arguments that the approver put in place of the call's own."""
    reason: str | None = None

    @property
    def is_expired(self) -> bool:
        return time.time() >= self.expires_at

    @property
    def is_open(self) -> bool:
        return self.status == "pending" and not self.is_expired

    def may_decide(self, person: str | None, roles: Collection[str]) -> bool:
        return bool(set(roles) & set(self.approvers)) if self.approvers else person == self.user


class Approvals:
    def __init__(self, database: Database) -> None:
        self._database = database

    def create(
        self,
        *,
        tool: str,
        arguments: Any,
        user: str | None,
        approvers: Collection[str] = (),
        expires_in: float = 3600,
        run_id: str | None = None,
        id: str | None = None,
        seen: Collection[str] = (),
        canonical: Callable[[Any], Any] = lambda arguments: arguments,
    ) -> Approval:
        """Ask. If `id` exists, that approval comes back unchanged, so a step that runs again asks only once.

        If another turn of this user waits on the same call, its approval comes back and no second one is made.
        `seen` names approvals that were waiting when this turn began. They count even if their turns have ended since.
        Calls are compared by the `canonical` form of their arguments.
        """
        now, id = time.time(), id or uuid.uuid4().hex
        row = {"id": id, "tool": tool, "arguments": arguments, "user": user, "approvers": list(approvers)}
        row |= {"run_id": run_id, "status": "pending", "created_at": now, "expires_at": now + expires_in}
        paused = select(snapshots.c.id).where(snapshots.c.kind == PAUSED, snapshots.c.user == (user or ""))
        others = select(approvals).filter_by(user=user, tool=tool).order_by("created_at")
        others = others.where(approvals.c.run_id != run_id, approvals.c.status != "refused")
        others = others.where(approvals.c.expires_at > now, approvals.c.run_id.in_(paused) | approvals.c.id.in_(seen))
        with self._database.writing(alone=True) as connection:
            with suppress(NotFoundError):
                return _one(connection, id)
            for other in [Approval(**found) for found in connection.execute(others).mappings()]:
                versions = [other.arguments, *([other.arguments | other.edited] if other.edited else [])]
                if canonical(arguments) in map(canonical, versions):
                    return other
            key = current_key.get()
            if key is not None and is_revoked(connection, key):
                row |= {"status": "refused", "reason": REVOKED, "decided_at": now}
            connection.execute(approvals.insert(), row | {"key_id": key})
            return _one(connection, id)

    def get(self, id: str) -> Approval:
        with self._database.reading() as connection:
            return _one(connection, id)

    def pending(self, person: str | None = None, roles: Collection[str] | None = None) -> list[Approval]:
        """What waits, oldest first: all of it or, given `roles`, what that person may decide."""
        waiting = select(approvals).where(approvals.c.status == "pending", approvals.c.expires_at > time.time())
        found = [Approval(**row) for row in self._database.read(waiting.order_by("created_at")).mappings()]
        return [approval for approval in found if roles is None or approval.may_decide(person, roles)]

    def is_closed(self, id: str) -> bool:
        """Whether it has been decided or deleted."""
        return self._database.read(select(approvals.c.id).filter_by(id=id, status="pending")).first() is None

    def decide(
        self,
        id: str,
        *,
        approved: bool,
        by: str | None,
        roles: Collection[str] = (),
        edited: Any = None,
        reason: str | None = None,
    ) -> Approval:
        """The first decision stands. A later one, or one by the wrong person, raises ApprovalError."""
        with self._database.writing() as connection:
            approval = _one(connection, id, lock=True)
            if not approval.may_decide(by, roles):
                who = " or ".join(approval.approvers) or "the user who asked"
                raise ApprovalError(f"Only {who} may decide on this call to {approval.tool}.")
            if approval.reason == REVOKED:
                raise ApprovalError(REVOKED)
            if approval.status != "pending":
                raise ApprovalError(f"This call to {approval.tool} has already been decided.")
            if approval.is_expired:
                raise ApprovalError(f"The request to approve {approval.tool} has expired.")
            decision = {"status": "approved" if approved else "refused", "edited": edited, "reason": reason}
            decision |= {"decided_by": by, "decided_at": time.time()}
            connection.execute(update(approvals).where(approvals.c.id == id).values(decision))
            return _one(connection, id)

    def consume(self, id: str) -> Approval | None:
        """The approval, to exactly one caller. None if it is not approved, has expired or has been used."""
        usable = (approvals.c.id == id, approvals.c.status == "approved", approvals.c.expires_at > time.time())
        with self._database.writing() as connection:
            changed = connection.execute(update(approvals).where(*usable).values(status="used")).rowcount
            return _one(connection, id) if changed else None


def _one(connection: Connection, id: str, lock: bool = False) -> Approval:
    query = select(approvals).where(approvals.c.id == id)
    if (row := connection.execute(query.with_for_update() if lock else query).mappings().first()) is None:
        raise NotFoundError(f"There is no approval {id}.")
    return Approval(**row)
