"""An Excel sheet as lists of cells."""

import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

from openpyxl import load_workbook
from openpyxl.utils.escape import unescape

from workflows.core.errors import InputError
from workflows.documents.formats.office.package import office_file

logger = logging.getLogger(__name__)

MAX_UNPACKED_MEGABYTES = 2_000
_SAMPLE_ROWS = 50


def read_sheet(
    path: Path, name: str | None, is_header: Callable[[list[Any]], bool]
) -> Iterator[tuple[int, list[Any], None]]:
    """The sheet of that name, or else the first visible one that has the header."""
    with office_file(path, "XLSX", MAX_UNPACKED_MEGABYTES) as file:
        with warnings.catch_warnings(action="ignore"):  # About styles and extensions, which are not read.
            book = load_workbook(file, read_only=True, data_only=True)
        with closing(book):
            yield from _rows(_choose(path, book.worksheets, name, is_header))


def _choose(path: Path, sheets: list[Any], name: str | None, is_header: Callable[[list[Any]], bool]) -> Any:
    if name is not None:
        for sheet in sheets:
            if sheet.title.casefold() == name.casefold():
                return sheet
        raise InputError(f'{path} has no sheet "{name}" (it has: {", ".join(sheet.title for sheet in sheets)}).')
    visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    filled = [(sheet, top) for sheet in visible if (top := list(islice(_rows(sheet), _SAMPLE_ROWS)))]
    tables = [sheet for sheet, top in filled if any(is_header(cells) for _, cells, _ in top)]
    if len(tables) > 1:
        others = ", ".join(sheet.title for sheet in tables[1:])
        logger.warning(
            'Reading only the sheet "%s" of %s, not %s. Name another with --sheet.', tables[0].title, path, others
        )
    return [*tables, *(sheet for sheet, _ in filled), *sheets][0]


def _rows(sheet: Any) -> Iterator[tuple[int, list[Any], None]]:
    sheet.reset_dimensions()  # Some programs write a size that is too small, and rows would be lost.
    for number, cells in enumerate(sheet.iter_rows(), 1):
        if any(cell.value is not None for cell in cells):
            yield number, [_value(cell) for cell in cells], None


def _value(cell: Any) -> Any:
    if isinstance(cell.value, str):
        return unescape(cell.value).replace("\r\n", "\n")
    if type(cell.value) is int and len(cell.number_format) > 1 and set(cell.number_format) == {"0"}:
        return str(cell.value).zfill(len(cell.number_format))  # An id that is shown with leading zeros.
    return cell.value
