"""`read_rows`: the rows of a JSON, CSV, Parquet or spreadsheet file, one at a time."""

import logging
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

from workflows.core.errors import InputError
from workflows.documents.encoding import StrPath, decode, opened
from workflows.documents.formats.delimited import IsHeader, RawRow, delimited_rows
from workflows.documents.formats.header import filled, guess_header
from workflows.documents.formats.parquet import parquet_rows
from workflows.documents.formats.totals import Totals
from workflows.documents.jsonl import read_jsonl_with_errors
from workflows.documents.signatures import OLE, ZIP, detect_suffix

logger = logging.getLogger(__name__)

JSONL = {".jsonl", ".ndjson"}
JSON = {".json", *JSONL}
WORKBOOKS = {".xlsx", ".xlsm", ".xls", ".ods"}
TABLE_SUFFIXES = {".csv", ".tsv", ".parquet", *JSONL, *WORKBOOKS}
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
    path: StrPath,
    *,
    column: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    keep_hidden: bool = False,
    header: int | None = None,
) -> Iterator[Row]:
    """Blank rows, and titles above the header, are skipped. Naming a `column` helps to find the header.

    So are rows of totals and a sheet's hidden rows, unless `keep_hidden` is set. A bad row carries its error;
    a file that cannot be read at all raises InputError. `header` is the line of the header, or 0 if there is none.
    """
    path = Path(path)
    is_header = _header_test(column)
    suffix = _table_suffix(path)
    if suffix in JSON:
        yield from _json_rows(path, column or "text", encoding)
        return
    if suffix == ".parquet":
        yield from (Row(number, cells) for number, cells in enumerate(parquet_rows(path), 1))
        return
    raw_rows = _raw_rows(path, suffix, is_header, encoding, sheet, keep_hidden)
    rows = _under_header(path, raw_rows, is_header, header, is_sheet=_is_sheet(path, suffix))
    yield from rows if keep_hidden else _without_totals(path, rows)


def header_choices(
    path: Path, *, column: str | None, encoding: str | None, sheet: str | None
) -> tuple[int, list[RawRow]]:
    """The line of the header that `read_rows` finds, or 0, and the rows that it chooses among, if there is a choice."""
    suffix = _table_suffix(path)
    if suffix in JSON or suffix == ".parquet":
        return 0, []
    is_header = _header_test(column)
    top = list(islice(_raw_rows(path, suffix, is_header, encoding, sheet, keep_hidden=False), _ROWS_ABOVE_HEADER))
    header = _header(top, is_header) if top else None
    return 0 if header is None else header.number, top


def _header_test(column: str | None) -> IsHeader:
    return lambda cells: column is not None and find_column(map(str, cells), column) is not None


def _table_suffix(path: Path) -> str:
    found = detect_suffix(path)
    return found if found in TABLE_SUFFIXES else path.suffix.lower()


def _is_sheet(path: Path, suffix: str) -> bool:
    return suffix in WORKBOOKS and not (suffix == ".xls" and is_text_export(path))


def _raw_rows(
    path: Path, suffix: str, is_header: IsHeader, encoding: str | None, sheet: str | None, keep_hidden: bool
) -> Iterator[RawRow]:
    if _is_sheet(path, suffix):
        from workflows.documents.formats.office.workbook import sheet_rows

        rows = sheet_rows(path, suffix, sheet, is_header, keep_hidden)
    elif suffix == ".xls":
        rows = _export_rows(path, encoding, is_header)
    else:
        rows = delimited_rows(path, encoding, is_header)
    # A lone "" is how a table of one column writes an empty cell.
    return (row for row in rows if filled(row) or row.cells == {0: ""})


def is_text_export(path: Path) -> bool:
    """Many a system's "export to Excel" is a web page or a TSV file with the suffix .xls, and Excel opens it."""
    with opened(path) as file:
        return not file.read(4).startswith((OLE, ZIP, b"\x09\x00", b"\x09\x02", b"\x09\x04", b"\x09\x08"))


def _export_rows(path: Path, encoding: str | None, is_header: IsHeader) -> Iterator[RawRow]:
    from workflows.documents.formats.html.reader import html_lines, page_encoding

    with opened(path) as file:
        data = file.read()
    text = decode(data, str(path), encoding or page_encoding(data))
    if not text.lstrip().startswith("<"):
        return delimited_rows(path, encoding, is_header)
    if "<table" not in text.lower() or "<Workbook" in text:
        raise InputError(
            f"{path} is XML, and not an XLS workbook. Open it in a spreadsheet program, and save it as XLSX."
        )
    lines = enumerate(html_lines(text), 1)
    return (RawRow(number, dict(enumerate(line.cells or [line.text]))) for number, line in lines)


