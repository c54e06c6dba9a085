"""A labelled row's text: in one of its cells, or in the file that it names."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path, PureWindowsPath
from typing import Any

from workflows.core.errors import InputError
from workflows.documents.document import Document, only_pages
from workflows.documents.reading import DOCUMENT_SUFFIXES
from workflows.documents.tables import JSON, Row, find_column, read_rows
from workflows.extract.input_document import read_input
from workflows.extract.labels.row_label import text_in
from workflows.values import Conventions

FILE = "file"
_PAGES = re.compile(r"#page=([0-9]{1,6})(?:-([0-9]{1,6}))?\Z")
_ROWS_FOR_CONVENTIONS, _SHORT_CELL = 300, 30
_MOST_SEARCHED = 200_000  # Files below a table's folder.


def labelled_rows(
    path: Path, column: str = "text", sheet: str | None = None, encoding: str | None = None
) -> Iterator[Row]:
    """The rows under the header that has `column` or "file". A filter that was left on hides none."""

    def read(name: str) -> Iterator[Row]:
        return read_rows(path, column=name, encoding=encoding, sheet=sheet, keep_hidden=True)

    if path.suffix.lower() in JSON:
        return read(column)
    # Results from documents have no column of texts, and a workbook's sheet of records may have one.
    for name in (column, FILE):
        first = next(read(name), Row(0, {}))
        if find_column(first.cells, name) and not find_column(first.cells, "tenon_item"):
            return read(name)
    return read("tenon_review")


def row_of(number: int, line: Any) -> Row:
    return Row(number, {str(key): cell for key, cell in line.items()} if isinstance(line, Mapping) else {})


def file_named(row: Row) -> str | None:
    """A result that came from a document has its path as its id, and with it the pages of one of several."""
    id = text_in(row.get("id"))
    path, pages = split_pages(id)
    is_path = Path(path).suffix.lower() in DOCUMENT_SUFFIXES
    if is_path and pages:
        return id
    return text_in(row.get(FILE)).strip() or (id if is_path else None)


def split_pages(name: str) -> tuple[str, range | None]:
    """`scan.pdf#page=3-4` as its path and its pages."""
    found = _PAGES.search(name)
    if found is None:
        return name, None
    return name[: found.start()], range(int(found[1]), int(found[2] or found[1]) + 1)


def conventions_of(rows: Iterable[Row]) -> Conventions:
    """How a table writes its numbers and dates: its 25/03/2021 says which day its 03/04/2021 is."""
    cells = (cell for row in islice(rows, _ROWS_FOR_CONVENTIONS) for cell in row.cells.values())
    return Conventions.of("\n".join(cell for cell in cells if isinstance(cell, str) and len(cell) < _SHORT_CELL))


class MissingFileError(InputError):
    """No file has the name that a row gives, or several do."""


@dataclass
class NamedFiles:
    """The files that the rows of a table in `folder` name."""

    folder: Path = field(default_factory=Path)
    encoding: str | None = None
    _last: tuple[str, Document] | None = None
    """The rows of one file's documents follow each other, and a scan takes seconds to read."""

    def read(self, name: str) -> Document:
        """Raises InputError."""
        path, pages = split_pages(name)
        if self._last is None or self._last[0] != path:
            self._last = path, read_input(self._find(path), self.encoding)
        document = self._last[1]
        if pages is None:
            return document
        if not pages or pages.start < 1 or pages[-1] > len(document.pages):
            raise MissingFileError(f"{name} names pages that the file does not have: it has {len(document.pages)}.")
        return only_pages(document, pages)

    def _find(self, name: str) -> Path:
        """The path is relative to the table, or else to where an extraction ran: here, or a folder above the table."""
        for base in (self.folder, Path(), *self.folder.resolve().parents):
            if os.path.isfile(path := base / name):  # noqa: PTH113 (Path's raises on a long name)
                return path
        return file_called(name, self._by_name)

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        paths: list[Path] = []
        for folder, inner, names in os.walk(self.folder):
            inner[:] = [name for name in inner if not name.startswith(".")]
            paths += [Path(folder, name) for name in names]
            if len(paths) > _MOST_SEARCHED:
                break
        return by_name(paths)


def by_name(paths: list[Path]) -> dict[str, list[Path]]:
    """Documents by their names, with and without the suffix."""
    found = defaultdict(list)
    for path in paths:
        if path.suffix.lower() in DOCUMENT_SUFFIXES:
            found[path.name.casefold()].append(path)
            found[path.stem.casefold()].append(path)
    return found


def file_called(name: str, files: dict[str, list[Path]]) -> Path:
    """Books name a file in another letter case, without its suffix, or by its path on another machine."""
    *folders, last = PureWindowsPath(name.casefold()).parts or [""]
    found = files.get(last, [])
    for depth, folder in enumerate(reversed(folders), 2):
        if len(found) > 1:
            found = [path for path in found if len(path.parts) >= depth and path.parts[-depth].casefold() == folder]
    if not found:
        raise MissingFileError(f"{name} is not there. Put it in the table's folder, or give its whole path.")
    if len(found) > 1:
        raise MissingFileError(f"{name} can be {found[0]} or {found[1]}. Give its folder and its suffix.")
    return found[0]
