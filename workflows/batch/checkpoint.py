"""A batch's records on disk, so that memory stays flat and a stopped batch can go on.

The file is JSON Lines, in the order that rows finished. Each line is a whole record, led by
`"tenon": {"version", "job", "row", "digest", "final"}`. A later line for a row replaces an earlier one.
A line with `"output"` in place of a row holds the digest of the workbook or Parquet file that was made from them.
"""

import json
import logging
import os
import tempfile
import threading
import time
from array import array
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from filelock import lock_descriptor, unlock_descriptor

from workflows.batch import checkpoint_v1
from workflows.batch.fingerprint import Fingerprint, first_difference
from workflows.batch.row import BatchRow, is_final, record_of
from workflows.core.errors import UsageError
from workflows.documents.writing import errors_naming

logger = logging.getLogger(__name__)

FORMAT_VERSION = 2
MAX_ROWS = 100_000_000
_OPENING = b'{"tenon": '
_SECONDS_BETWEEN_SYNCS = 5.0
_PARTS = {
    "prompt": "prompt or an option (such as instructions, examples, attempts, confidence, the larger model or date)"
}


class JobChangedError(UsageError):
    """The checkpoint belongs to another job."""


class Checkpoint:
    """Holds `path` against other processes, and closes it, in a `with` block. With no path, it is a temporary file."""

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        self.path = None if path is None else Path(path).expanduser()
        self._lock = threading.Lock()
        self._synced_at = time.monotonic()
        self._job: dict[str, list[str]] = {}
        self._file = tempfile.TemporaryFile() if self.path is None else _open_locked(self.path)  # noqa: SIM115
        self._reset()

    def _reset(self) -> None:
        self.retryable: set[int] = set()
        """Rows of an earlier run that failed for a reason that may have passed."""
        self.jobs: list[tuple[int, dict[str, Any]]] = []
        """Each format version and fingerprint that the file held when it was loaded."""
        self.output_digest: str | None = None
        self._offsets, self._digests = array("q"), array("Q")
        self._torn_at: int | None = None

    def __enter__(self) -> "Checkpoint":
        return self

    def __exit__(self, *_: object) -> None:
        try:
            if self.path is not None:
                os.fsync(self._file.fileno())
                if not os.fstat(self._file.fileno()).st_size:
                    with suppress(OSError):  # Windows cannot delete an open file.
                        self.path.unlink()
                unlock_descriptor(self._file.fileno())
        finally:
            with suppress(OSError):  # On a full disk it tries again the write that has already raised.
                self._file.close()

    def __len__(self) -> int:
        """One more than the highest row that has a record."""
        return len(self._offsets)

    def __contains__(self, position: int) -> bool:
        return position < len(self._offsets) and self._offsets[position] >= 0

    def is_done(self, position: int) -> bool:
        return position in self and position not in self.retryable

    def resume(self, job: Fingerprint) -> None:
        """Load the file's records, which must be of `job`. The file is left as it was until a record is added."""
        self._job, end = job.parts, 0
        self._file.seek(0)
        if not _OPENING.startswith(self._file.read(len(_OPENING))):
            raise UsageError(f"{self.path} exists and is not a checkpoint. Name another file.")
        self._file.seek(0)
        for number, line in enumerate(self._file, 1):
            if not line.endswith(b"\n"):
                self._torn_at = end
                break
            try:
                self._load_entry(json.loads(line)["tenon"], end, job)
            except UsageError:
                raise
            except (ValueError, LookupError, TypeError, AttributeError, OverflowError):
                logger.warning("Line %d of %s is damaged, so its row may be done again.", number, self.path)
            end += len(line)

    def count_done(self) -> int:
        return len(self._offsets) - self._offsets.count(-1) - len(self.retryable)

    def clear(self) -> None:
        self._file.truncate(0)
        self._reset()

    def differs(self, position: int, digest: int) -> bool:
        """Whether the row's record was made from another input."""
        return position in self and self._digests[position] != digest

    def keep_matching(self, digests: Sequence[int]) -> None:
        """Forget the records whose input now reads differently, so that those rows are done again."""
        del self._offsets[len(digests) :], self._digests[len(digests) :]
        for position in range(len(self)):
            if self.differs(position, digests[position]):
                self._offsets[position] = -1
        self.retryable = {position for position in self.retryable if position in self}

    def check_count(self, count: int) -> None:
        if count < len(self):
            raise self.changed(f"input (it now has only {count:,} rows)")

    def changed(self, what: str) -> JobChangedError:
        return JobChangedError(f"The {what} has changed since {self.path} was written. Delete it to start again.")

    def add(self, position: int, digest: int, row: BatchRow) -> None:
        entry = {"row": position, "digest": f"{digest:016x}", "final": is_final(row)}
        with self._lock:
            self._index(position, self._append(entry, record_of(row)), digest)
            self.retryable.discard(position)

    def add_output(self, digest: str) -> None:
        with self._lock:
            self._append({"output": digest}, {})

    def read(self, position: int) -> BatchRow:
        with self._lock, errors_naming(self.path):  # On a full disk, seeking tries the write that failed again.
            self._file.seek(self._offsets[position])
            return BatchRow.model_validate(json.loads(self._file.readline()))

    def positions(self) -> Iterator[int]:
        return filter(self.__contains__, range(len(self)))

    def rows(self) -> Iterator[BatchRow]:
        """In input order."""
        return map(self.read, self.positions())

    def _append(self, entry: dict[str, Any], record: dict[str, Any]) -> int:
        """The offset of the new line."""
        entry = {"version": FORMAT_VERSION, "job": self._job, **entry}
        line = json.dumps({"tenon": entry, **record}, ensure_ascii=False, default=str) + "\n"
        with errors_naming(self.path):
            if self._torn_at is not None:
                self._file.truncate(self._torn_at)
                self._torn_at = None
            offset = self._file.seek(0, os.SEEK_END)
            self._file.write(line.encode(errors="backslashreplace"))
            self._file.flush()
            if self.path is not None and time.monotonic() - self._synced_at > _SECONDS_BETWEEN_SYNCS:
                os.fsync(self._file.fileno())
                self._synced_at = time.monotonic()
        return offset

    def _load_entry(self, entry: dict[str, Any], offset: int, job: Fingerprint) -> None:
        if entry["version"] > FORMAT_VERSION:
            raise UsageError(
                f"{self.path} has format version {entry['version']}; this Tenon reads {FORMAT_VERSION}. Upgrade Tenon."
            )
        if (stored := (entry["version"], entry["job"])) not in self.jobs:
            if entry["version"] == 1:
                part = checkpoint_v1.changed_part(job, entry["job"])
            else:
                part = first_difference(job.parts, entry["job"])
            if part:
                raise self.changed(_PARTS.get(part, part))
            self.jobs.append(stored)
        if "output" in entry:
            self.output_digest = entry["output"]
            return
        if not 0 <= (position := entry["row"]) < MAX_ROWS:
            raise ValueError(position)
        self._index(position, offset, int(entry["digest"], 16))
        if entry["final"]:
            self.retryable.discard(position)
        else:
            self.retryable.add(position)

    def _index(self, position: int, offset: int, digest: int) -> None:
        missing = position + 1 - len(self._offsets)
        self._digests.extend([0] * missing)
        self._offsets.extend([-1] * missing)
        self._digests[position] = digest
        self._offsets[position] = offset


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
