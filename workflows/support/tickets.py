"""Confirmed tickets, in a SQLite file that its owner alone can read."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from workflows.core.settings import home
from workflows.runs.errors import NewerStoreError, StoreError
from workflows.schemas import TicketInfo

FORMAT_VERSION = 1
_TABLE = """
CREATE TABLE IF NOT EXISTS tickets (
    id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT UNIQUE NOT NULL, created_at TEXT NOT NULL, customer_id TEXT,
    title TEXT NOT NULL, category TEXT NOT NULL, urgency INTEGER NOT NULL, action TEXT NOT NULL
)"""
_OTHER_TABLES = "SELECT name FROM sqlite_master WHERE tbl_name NOT IN ('tickets', 'sqlite_sequence')"
_ADD = """
INSERT INTO tickets (key, created_at, customer_id, title, category, urgency, action)
VALUES (:key, :created_at, :customer_id, :title, :category, :urgency, :action) ON CONFLICT (key) DO NOTHING"""


class Ticket(TicketInfo):
    """A ticket that a person has confirmed."""

    id: int
    created_at: datetime


class Tickets:
    """By default tickets.db in `TENON_HOME`. The file is made when the first ticket is."""

    def __init__(self, file: str | os.PathLike[str] | None = None) -> None:
        self.file = home() / "tickets.db" if file is None else Path(file).expanduser()

    def add(self, info: TicketInfo, key: str) -> Ticket:
        """The same `key` again gives the first ticket back."""
        with self._opened() as database:
            database.execute(_ADD, info.model_dump() | {"key": key, "created_at": datetime.now(UTC).isoformat()})
            return Ticket(**database.execute("SELECT * FROM tickets WHERE key = ?", [key]).fetchone())

    def list(self, customer_id: str | None = None) -> list[Ticket]:
        """Everyone's tickets or one customer's, oldest first."""
        if not self.file.exists():
            return []
        with self._opened() as database:
            query = "SELECT * FROM tickets WHERE :who IS NULL OR customer_id = :who ORDER BY id"
            return [Ticket(**row) for row in database.execute(query, {"who": customer_id})]

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        try:
            self.file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with suppress(FileExistsError):
                self.file.touch(mode=0o600, exist_ok=False)
            with closing(sqlite3.connect(self.file, timeout=3)) as database, database:
                (version,) = database.execute("PRAGMA user_version").fetchone()
                if version > FORMAT_VERSION:
                    raise NewerStoreError(f"{self.file} was written by a newer Tenon. Upgrade Tenon.")
                if version == 0:
                    if other := database.execute(_OTHER_TABLES).fetchone():
                        raise StoreError(f'{self.file} is not a tickets file: it has a table "{other[0]}" of its own.')
                    database.executescript(f"{_TABLE}; PRAGMA user_version = {FORMAT_VERSION}")
                database.row_factory = sqlite3.Row
                yield database
        except (sqlite3.Error, OSError) as error:
            raise StoreError(f"Cannot use the tickets file {self.file}: {error}.") from None
