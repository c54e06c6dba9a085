"""Mending a valid reply: each object that has equations takes the reading of the text that adds up best."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from itertools import pairwise
from typing import Any

import regex

from workflows.core import pointer
from workflows.core.errors import FieldError
from workflows.core.quotes import Range
from workflows.extract.evidence.sources import Locator
from workflows.extract.sums.answer import Choice, ModelAnswer, NumberField, number_fields
from workflows.extract.sums.edits import TRIM_LINES, EditedReply
from workflows.extract.sums.lines import LinePlace, LineReader, LineReading, line_places, words_between
from workflows.extract.sums.lists import LineRun, ListReader
from workflows.extract.sums.rows import PrintedNumber, TextRows
from workflows.extract.sums.totals import TotalsReader
from workflows.extract.sums.unsettled import unsettled
from workflows.shape.equals.checking import SumChecker, printed_numbers
from workflows.shape.equals.equations import Equations
from workflows.shape.outline import VERBATIM, required_of, types_of, values_of
from workflows.shape.quoted import QuoteType, ValueSource, bare_range
from workflows.shape.shape import Shape, Validated

MAX_NUMBERS = 20_000
"""The sums of a text with more numbers are checked, but not mended."""
_ROWS_OF_A_RECORD = 12
_UNSURE = 0.7
_NAMES_A_LINE = regex.compile(r"(?i)descr|name|title|名称|品名")


def mend(shape: Shape[Any], valid: Validated[Any], source: ValueSource, reply: EditedReply) -> None:
    """Edit `reply`, which is what `valid` was made from."""
    if len(source.mentions(QuoteType("decimal"))) > MAX_NUMBERS:
        return
    spans = Locator(source.text, {place: match.places for place, match in valid.matches.items()}, {}).spans()
    places = {place: (span.start, span.end) for place, span in spans.items()}
    strings = {place: places[place] for place, _ in shape.verbatim_values(valid.data) if place in places}
    answer = ModelAnswer(shape, valid.data, dict(reply.evidence), strings, TextRows(source))
    _Mender(answer, reply, places, printed_numbers(source)).mend("", range(len(answer.rows.rows)))


class _Mender:
    def __init__(
        self, answer: ModelAnswer, reply: EditedReply, places: Mapping[str, Range], printed: list[Decimal]
    ) -> None:
        self._answer = answer
        self._reply = reply
        self._places = places
        self._printed = printed

    def mend(self, place: str, within: range, is_item: bool = False) -> None:
        """Mend the value at `place`, and all that it holds, from the rows in `within`."""
        data = self._answer.at(place)
        if isinstance(data, list):
            for index, rows in enumerate(self._rows_of_items(place, within)):
                if rows:
                    self.mend(pointer.child(place, index), rows, is_item=True)
        if not isinstance(data, dict):
            return
        equations = self._answer.shape.equations.at(place, data)
        has_list = any("/*" in term for equation in equations.values() for term in equation.terms)
        summed = None
        if equations and is_item and not has_list:
            self._mend_record(place, equations, within)
        elif equations:
            summed = self._mend_totals(place, equations, within)
        for name in data:
            if pointer.child(place, name) != summed:
                self.mend(pointer.child(place, name), within)

    def _rows_of_items(self, place: str, within: range) -> list[range]:
        """An item's rows run from its first quote to the next item's. One with no quote has none."""
        starts = []
        for index, item in enumerate(self._answer.at(place)):
            at = pointer.child(place, index)
            quotes = self._answer.strings(at).values() or [
                self._places[leaf] for leaf, _ in pointer.leaves(item, at) if leaf in self._places
            ]
            starts.append(min((self._answer.rows.row_at(start) for start, _ in quotes), default=None))
        stops = dict(pairwise([*sorted({start for start in starts if start is not None}), within.stop]))
        return [range(0) if start is None else range(start, stops[start]) for start in starts]

    def _mend_record(self, place: str, equations: Equations, within: range) -> None:
        """A list's item whose numbers only have to agree with each other."""
        rows = self._answer.rows.rows
        within = within[:_ROWS_OF_A_RECORD]
        row = next((index for index in within if rows[index].amounts), within.start)
        stop = next((index for index in within if index > row and rows[index].is_summary), within.stop)
        reader = LineReader(self._answer, self._fields(place, equations), SumChecker(equations, self._printed))
        line = LinePlace(place, row, range(within.start, stop))
        if readings := reader.readings(line, {}):
            self._put_line(place, line, reader, readings)
            self._put_words(place, line, readings[0], self._words_field(place))

    def _mend_totals(self, place: str, equations: Equations, within: range) -> str | None:
        """Returns the pointer of the list that was searched, if any."""
        reader = TotalsReader(self._answer, place, SumChecker(equations, self._printed), within)
        lists = reader.list_reader
        blank = self._blank_item(lists) if lists else None
        readings = reader.readings(may_add_lines=blank is not None)
        if readings:
            best, *rivals = readings
            self._reply.doubts += unsettled(reader, best, rivals)
            for name, choice in best.choices.items():
                self._put_number(place, place, reader.candidates[name].field, choice)
                if choice.number is not None:
                    self._reply.places[place + name] = bare_range(choice.number.mention)
            if lists and (best.run.lines or self._answer.at(lists.place)):
                self._mend_list(lists, best.run, blank or {})
        return lists.place if lists else None

    def _mend_list(self, lists: ListReader, run: LineRun, blank: Mapping[str, Any]) -> None:
        self._reply.rearrange(lists.place, [line.item for line in run.lines], blank)
        first = pointer.child(lists.place, 0)
        equations = self._answer.shape.equations.at(first, blank)
        fields = {field.pointer: field for field in self._fields(first, equations)}
        fields[lists.column.pointer] = lists.column
        reader = LineReader(self._answer, list(fields.values()), SumChecker(equations, self._printed))
        words_field = self._words_field(first)
        for index, (listed, line) in enumerate(zip(run.lines, line_places(self._answer, lists, run), strict=True)):
            if line is None:
                continue
            place = pointer.child(lists.place, index)
            amount = listed.amount.value if listed.amount else self._answer.number(f"{line.item}{lists.column.pointer}")
            if readings := reader.readings(line, {lists.column.pointer: Choice(amount, listed.amount, 0)}):
                self._put_line(place, line, reader, readings)
                self._put_words(place, line, readings[0], words_field)

    def _put_line(self, place: str, line: LinePlace, reader: LineReader, readings: Sequence[LineReading]) -> None:
        for field in reader.fields:
            self._put_number(line.item, place, field, readings[0].choices[field.pointer])
        if line.item and (doubt := reader.rival(line, readings)):
            self._reply.doubts.append(FieldError(place + doubt.pointer, doubt.message))

    def _put_number(self, old: str | None, new: str, field: NumberField, choice: Choice) -> None:
        """`old` and `new` are the pointers of the field's object before and after its list was rearranged."""
        said = None if old is None else self._answer.number(old + field.pointer)
        place = new + field.pointer
        if choice.value == said:
            return
        if choice.number is None:
            self._reply.put(place, None)
        elif field.is_quoted:
            self._reply.put(place, choice.number.mention.text)
        else:
            self._reply.put(place, field.type.as_json(choice.value))

    def _put_words(self, place: str, line: LinePlace, reading: LineReading, name: str | None) -> None:
        """A line's description stands in the line, and holds none of the numbers that the line has as fields."""
        if name is None:
            return
        rows = self._answer.rows
        numbers = reading.printed_as_fields + ([line.count] if line.count else [])
        said = self._answer.places.get(f"{line.item}{name}")
        if line.item and said is None:
            return  # It is null, or in the model's own words.
        words = None
        if said is not None and rows.row_at(said[0]) in line.rows:
            words = self._own_words(f"{line.item}{name}", said, numbers)
        words = words or self._words_of_row(line, numbers)
        if words is not None and words != said:
            self._reply.put(place + name, rows.text[slice(*words)], TRIM_LINES)

    def _own_words(self, place: str, said: Range, numbers: list[PrintedNumber]) -> Range | None:
        """The model's words without the line's numbers. Words that it was unsure of grow to their whole cell."""
        rows = self._answer.rows
        row = rows.rows[rows.row_at(said[0])]
        if self._answer.confidence(place) < _UNSURE and said[1] <= row.end:
            cells = words_between(rows.text, (row.start, row.end), {*numbers, *row.last_amounts})
            return next((cell for cell in cells if cell[0] < said[1] and said[0] < cell[1]), None)
        if " | " in rows.text[slice(*said)] or any(one.start < said[1] and said[0] < one.end for one in numbers):
            return next(iter(words_between(rows.text, said, numbers)), None)
        return said

    def _words_of_row(self, line: LinePlace, numbers: list[PrintedNumber]) -> Range | None:
        """The words in the amount's row or, if it has none, in the nearest row above."""
        rows = self._answer.rows
        for row in reversed(rows.rows[max(line.row - _ROWS_OF_A_RECORD, 0) : line.row + 1]):
            for words in words_between(rows.text, (row.start, row.end), {*numbers, *row.last_amounts}):
                return words
        return None

    def _fields(self, place: str, equations: Equations) -> list[NumberField]:
        return number_fields(self._answer.shape.outline, place, equations)

    def _words_field(self, item: str) -> str | None:
        """The pointer, from a list's item, of its first free text. A quoted one comes before any other."""
        outline = self._answer.shape.outline
        found = {}
        for holder in outline.at(item):
            for name, node in holder.get("properties", {}).items():
                for branch in outline.branches(node):
                    if "string" in types_of(branch) and "format" not in branch and values_of(branch) is None:
                        found[pointer.child("", name)] = (not branch.get(VERBATIM), not _NAMES_A_LINE.search(name))
        return min(found, key=found.__getitem__, default=None)

    def _blank_item(self, lists: ListReader) -> dict[str, Any] | None:
        """An item with every field null. None if a row of the text cannot fill all that an item must have."""
        outline = self._answer.shape.outline
        item = pointer.child(lists.place, 0)
        holders = [branch for branch in outline.at(item) if "properties" in branch]
        if len(holders) != 1:
            return None
        filled = {self._words_field(item), lists.column.pointer}
        blank: dict[str, Any] = {}
        for name, node in holders[0]["properties"].items():
            is_filled = pointer.child("", name) in filled
            if is_filled or outline.allows_null(node):
                blank[name] = None
            elif name in required_of(holders[0]):
                return None
        return blank
