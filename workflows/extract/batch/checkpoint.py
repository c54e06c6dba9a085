"""A batch's records on disk, so that memory stays flat and a stopped batch can go on.

The file is JSON Lines, in the order that rows finished. Each line is a whole record, led by
`"tenon": {"version", "job", "row", "digest", "final"}`. A later line for a row replaces an earlier one.
"""

import json
import logging
import os
import tempfile
import threading
import time
import weakref
from array import array
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from filelock import lock_descriptor, unlock_descriptor

from workflows.core.errors import UsageError
from workflows.extract.batch.item import Record

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
MAX_ROWS = 100_000_000
_OPENING = b'{"tenon": '
_SECONDS_BETWEEN_SYNCS = 5.0
_PARTS = {"prompt": "prompt or an option (instructions, examples, attempts, confidence or date)"}


class JobChangedError(UsageError):
    """The checkpoint belongs to another job."""


class Checkpoint:
    """Holds `path` against other processes until its `with` block ends. With no path, it is a temporary file."""

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        self.path = None if path is None else Path(path).expanduser()
        self.job: Mapping[str, str] = {}
        self.retryable: set[int] = set()
        """Rows of an earlier run that failed for a reason that may have passed."""
        self._offsets, self._digests = array("q"), array("Q")
        self._lock = threading.Lock()
        self._synced_at = time.monotonic()
        self._file = tempfile.TemporaryFile() if self.path is None else _open_locked(self.path)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def __enter__(self) -> "Checkpoint":
        return self

    def __exit__(self, *_: object) -> None:
        """Let another process have the file. The records stay readable."""
        if self.path is not None:
            os.fsync(self._file.fileno())
            if not os.fstat(self._file.fileno()).st_size:
                with suppress(OSError):  # Windows cannot delete an open file.
                    self.path.unlink()
            unlock_descriptor(self._file.fileno())

    def __len__(self) -> int:
        """One more than the highest row that has a record."""
        return len(self._offsets)

    def __contains__(self, row: int) -> bool:
        return row < len(self._offsets) and self._offsets[row] >= 0

    def is_done(self, row: int) -> bool:
        return row in self and row not in self.retryable

    def resume(self, job: Mapping[str, str]) -> None:
        """Load the file's records, which must be of `job`. A file that is refused is left as it was."""
        self.job, end = job, 0
        self._file.seek(0)
        if not _OPENING.startswith(self._file.read(len(_OPENING))):
            raise UsageError(f"{self.path} exists and is not a checkpoint. Name another file.")
        self._file.seek(0)
        for number, line in enumerate(self._file, 1):
            if not line.endswith(b"\n"):
                break  # Torn by a kill.
            try:
                self._load_entry(json.loads(line)["tenon"], end)
            except UsageError:
                raise
            except (ValueError, LookupError, TypeError, AttributeError, OverflowError):
                logger.warning("Line %d of %s is damaged, so its row may be done again.", number, self.path)
            end += len(line)
        self._file.truncate(end)

    def count_done(self) -> int:
        return len(self._offsets) - self._offsets.count(-1) - len(self.retryable)

    def clear(self) -> None:
        self._file.truncate(0)
        self._offsets, self._digests, self.retryable = array("q"), array("Q"), set()

    def check(self, row: int, digest: int) -> None:
        if row in self and self._digests[row] != digest:
            raise self.changed(f"input (row {row + 1} differs)")

    def check_count(self, count: int) -> None:
        if count < len(self):
            raise self.changed(f"input (it now has only {count:,} rows)")

    def changed(self, what: str) -> JobChangedError:
        return JobChangedError(f"The {what} has changed since {self.path} was written. Delete it to start again.")

    def add(self, row: int, digest: int, record: Record, *, final: bool = True) -> None:
        entry = {"version": FORMAT_VERSION, "job": self.job, "row": row, "digest": f"{digest:016x}", "final": final}
        line = json.dumps({"tenon": entry, **record}, ensure_ascii=False, default=str) + "\n"
        with self._lock:
            offset = self._file.seek(0, os.SEEK_END)
            self._file.write(line.encode(errors="backslashreplace"))
            self._file.flush()
            if self.path is not None and time.monotonic() - self._synced_at > _SECONDS_BETWEEN_SYNCS:
                os.fsync(self._file.fileno())
                self._synced_at = time.monotonic()
            self._index(row, offset, digest)
            self.retryable.discard(row)

    def read(self, row: int) -> Record:
        with self._lock:
            self._file.seek(self._offsets[row])
            record: Record = json.loads(self._file.readline())
        del record["tenon"]
        return record

    def records(self) -> Iterator[Record]:
        """In input order."""
        return (self.read(row) for row in range(len(self)) if row in self)

    def _load_entry(self, entry: Record, offset: int) -> None:
        if entry["version"] > FORMAT_VERSION:
            raise UsageError(
                f"{self.path} has format version {entry['version']}; this Tenon reads {FORMAT_VERSION}. Upgrade Tenon."
            )
        if differing := [part for part in {**self.job, **entry["job"]} if entry["job"].get(part) != self.job.get(part)]:
            raise self.changed(_PARTS.get(differing[0], differing[0]))
        if not 0 <= (row := entry["row"]) < MAX_ROWS:
            raise ValueError(row)
        self._index(row, offset, int(entry["digest"], 16))
        (self.retryable.discard if entry["final"] else self.retryable.add)(row)

    def _index(self, row: int, offset: int, digest: int) -> None:
        missing = row + 1 - len(self._offsets)
        self._digests.extend([0] * missing)
        self._offsets.extend([-1] * missing)
        self._digests[row], self._offsets[row] = digest, offset


def _open_locked(path: Path) -> BinaryIO:
    try:
        # It holds the whole input, so it is for its owner alone.
        file = open(path, "a+b", opener=lambda name, flags: os.open(name, flags, 0o600))  # noqa: SIM115
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from None
    if not lock_descriptor(file.fileno(), blocking=False):
        file.close()
        raise UsageError(f"Another process is working on {path}. Wait for it to finish, or stop it.")
    return file
