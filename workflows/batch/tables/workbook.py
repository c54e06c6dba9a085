"""A batch as a workbook to check and correct: typed cells, each value's evidence in a note, and doubts tinted.

A list of records also gets a sheet of its own. So that an edit can be told in either place, the hidden sheet
"tenon" holds one JSON object a row: `{"version", "key", "sheets"}`, then `{"row", "field", "digests"}` for each record.
"""

import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from workflows.batch.row import BatchRow
from workflows.batch.tables.columns import Columns
from workflows.batch.tables.output import TableRow
from workflows.core import pointer
from workflows.documents.writing import NotedCell, SheetWriter, cell_text, new_workbook

FORMAT_VERSION = 1
RESULTS, HIDDEN, ROW, ITEM = "Results", "tenon", "tenon_row", "tenon_item"

_NOTE_LINES = 12
_LINE_CHARACTERS = 300


def cell_digest(value: Any) -> int:
    """The same for a value as it is written and as it is read back."""
    return zlib.crc32(" ".join(cell_text(value).split()).encode(errors="replace"))


def write_results(path: Path, columns: Columns, rows: Iterable[TableRow]) -> None:
    lists = {name: fields for name, place in columns.places.items() if (fields := columns.item_fields(place))}
    key = columns.unused(ROW)
    first = len(columns.inputs)
    texts = _text_columns(columns, columns.places.values(), first)
    with new_workbook(path) as book:
        results = book.add_sheet(RESULTS, [*columns.names, *[key] * bool(lists)], texts=texts)
        _offer_choices(results, columns, columns.places.values(), first)
        sheets = {}
        for name, fields in lists.items():
            places = _places(f"{columns.places[name]}/0", fields)
            texts = _text_columns(columns, places, 2)
            sheets[name] = book.add_sheet(name, [ROW, ITEM, *fields], avoid=HIDDEN, texts=texts)
            _offer_choices(sheets[name], columns, places, 2)
        if lists:
            hidden = book.add_sheet(HIDDEN, [HIDDEN], hidden=True)
            titles = {name: sheet.title for name, sheet in sheets.items()}
            hidden.append([{"version": FORMAT_VERSION, "key": key, "sheets": titles}])
        for number, (given, row) in enumerate(rows, 1):
            cells = columns.cells(row, given, typed=True)
            evidence = _Evidence(row)
            for position, (name, place) in enumerate(columns.places.items(), first):
                for index, item in enumerate(cells[position] or () if name in lists else ()):
                    values = [(item or {}).get(field) for field in lists[name]]
                    noted = map(evidence.cell, values, _places(f"{place}/{index}", lists[name]))
                    sheets[name].append([number, index + 1, *noted])
                    hidden.append([{"row": number, "field": name, "digests": list(map(cell_digest, values))}])
                cells[position] = evidence.cell(cells[position], place)
            reasons = [_line(one.pointer, one.message) for one in row.review_reasons]
            cells[-2] = NotedCell(cells[-2], _note(reasons), is_tinted=cells[-2])
            results.append([*cells, *[number] * bool(lists)])


def _places(place: str, fields: list[str]) -> list[str]:
    return [pointer.child(place, field) for field in fields]


def _text_columns(columns: Columns, places: Iterable[str], first: int) -> set[int]:
    return {position for position, place in enumerate(places, first) if columns.kind(place) == "string"}


def _offer_choices(sheet: SheetWriter, columns: Columns, places: Iterable[str], first: int) -> None:
    for position, place in enumerate(places, first):
        if choices := columns.choices(place):
            sheet.offer_choices(position, choices)


class _Evidence:
    """What a row says about each place in its value, the doubts first."""

    def __init__(self, row: BatchRow) -> None:
        doubts = [(one.pointer, one.message) for one in row.review_reasons if one.pointer]
        for one in row.conflicts:
            doubts.append((one.pointer, f"The text also gives {', '.join(map(pointer.to_json, one.others))}."))
        self._doubted = {place for place, _ in doubts}
        self._above_a_doubt = {above for place in self._doubted for above in _ancestors(place)}
        self._lines: dict[str, list[str]] = {}
        for place, text in [*doubts, *self._facts(row)]:
            for above in _ancestors(place):
                self._lines.setdefault(above, []).append(_line(place.removeprefix(above), text))

    @staticmethod
    def _facts(row: BatchRow) -> Iterator[tuple[str, str]]:
        for place, span in row.sources.items():
            details = [f"page {span.page}"] if span.page else []
            if (confidence := row.confidence.get(place)) is not None:
                details.append(f"confidence {confidence:.2f}")
            quote = " ".join(span.text.split())
            quote = quote[:_LINE_CHARACTERS] + "…" * (len(quote) > _LINE_CHARACTERS)
            yield place, f'"{quote}"' + (f" ({', '.join(details)})" if details else "")
        yield from ((place, "No words in the text read as this value.") for place in row.unsourced)
        for one in row.adjustments:
            was = "" if one.old is None else f" The model gave {pointer.to_json(one.old)}."
            yield one.pointer, f"Changed by the rule {one.rule}.{was}"
        yield from ((place, "Corrected in review.") for place in row.corrected or ())

    def cell(self, value: Any, place: str) -> NotedCell:
        is_doubtful = place in self._above_a_doubt or not self._doubted.isdisjoint(_ancestors(place))
        return NotedCell(value, _note(self._lines.get(place, [])), is_doubtful)


def _ancestors(place: str) -> list[str]:
    """The place itself among them."""
    parts = place.split("/")
    return ["/".join(parts[:count]) for count in range(1, len(parts) + 1)]


def _line(place: str, text: str) -> str:
    return f"{place[1:]}: {text}" if place else text


def _note(lines: list[str]) -> str:
    more = len(lines) - _NOTE_LINES
    return "\n".join([*lines[:_NOTE_LINES], *([f"And {more:,} more."] if more > 0 else [])])
