"""Excel 97-2003 sheets, by xlrd."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import xlrd

from workflows.documents.encoding import opened
from workflows.documents.formats.damage import damage_reported, locked
from workflows.documents.formats.office.sheet import Sheet, SheetCell, SheetRow, rich_text
from workflows.documents.formats.office.xlsx import CellStyle
from workflows.documents.formats.typography import Font, Script

_SCRIPTS: dict[int, Script] = {1: "super", 2: "sub"}


@contextmanager
def xls_sheets(path: Path) -> Iterator[list[Sheet]]:
    with opened(path) as file, damage_reported(path, "XLS"):
        data = file.read()
        try:
            book = xlrd.open_workbook(
                file_contents=data,
                logfile=io.StringIO(),
                formatting_info=True,
                ragged_rows=True,
                ignore_workbook_corruption=True,  # Export libraries write a container that only Excel forgives.
            )
        except xlrd.XLRDError as error:
            if "encrypted" in str(error) or "EncryptedPackage".encode("utf-16-le") in data:
                raise locked(path) from None
            raise
        fonts = [Font(font.name, _SCRIPTS.get(font.escapement), bool(font.struck_out)) for font in book.font_list]
        styles = [
            CellStyle(fonts[xf.font_index], _number_format(book.format_map[xf.format_key])) for xf in book.xf_list
        ]
        yield [Sheet(one.name, not one.visibility, partial(_rows, one, fonts, styles)) for one in book.sheets()]


def _number_format(entry: Any) -> str:
    return str(entry.format_str or ("yyyy-mm-dd" if entry.type == xlrd.formatting.FDT else "General"))


def _rows(sheet: Any, fonts: list[Font], styles: list[CellStyle]) -> Iterator[SheetRow]:
    heights = {(top, left): bottom - top for top, bottom, left, _ in sheet.merged_cells}
    hidden = {column for column, info in sheet.colinfo_map.items() if info.hidden}
    for row in range(sheet.nrows):
        cells = {}
        for column, kind in enumerate(sheet.row_types(row)):
            if kind in (xlrd.XL_CELL_EMPTY, xlrd.XL_CELL_BLANK):
                continue
            value, style = sheet.cell_value(row, column), styles[sheet.cell_xf_index(row, column)]
            if kind == xlrd.XL_CELL_TEXT:
                changes = [(start, fonts[font]) for start, font in sheet.rich_text_runlist_map.get((row, column), [])]
                runs = pairwise([(0, style.font), *changes, (len(value), style.font)])
                value = rich_text((value[start:end], font) for (start, font), (end, _) in runs if start < end)
            else:
                value = None if style.font.hidden else _value(kind, value, style, since_1904=bool(sheet.book.datemode))
            if value != "":
                cells[column] = SheetCell(value, style.number_format, heights.get((row, column), 1), column in hidden)
        yield SheetRow(row + 1, cells, row in sheet.rowinfo_map and bool(sheet.rowinfo_map[row].hidden))


def _value(kind: int, number: float, style: CellStyle, *, since_1904: bool) -> Any:
    if kind == xlrd.XL_CELL_BOOLEAN:
        return bool(number)
    if kind == xlrd.XL_CELL_ERROR:
        return xlrd.error_text_from_code.get(number, "#N/A")
    return style.value_of(number, since_1904=since_1904)
