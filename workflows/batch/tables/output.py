"""Rows as lines of text: JSON Lines, CSV or TSV."""

import codecs
import csv
import io
import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from workflows.batch.row import BatchRow, record_of
from workflows.batch.tables.columns import Columns
from workflows.documents.tables import JSONL
from workflows.documents.writing import delimited_line

TableRow: TypeAlias = tuple[Mapping[str, Any], BatchRow]
"""The input's own cells, and the row that was made from it."""

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
TEXT_SUFFIXES = {*JSONL, *_SEPARATORS}

_PRINTED = (
    *("id", "value", "sources", "confidence", "attempts", "was_fixed", "needs_review", "error", "model", "run_id"),
    *("adjustments", "unsourced", "read", "waiting", "escalated_from"),
)
_OF_A_SOURCE = ("start", "end", "text", "page", "rectangles")


def printed(row: BatchRow) -> dict[str, Any]:
    """The line that stands for a row."""
    record = record_of(row)
    record["sources"] = {
        place: {key: span[key] for key in _OF_A_SOURCE if span[key] not in (None, [])}
        for place, span in record["sources"].items()
    }
    return {key: record[key] for key in _PRINTED if key in record}


class TextFormat:
    """The bytes of a file that can grow one row at a time."""

    def __init__(self, suffix: str, columns: Columns) -> None:
        self._separator, self._columns = _SEPARATORS.get(suffix), columns

    def header(self) -> bytes:
        if self._separator is None:
            return b""
        # Without the byte-order mark, Excel reads UTF-8 in the system's code page.
        return delimited_line(self._columns.names, self._separator).encode("utf-8-sig", "backslashreplace")

    def line(self, cells: Mapping[str, Any], row: BatchRow) -> bytes:
        if self._separator is None:
            line = json.dumps(printed(row), ensure_ascii=False) + "\n"
        else:
            line = delimited_line(self._columns.cells(row, cells), self._separator)
        return line.encode(errors="backslashreplace")

    def edits(self, path: Path, rows: Iterable[TableRow], compare_inputs: bool) -> Iterator[bool | None]:
        """For each row of the file: whether someone has edited it, or None if `rows` has none to compare it with.

        Values are compared, not bytes: an older Tenon wrote fewer keys, and may have read the input differently.
        """
        expected = iter(rows)
        with path.open("rb") as file:
            lines = (line for line in file if line.endswith(b"\n"))  # Any other was torn by a kill.
            if self._separator is None:
                for line in lines:
                    row = next(expected, None)
                    yield row and not _is_printed_from(line, row[1])
                return
            csv.field_size_limit(max(csv.field_size_limit(), min(path.stat().st_size, 2**31 - 1)))
            table = csv.reader(codecs.iterdecode(lines, "utf-8-sig", "replace"), delimiter=self._separator)
            names = self._columns.names
            header, ours = next(table, names), len(names) - len(self._columns.inputs)
            start = 0 if compare_inputs else -ours
            yield header[start:] != names[start:]
            for found in table:
                if (row := next(expected, None)) is None:
                    yield None
                    continue
                line_text = self.line(*row).decode()
                (cells,) = csv.reader(io.StringIO(line_text, newline=""), delimiter=self._separator)
                # A kill can also tear a cell just after a line break inside it.
                is_torn = 0 < len(found) <= len(cells) and found[-1].endswith("\n") and not file.peek(1)
                is_torn = is_torn and cells[len(found) - 1].startswith(found[-1])
                yield found[start:] != cells[start:] and not is_torn


def _is_printed_from(line: bytes, row: BatchRow) -> bool:
    try:
        found = json.loads(line)
        return bool(found["value"] == row.value and _is_part_of(found, printed(row)))
    except (ValueError, LookupError, TypeError):
        return False


def _is_part_of(part: Any, whole: Any) -> bool:
    if isinstance(part, dict) and isinstance(whole, dict):
        return all(key in whole and _is_part_of(item, whole[key]) for key, item in part.items())
    return bool(part == whole)
