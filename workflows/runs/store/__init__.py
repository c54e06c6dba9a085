"""The store: traces and a cache, written in the background, and everything else committed before a call returns.

Every method blocks and is safe in any thread or process. From a step, call it through `asyncio.to_thread`.
Values are plain JSON data. What cannot be committed raises StoreError.
"""

import os
import threading
from weakref import WeakValueDictionary

from sqlalchemy import URL

from workflows.runs.settings import store_location
from workflows.runs.store.approvals import Approvals
from workflows.runs.store.cache import Cache
from workflows.runs.store.database import MEMORY, Database, url_of
from workflows.runs.store.effects import Effects
from workflows.runs.store.extractors import Extractors
from workflows.runs.store.jobs import Jobs
from workflows.runs.store.keys import Keys
from workflows.runs.store.replicas import Replicas
from workflows.runs.store.review import ReviewQueue
from workflows.runs.store.schemas import SavedSchemas
from workflows.runs.store.snapshots import CONVERSATION, PAUSED, Snapshots
from workflows.runs.store.traces import Traces
from workflows.runs.store.uploads import Uploads
from workflows.runs.store.waits import Waits
from workflows.runs.store.writer import Writer


class Store:
    """The database that holds runs, review items, approvals and conversations. Open one with `open_store`."""

    def __init__(self, url: URL) -> None:
        self.database = Database(url)
        self._writer = Writer(self.database, self)
        self.runs = Traces(self.database, self._writer)
        self.cache = Cache(self.database, self._writer)
        self.review = ReviewQueue(self.database)
        self.approvals = Approvals(self.database)
        self.effects = Effects(self.database)
        self.paused = Snapshots(self.database, PAUSED)
        """Saved under the run's id, it keeps that run from being pruned."""
        self.waits = Waits(self.database)
        self.conversations = Snapshots(self.database, CONVERSATION)
        self.jobs, self.keys, self.replicas = Jobs(self.database), Keys(self.database), Replicas(self.database)
        self.schemas, self.uploads = SavedSchemas(self.database), Uploads(self.database)
        self.extractors = Extractors(self.database)

    def flush(self) -> None:
        """Write the traces and cached values that wait. A process does so by itself before it exits."""
        self._writer.flush()

    def __repr__(self) -> str:
        return f"Store({self.database.name!r})"


_open: WeakValueDictionary[URL, Store] = WeakValueDictionary()
_lock = threading.Lock()


def open_store(location: str | os.PathLike[str] | Store | None = None) -> Store:
    """Open the store in a SQLite file or at a PostgreSQL URL.

    The default is `TENON_STORE`, or else tenon.db in `TENON_HOME`.
    """
    if isinstance(location, Store):
        return location
    url = url_of(location or store_location())
    if url.database == MEMORY:
        return Store(url)
    with _lock:
        return _open.get(url) or _open.setdefault(url, Store(url))


def memory_store() -> Store:
    """A new store that writes nothing to disk."""
    return open_store(MEMORY)
