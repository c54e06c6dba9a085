"""The journals of runs. A journal only grows, so each write adds one row with the entries that are new.

A row's `number` is how many entries there are up to its end, and `at` is the time of its last one.
"""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, bindparam, delete, select

from workflows.core.trace import Trace
from workflows.runs.store.database import insert
from workflows.runs.store.tables import journal

_ENDS = select(journal.c.run_id, journal.c.number, journal.c.at).order_by(journal.c.number)
_ENDS_OF_SOME = _ENDS.where(journal.c.run_id.in_(bindparam("ids", expanding=True)))


def load(connection: Connection, run_id: str) -> list[dict[str, Any]]:
    query = select(journal.c.entries).where(journal.c.run_id == run_id).order_by(journal.c.number)
    return [entry for entries in connection.scalars(query) for entry in entries]


def save(connection: Connection, runs: Sequence[Trace]) -> None:
    ends = {row.run_id: row for row in connection.execute(_ENDS_OF_SOME, {"ids": [run.id for run in runs]})}
    rows = []
    for run in runs:
        entries = list(run.journal)
        stored = 0
        if end := ends.get(run.id):
            if end.number <= len(entries) and entries[end.number - 1]["at"] == end.at:
                stored = end.number
            else:  # A server has taken the run over, and begun it again under its id.
                connection.execute(delete(journal).where(journal.c.run_id == run.id))
        if new := entries[stored:]:
            rows.append({"run_id": run.id, "number": len(entries), "at": new[-1]["at"], "entries": new})
    if rows:
        connection.execute(insert(connection, journal).on_conflict_do_nothing(), rows)
