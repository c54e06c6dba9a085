"""Runs that wait for a person. Each is saved under its id, in a group by which its batch or its server finds it."""

import socket
import time
from typing import Any

import psutil
from sqlalchemy import select

from workflows.runs.store.database import Database
from workflows.runs.store.snapshots import Snapshots
from workflows.runs.store.tables import review_items, snapshots

_WAITING = "waiting run"
_RESUMING = "resuming run"
_LEASE_SECONDS = 600.0
"""How long a run stays with a process on another machine. On this one, it stays while that process lives."""


class Waits(Snapshots):
    """A run's group stands where other snapshots have their `user`."""

    def __init__(self, database: Database) -> None:
        super().__init__(database, _WAITING)
        self._claims = Snapshots(database, _RESUMING)

    def answered(self, group: str) -> list[str]:
        """The group's runs of which a review item has been settled since they were saved."""
        query = select(snapshots.c.id).filter_by(kind=_WAITING, user=group).distinct()
        query = query.join(review_items, review_items.c.run_id == snapshots.c.id)
        return list(self._database.read(query.where(review_items.c.settled_at > snapshots.c.saved_at)).scalars())

    def claim(self, id: str) -> bool:
        """Whether this caller, and no other, may now go on with the run. It then owes a `release`."""
        process = psutil.Process()
        ours = {"host": socket.gethostname(), "pid": process.pid, "born": process.create_time(), "at": time.time()}
        is_taken = False

        def take(holder: dict[str, Any] | None) -> dict[str, Any]:
            nonlocal is_taken
            if holder is not None and _is_alive(holder):
                return holder
            is_taken = True
            return ours

        self._claims.change(id, take, user=None)
        return is_taken

    def release(self, id: str) -> None:
        self._claims.delete(id, user=None)


def _is_alive(holder: dict[str, Any]) -> bool:
    if holder["host"] != socket.gethostname():
        return bool(time.time() - holder["at"] < _LEASE_SECONDS)
    try:
        process = psutil.Process(holder["pid"])
        return abs(process.create_time() - holder["born"]) < 1 and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
