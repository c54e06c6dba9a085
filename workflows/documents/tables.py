"""`read_rows`: the rows of a JSONL, CSV, TSV or XLSX file, one at a time."""

import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any

from workflows.core.errors import InputError
from workflows.documents.encoding import StrPath
from workflows.documents.formats.delimited import Cells, read_cells
from workflows.documents.jsonl import read_jsonl_with_errors

JSONL = {".jsonl", ".ndjson"}
JSON = {".json", *JSONL}
WORKBOOKS = {".xlsx", ".xlsm"}
TABLE_SUFFIXES = {".csv", ".tsv", *JSONL, *WORKBOOKS}
_ROWS_ABOVE_HEADER = 30


@dataclass(frozen=True)
class Row:
    """`line` is where it starts in the file or the sheet. A row that could not be read has an `error`."""

    line: int
    cells: dict[str, Any]
    error: str | None = None

    def get(self, column: str) -> Any:
        """The cell in that column, whatever the letter case of its name; None where there is none."""
        name = find_column(self.cells, column)
        return None if name is None else self.cells[name]


def find_column(names: Iterable[str], wanted: str) -> str | None:
    alike = [name for name in names if _folded(name) == _folded(wanted)]
    return wanted if wanted in alike else next(iter(alike), None)


def is_table(path: StrPath, column: str | None = None, encoding: str | None = None) -> bool:
    """A .json file is a table if its first row has the column `text`, or if a `column` is named. Else it is a text."""
    if (suffix := Path(path).suffix.lower()) != ".json":
        return suffix in TABLE_SUFFIXES
    try:
        return column is not None or find_column(next(read_rows(path, encoding=encoding)).cells, "text") is not None
    except (InputError, StopIteration):
        return False


def read_rows(
    path: StrPath, *, column: str | None = None, encoding: str | None = None, sheet: str | None = None
) -> Iterator[Row]:
    """Blank rows, and titles above the header, are skipped. Naming a `column` helps to find the header.

    A bad row carries its error; a file that cannot be read at all raises InputError.
    """
    path = Path(path)

    def is_header(cells: list[Any]) -> bool:
        return column is not None and find_column(map(str, cells), column) is not None

    if path.suffix.lower() in JSON:
        yield from _json_rows(path, column or "text", encoding)
        return
    lines: Iterator[Cells]
    if path.suffix.lower() in WORKBOOKS:
        from workflows.documents.formats.office.workbook import read_sheet

        lines = read_sheet(path, sheet, is_header)
    else:
        lines = read_cells(path, encoding, is_header)
    # A lone "" is how a table of one column writes an empty cell.
    lines = (line for line in lines if _width(line[1]) or line[1] == [""])
    if not (top := list(islice(lines, _ROWS_ABOVE_HEADER))):
        return
    header = _header([line for line in top if is_header(line[1])], top)
    names = _names(header[1])
    for number, cells, problem in chain(top[top.index(header) + 1 :], lines):
        if cells == header[1] and len(names) > 1:
            continue  # The header again, where exports were joined.
        if _width(cells[len(names) :]) and path.suffix.lower() in WORKBOOKS:
            names = _names([*names, *[None] * (len(cells) - len(names) - 1), f"column {len(cells)}"])
        elif _width(cells[len(names) :]):
            problem = problem or f"has {len(cells)} cells but the header has {len(names)}. Put its text in quotes."
        row = dict(zip_longest(names, cells[: len(names)]))
        yield Row(number, row, problem and f"{path}, line {number}, {problem}")


def _json_rows(path: Path, column: str, encoding: str | None) -> Iterator[Row]:
    for number, value in read_jsonl_with_errors(path, encoding):
        if isinstance(value, dict | str):
            yield Row(number, value if isinstance(value, dict) else {column: value})
        elif isinstance(value, InputError):
            yield Row(number, {}, str(value))
        else:
            yield Row(number, {}, f"{path}, line {number}, is not a JSON object. Write one object a line.")


def _header(named: list[Cells], top: list[Cells]) -> Cells:
    """A title has one cell, even where it is the column's name. But so has the header above one column of prose."""
    if named:
        return next((line for line in named if _width(line[1]) > 1), named[0])
    wide = next((line for line in top if _width(line[1]) > 1), top[0])
    return wide if all(len(line[1]) == len(wide[1]) for line in top[top.index(wide) :]) else top[0]


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def _width(cells: list[Any]) -> int:
    return sum(cell is not None and bool(str(cell).strip()) for cell in cells)


def _names(header: list[Any]) -> list[str]:
    """A name for every column up to the last named one, with no two alike."""
    given = ["" if cell is None else str(cell).strip() for cell in header]
    while given and not given[-1]:
        given.pop()
    names: dict[str, None] = {}
    for position, name in enumerate(given, 1):
        name = name or f"column {position}"
        names[f"{name} ({position})" if name in names else name] = None
    return list(names)