def _json_rows(path: Path, column: str, encoding: str | None) -> Iterator[Row]:
    for number, value in read_jsonl_with_errors(path, encoding):
        if isinstance(value, dict | str):
            yield Row(number, value if isinstance(value, dict) else {column: value})
        elif isinstance(value, InputError):
            yield Row(number, {}, str(value))
        else:
            yield Row(number, {}, f"{path}, line {number}, is not a JSON object. Write one object a line.")


def _under_header(
    path: Path, rows: Iterator[RawRow], is_header: IsHeader, line: int | None, *, is_sheet: bool
) -> Iterator[Row]:
    if not (top := list(islice(rows, _ROWS_ABOVE_HEADER))):
        return
    header = _header(top, is_header) if line is None else _row_at(path, top, line)
    if header is None:
        yield from _without_header(path, chain(top, rows))
        return
    titles = filled(header)
    below = top[top.index(header) + 1 :]
    if is_sheet and below and any(is_header([below[0].cells.get(at)]) for at in titles if is_header([titles[at]])):
        # The column's name is merged over two rows, so the header has two.
        for at, title in filled(below.pop(0)).items():
            titles[at] = title if titles.get(at, title) == title else f"{titles[at]} {title}"
    last = max(titles, default=-1)

    def overflows(row: RawRow) -> bool:
        return not is_sheet and len(row.cells) != len(header.cells) and max(filled(row), default=-1) > last

    unnamed = {at: "" for row in below if not overflows(row) for at in filled(row)}
    names = _names(unnamed | titles)
    for row in chain(below, rows):
        if row.cells in (header.cells, {0: "```"}) and len(titles) > 1:
            continue  # The header again, where exports were joined, or the fence of an answer from a chat.
        cells, problem = {name: row.cells.get(at) for at, name in names.items()}, row.problem
        if overflows(row):
            problem = problem or f"has {len(row.cells)} cells but the header has {last + 1}. Put its text in quotes."
        elif strays := row.cells.keys() - names.keys():
            for at in sorted(strays & filled(row).keys()):
                cells[_unique("", at, cells)] = row.cells[at]
        yield Row(row.number, cells, problem and f"{path}, line {row.number}, {problem}")


def _without_totals(path: Path, rows: Iterator[Row]) -> Iterator[Row]:
    totals = Totals()
    lines = []
    for row in rows:
        if totals.is_total(filled(RawRow(row.line, dict(enumerate(row.cells.values()))))):
            lines.append(row.line)
        else:
            yield row
    if lines:
        listed = ", ".join(map(str, lines[:10])) + "…" * (len(lines) > 10)
        logger.warning("Passing over the rows of %s that hold totals: %s.", path, listed)


def _without_header(path: Path, rows: Iterable[RawRow]) -> Iterator[Row]:
    for row in rows:
        cells = {_unique("", at, {}): cell for at, cell in sorted(row.cells.items())}
        yield Row(row.number, cells, row.problem and f"{path}, line {row.number}, {row.problem}")


def _header(top: list[RawRow], is_header: IsHeader) -> RawRow | None:
    """A title has one cell, even where it is the column's name. But so has the header above one column of prose."""
    if named := [row for row in top if is_header(row.cells.values())]:
        return next((row for row in named if len(filled(row)) > 1), named[0])
    return guess_header(top)


def _row_at(path: Path, top: list[RawRow], line: int) -> RawRow | None:
    if line == 0:
        return None
    for row in top:
        if row.number == line:
            return row
    raise InputError(f"{path}, line {line}, cannot be the header: it is not among the first {len(top)} filled rows.")


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def _names(titles: dict[int, Any]) -> dict[int, str]:
    positions: dict[str, int] = {}
    for at in sorted(titles):
        positions[_unique(str(titles[at]).strip(), at, positions)] = at
    return {at: name for name, at in positions.items()}


def _unique(title: str, at: int, taken: dict[str, Any]) -> str:
    name = title or f"column {at + 1}"
    return f"{name} ({at + 1})" if name in taken else name
