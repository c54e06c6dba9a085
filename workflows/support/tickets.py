"""Confirmed tickets. They are kept in a store, so that several servers see the same ones."""

import time
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import select

from workflows.agent.conversation.memory import StoreLike
from workflows.runs.store import open_store
from workflows.runs.store.database import insert
from workflows.runs.store.tables import tickets
from workflows.schemas import TicketInfo


class Ticket(TicketInfo):
    """A ticket that a person has confirmed."""

    id: int
    created_at: datetime


class Tickets:
    """The confirmed tickets of the support assistant.

    `store` is a SQLite file or a PostgreSQL URL. By default it is the store in which runs are recorded.
    """

    def __init__(self, store: StoreLike = None) -> None:
        self._database = open_store(store).database

    def add(self, info: TicketInfo, key: str) -> Ticket:
        """Store a ticket. If `key` was used before, return the ticket that was stored then."""
        row: dict[str, Any] = {"key": key, "created_at": time.time(), "customer_id": info.customer_id}
        row["ticket"] = info.model_dump(exclude={"customer_id"})
        with self._database.writing() as connection:
            connection.execute(insert(connection, tickets).on_conflict_do_nothing(), row)
            return _ticket(connection.execute(select(tickets).where(tickets.c.key == key)).one())

    def list(self, customer_id: str | None = None) -> list[Ticket]:
        """Return everyone's tickets or one customer's, oldest first."""
        if not self._database.exists:
            return []
        query = select(tickets) if customer_id is None else select(tickets).filter_by(customer_id=customer_id)
        with self._database.reading() as connection:
            return [_ticket(row) for row in connection.execute(query.order_by(tickets.c.id))]


def _ticket(row: Any) -> Ticket:
    created_at = datetime.fromtimestamp(row.created_at, UTC)
    return Ticket(**row.ticket, id=row.id, customer_id=row.customer_id, created_at=created_at)
