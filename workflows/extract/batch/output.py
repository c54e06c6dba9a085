"""A record as the command prints it, and the --out file, which is made from the checkpoint beside it."""

import json
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain, takewhile
from pathlib import Path

from workflows.core.errors import UsageError
from workflows.documents.tables import JSONL
from workflows.documents.writing import MAX_SHEET_ROWS, delimited_line, write_workbook
from workflows.extract.batch.checkpoint import Checkpoint, JobChangedError
from workflows.extract.batch.columns import Columns
from workflows.extract.batch.inputs import Inputs
from workflows.extract.batch.item import Item, Record

logger = logging.getLogger(__name__)

_PRINTED = ("id", "value", "sources", "confidence", "attempts", "was_fixed", "needs_review", "error", "model", "run_id")
_SEPARATORS = {".csv": ",", ".tsv": "\t"}

Write = Callable[[Item, Record], object]


def printed(record: Record) -> Record:
    """The line that stands for a record."""
    sources = {
        at: {key: span[key] for key in ("start", "end", "text", "page") if span[key] is not None}
        for at, span in record["sources"].items()
    }
    return {key: sources if key == "sources" else record[key] for key in _PRINTED}


def checkpoint_of(out: Path) -> Path:
    return out.with_name(f"{out.name}.checkpoint")


def check_out(out: Path, overwrite: bool) -> None:
    """What can be refused before any input is read."""
    if out.suffix.lower() not in (*JSONL, *_SEPARATORS, ".xlsx"):
        raise UsageError(f"--out must end in .jsonl, .csv, .tsv or .xlsx, and {out} does not.")
    if out.exists() and not (overwrite or checkpoint_of(out).exists()):
        raise _exists(out)


class OutputFile:
    """A text file grows as rows end, in input order. A workbook cannot, and is written after the last."""

    def __init__(self, path: Path, inputs: Inputs, columns: Columns, checkpoint: Checkpoint) -> None:
        self.path, self.inputs, self.columns, self.checkpoint = path, inputs, columns, checkpoint
        self.suffix = path.suffix.lower()
        if self.suffix == ".xlsx" and inputs.count >= MAX_SHEET_ROWS:
            raise UsageError(f"A sheet cannot hold {inputs.count:,} rows. Write a .csv or .jsonl file.")

    def resume(self, job: Mapping[str, str], overwrite: bool) -> None:
        """Go on from the checkpoint, or refuse. `overwrite` starts again, unless this very job was cut short."""
        try:
            self.checkpoint.resume(job)
        except JobChangedError as error:
            if not overwrite:
                reason = str(error).partition(" since ")[0]
                raise UsageError(
                    f"{reason} since {self.path} was begun. Name another file, or start again with --overwrite."
                ) from None
            self.checkpoint.clear()
        if overwrite:
            self.path.unlink(missing_ok=True)
            if all(row in self.checkpoint for row in range(self.inputs.count)):
                self.checkpoint.clear()
        elif self.path.exists() and not len(self.checkpoint):
            raise _exists(self.path)
        elif self.path.exists() and not self._can_stay():
            raise UsageError(
                f"{self.path} may hold changes of yours. Move it away, and the same command will write it again "
                "from the checkpoint, running only the rows that still need it."
            )

    @contextmanager
    def writing(self) -> Iterator[Write]:
        if self.suffix == ".xlsx":
            yield lambda item, record: None
            if self.path.exists():
                logger.info("%s was already finished, and is left as it is.", self.path)
            else:
                rows = (self.columns.row(record, item.cells) for item, record in self._pairs(range(self.inputs.count)))
                write_workbook(self.path, self.columns.names, rows)
            return
        with self.path.open("wb") as file:

            def write(item: Item, record: Record) -> None:
                file.write((b"" if file.tell() else self._header()) + self._line(item, record))
                file.flush()

            try:
                yield write
            finally:
                if not file.tell():
                    file.close()
                    self.path.unlink(missing_ok=True)

    def _can_stay(self) -> bool:
        """Whether the file that is there loses nothing: it holds only what the checkpoint gives, or is finished."""
        rows = range(self.inputs.count)
        if self.suffix == ".xlsx":
            return all(map(self.checkpoint.is_done, rows))
        lines = (self._line(*pair) for pair in self._pairs(takewhile(self.checkpoint.__contains__, rows)))
        with self.path.open("rb") as file:
            for expected in chain([self._header()], lines):
                if (found := file.read(len(expected))) != expected:
                    return expected.startswith(found) or b"\n" not in found + file.readline()  # Torn by a kill.
            return not file.read(1) or not all(row in self.checkpoint for row in rows)

    def _pairs(self, rows: Iterable[int]) -> Iterator[tuple[Item, Record]]:
        return zip(self.inputs, map(self.checkpoint.read, rows), strict=False)

    def _header(self) -> bytes:
        if self.suffix in JSONL:
            return b""
        # Without the byte-order mark, Excel reads UTF-8 in the system's code page.
        return delimited_line(self.columns.names, _SEPARATORS[self.suffix]).encode("utf-8-sig", "backslashreplace")

    def _line(self, item: Item, record: Record) -> bytes:
        if self.suffix in JSONL:
            line = json.dumps(printed(record), ensure_ascii=False) + "\n"
        else:
            line = delimited_line(self.columns.row(record, item.cells), _SEPARATORS[self.suffix])
        return line.encode(errors="backslashreplace")


def _exists(path: Path) -> UsageError:
    return UsageError(f"{path} already exists. Name another file, or replace it with --overwrite.")
