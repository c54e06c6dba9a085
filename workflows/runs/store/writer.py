"""Best-effort writes: queued without waiting, and made many to a transaction by a thread."""

import logging
import os
import threading
import time
import weakref
from collections.abc import Callable, Hashable
from itertools import islice
from typing import Any, NamedTuple

from sqlalchemy import Connection

from workflows.core.errors import TenonError, one_line
from workflows.runs.errors import StoreBusyError
from workflows.runs.store.database import Database

MAX_WAITING = 5_000
_GATHER_SECONDS = 0.25
_PER_TRANSACTION = 100  # A write that must not fail waits for at most this many.
_TRIES = 3

logger = logging.getLogger("workflows.runs")


class PendingWrite(NamedTuple):
    write: Callable[[Connection, list[Any]], None]
    """It is called once a transaction, with the items of all the jobs that name it."""
    item: Any


class Writer:
    def __init__(self, database: Database, store: object) -> None:
        self._database, self._store = database, weakref.ref(store)
        self._warned: dict[str, float] = {}
        self._start()

    def _start(self) -> None:
        self._process = os.getpid()
        self._jobs: dict[Hashable, PendingWrite] = {}
        self._has_thread = False
        self._queue_lock, self._flushing = threading.Lock(), threading.Lock()

    def submit(self, key: Hashable, job: PendingWrite) -> None:
        """Queue `job` in place of any that waits under the same key."""
        if self._process != os.getpid():
            self._start()
        with self._queue_lock:
            if len(self._jobs) >= MAX_WAITING and key not in self._jobs:
                self.warn(f"The store {self._database.name} is not keeping up.")
                return
            self._jobs[key] = job
            if self._has_thread:
                return
            self._has_thread = True
        try:
            # Not a daemon, so that the process waits for it; it ends when it has nothing to write.
            threading.Thread(target=self._work, args=[self._store()], name="tenon-store", daemon=False).start()
        except RuntimeError:  # The interpreter is shutting down.
            self._work(None)

    def waiting(self, key: Hashable) -> PendingWrite | None:
        return self._jobs.get(key)

    def flush(self) -> bool:
        """Write what waits now. False if the store was busy, and it still waits."""
        with self._flushing:
            with self._queue_lock:
                waiting = iter(list(self._jobs.items()))
            while jobs := dict(islice(waiting, _PER_TRANSACTION)):
                try:
                    self._write(list(jobs.values()))
                except StoreBusyError as error:
                    self.warn(str(error))
                    return False
                with self._queue_lock:
                    for key, job in jobs.items():
                        if self._jobs.get(key) is job:
                            del self._jobs[key]
            return True

    def warn(self, problem: str) -> None:
        """At most once a minute for one problem."""
        if time.monotonic() >= self._warned.get(problem, 0):
            self._warned[problem] = time.monotonic() + 60
            logger.warning("%s Traces and cached values may be lost; results are not affected.", problem)

    def _write(self, jobs: list[PendingWrite]) -> None:
        try:
            with self._database.writing() as connection:
                for write in dict.fromkeys(job.write for job in jobs):
                    write(connection, [job.item for job in jobs if job.write == write])
        except StoreBusyError:
            raise
        except Exception as error:
            if len(jobs) == 1:
                self.warn(str(error) if isinstance(error, TenonError) else f"A write failed: {one_line(error)}.")
            else:
                for job in jobs:  # One that cannot be written must not take the others with it.
                    self._write([job])

    def _work(self, _store: object) -> None:
        """It holds the store, so that whoever opens it again gets the same one, and sees what still waits."""
        failures = 0
        while True:
            time.sleep(_GATHER_SECONDS)
            failures = 0 if self.flush() else failures + 1
            with self._queue_lock:
                if failures >= (_TRIES if threading.main_thread().is_alive() else 1):
                    self._jobs.clear()
                if not self._jobs:
                    self._has_thread = False
                    return
