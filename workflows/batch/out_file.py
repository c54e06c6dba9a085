"""The command's --out file, which is made from the checkpoint beside it. An edit to it is never overwritten."""

import hashlib
import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import takewhile
from pathlib import Path
from typing import Any

from workflows.batch import checkpoint_v1
from workflows.batch.checkpoint import Checkpoint, JobChangedError
from workflows.batch.corrections import Corrections
from workflows.batch.fingerprint import Fingerprint
from workflows.batch.inputs import Inputs
from workflows.batch.item import Item
from workflows.batch.own.results import table_shape
from workflows.batch.row import BatchRow
from workflows.batch.tables.columns import MODEL, Columns
from workflows.batch.tables.output import TEXT_SUFFIXES, TableRow, TextFormat
from workflows.batch.tables.writing import check_table, write_table
from workflows.core.errors import UsageError
from workflows.core.privacy import private_opener
from workflows.documents.tables import JSONL
from workflows.documents.writing import errors_naming
from workflows.shape.shape import Shape

logger = logging.getLogger(__name__)

Write = Callable[[Item, BatchRow], object]


def checkpoint_of(out: Path) -> Path:
    return out.with_name(f"{out.name}.checkpoint")


def check_out(out: Path, overwrite: bool) -> None:
    """What can be refused before any input is read."""
    check_table(out)
    if out.exists() and not (overwrite or checkpoint_of(out).exists()):
        raise _exists(out)


class OutputFile:
    """A text file grows as rows end, in input order. Any other cannot, and is written after the last.

    So is a table with no `shape`, whose columns are known only once all of a user's workflow's results are.
    """

    def __init__(
        self, path: Path, inputs: Inputs, shape: Shape[Any] | None, checkpoint: Checkpoint, is_cascade: bool = False
    ) -> None:
        self.path = path
        self.inputs = inputs
        self.shape = shape
        self.checkpoint = checkpoint
        known = shape or Shape({})
        self._model_column = [Columns(known, inputs.columns).unused(MODEL)] if is_cascade else []
        self._columns = [*inputs.columns, *self._model_column]
        self._text = None
        if (suffix := path.suffix.lower()) in (JSONL if shape is None else TEXT_SUFFIXES):
            self._text = TextFormat(suffix, Columns(known, self._columns))

    def resume(
        self, job: Fingerprint, overwrite: bool, corrections: Corrections | None = None, limit: int | None = None
    ) -> None:
        """Go on from the checkpoint, or refuse. `overwrite` starts again only a job that has nothing left to do.

        A `limit` is no part of the job, so a later run can raise it. It never takes finished rows out of the file.
        """
        checkpoint = self.checkpoint
        inputs = self.inputs
        self._load(job, overwrite)
        inputs.keep_first(limit and max(limit, len(checkpoint)))
        check_table(self.path, inputs.count)
        may_replace = overwrite or not self.path.exists()
        if not may_replace and not len(checkpoint):
            raise _exists(self.path)
        is_edited = not may_replace and self._is_edited()
        checkpoint.keep_matching(inputs.row_digests)
        corrected = {} if corrections is None else corrections.changes(checkpoint)
        is_finished = checkpoint.count_done() == inputs.count and not corrected
        if is_edited and (self._text or not is_finished):
            raise UsageError(
                f"{self.path} may hold changes of yours. Move it away, and the same command will write it again "
                "from the checkpoint, running only the rows that still need it."
            )
        if overwrite or not is_finished:
            self.path.unlink(missing_ok=True)
        if overwrite and corrections is None and all(row in checkpoint for row in range(inputs.count)):
            checkpoint.clear()
            inputs.keep_first(limit)
        for position, row in corrected.items():
            checkpoint.add(position, inputs.row_digests[position], row)
        if corrections is not None:
            logger.info("The review queue changes %d of the rows.", len(corrected))

    @contextmanager
    def writing(self) -> Iterator[Write]:
        if (text := self._text) is None:
            yield lambda item, row: None
            if self.path.exists():
                logger.info("%s was already finished, and is left as it is.", self.path)
            else:
                shape = self.shape or table_shape(self.checkpoint.rows())
                write_table(self.path, shape, self._rows(range(self.inputs.count)), self._columns)
                self.checkpoint.add_output(self._digest())
            return
        file = open(self.path, "wb", opener=private_opener)  # noqa: SIM115

        def write(item: Item, row: BatchRow) -> None:
            with errors_naming(self.path):
                file.write((b"" if file.tell() else text.header()) + text.line(*self._row(item, row)))
                file.flush()

        try:
            yield write
        finally:
            with suppress(OSError):  # On a full disk it tries again the write that has already raised.
                file.close()
            if self.path.exists() and not self.path.stat().st_size:
                self.path.unlink()

    def _load(self, job: Fingerprint, overwrite: bool) -> None:
        try:
            self.checkpoint.resume(job)
            is_version_1 = {version for version, _ in self.checkpoint.jobs} == {1}
            if is_version_1 and self._reads_differently() and not self._has_same_files():
                raise self.checkpoint.changed("input")
        except JobChangedError as error:
            if not overwrite:
                reason = str(error).partition(" since ")[0]
                raise UsageError(
                    f"{reason} since {self.path} was begun. Name another file, or start again with --overwrite."
                ) from None
            self.checkpoint.clear()

    def _reads_differently(self) -> bool:
        return any(self.inputs.rows_digest not in job["input"] for _, job in self.checkpoint.jobs)

    def _has_same_files(self) -> bool:
        checkpoint = self.checkpoint
        digests = self.inputs.row_digests
        are_same = (row < len(digests) and not checkpoint.differs(row, digests[row]) for row in checkpoint.positions())
        saved = zip(are_same, checkpoint.rows(), strict=True)
        return checkpoint_v1.has_same_files(checkpoint_of(self.path), saved, self.inputs)

    def _is_edited(self) -> bool:
        """Whether the file holds anything that the checkpoint does not."""
        if self._text is None:
            return self._digest() != self.checkpoint.output_digest
        rows = self._rows(takewhile(self.checkpoint.__contains__, range(len(self.checkpoint))))
        edits = set(self._text.edits(self.path, rows, compare_inputs=not self._reads_differently()))
        # After a power cut, the file can hold rows that the checkpoint has lost.
        return True in edits or (None in edits and all(row in self.checkpoint for row in range(self.inputs.count)))

    def _rows(self, rows: Iterable[int]) -> Iterator[TableRow]:
        items = iter(self.inputs)
        return (self._row(next(items, Item(row)), self.checkpoint.read(row)) for row in rows)

    def _row(self, item: Item, row: BatchRow) -> TableRow:
        return item.cells | dict.fromkeys(self._model_column, row.model), row

    def _digest(self) -> str:
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def _exists(path: Path) -> UsageError:
    return UsageError(f"{path} already exists. Name another file, or replace it with --overwrite.")
