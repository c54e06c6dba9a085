"""Sources: where in the text each value stands. The fields of one record are looked for in the same row or sentence."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from typing import Any

from workflows.core import pointer
from workflows.core.errors import FieldError
from workflows.core.quotes import Range
from workflows.core.span import Span
from workflows.shape.outline import Outline, values_of
from workflows.shape.quoted import QuoteType, ValueSource, bare_range

_ROW_END = re.compile(r"\n|[。；！？]|[.;!?](?= +[^a-z\d\s])")
_ANCHORS = 40  # Places that are tried for a record, from the previous record on.
_RECORD_ROWS = 12  # How far apart the lines of one record can be.


def figure_type(outline: Outline, place: str, value: Any) -> QuoteType | None:
    """How words would be read for a number or a date that is not quoted. None for any other value."""
    if isinstance(value, int | float) and not isinstance(value, bool):
        return QuoteType("number")
    branches = outline.at(place) if isinstance(value, str) and value[-1:].isdigit() else []
    types = (QuoteType.of(branch, "string") for branch in branches if values_of(branch) is None)
    return next((one for one in types if one and one.kind != "string"), None)


def places_of(value: Any, figure: QuoteType | None, source: ValueSource) -> list[Range]:
    """Where a value that is not quoted stands all the same."""
    if figure is not None:
        return [bare_range(mention) for mention in source.mentions_of(value, figure)]
    return source.find(value) if isinstance(value, str) else []


@dataclass
class Locator:
    """Chooses one of each value's places. `within` gives the stretches that were shown for a value, if not all."""

    text: str
    places: Mapping[str, list[Range]]
    within: Mapping[str, list[Range]]
    _chosen: dict[str, Range] = field(default_factory=dict)
    _rows: dict[str, int] = field(default_factory=dict)
    """A record → the row in which it stands."""
    _used: set[tuple[str, Range]] = field(default_factory=set)

    def spans(self) -> dict[str, Span]:
        after, shown = 0, None
        for record, group in groupby(self.places, _record_of):
            members = list(group)
            for leaves in [members] if record else [[one] for one in members]:
                if shown != (shown := self.within.get(leaves[0])):
                    after = shown[0][0] if shown else 0
                after = self._locate(record, leaves, after)
        return {
            place: Span(start, end, self.text[start:end], ambiguous=len(self.places[place]) > 1)
            for place in self.places
            for start, end in [self._chosen[place]]
        }

    def strays(self, figures: set[str]) -> list[FieldError]:
        """Those of `figures` that stand only in the row of another record of the same list."""
        owners = {(pointer.parent(record), row): record for record, row in self._rows.items()}
        return [
            FieldError(place, f"it stands in the row of {other}, not in its own")
            for place in self._chosen
            if place in figures and (record := _record_of(place)) in self._rows
            if (row := self._row(self._chosen[place][0])) != self._rows[record]
            if (other := owners.get((pointer.parent(record), row)))
        ]

    def repeats(self, numbers: Mapping[str, Any]) -> list[FieldError]:
        """Records that mostly hold numbers which earlier records of their list have used up."""
        found, users = [], defaultdict[tuple[str, str, Any], list[str]](list)
        for record, group in groupby(numbers, _record_of):
            own, taken = list(group), []
            for place in own if record else ():
                earlier = users[pointer.parent(record), place.removeprefix(record), numbers[place]]
                taken += earlier[:1] if len(earlier) >= len(self.places[place]) else []
                earlier.append(record)
            # One number may well be shared, as in "Ann and Bob get 5 each".
            if len(taken) > 1 and 2 * len(taken) >= len(own):
                found.append(FieldError(record, f"it repeats the numbers of {taken[0]} more often than the text does"))
        return found

    def _locate(self, record: str, leaves: list[str], after: int) -> int:
        """Place the rarest leaf where most of the others share its row, and those beside it. Returns where they end."""
        anchor = min(leaves, key=lambda place: len(self.places[place]))
        tried = self._following(anchor, after, _ANCHORS if len(leaves) > 1 else 1)
        if len(leaves) == 1:
            self._chosen[anchor] = tried[0]
            return tried[0][1]
        bounds = max(
            (self._bounds(one[0]) for one in tried), key=lambda row: sum(bool(self._in_row(one, row)) for one in leaves)
        )
        self._rows[record], offset, own = (
            self._row(bounds[0]),
            after if bounds[0] <= after < bounds[1] else bounds[0],
            set(),
        )
        for place in leaves:
            found = self._in_row(place, bounds) or self._nearest(place, bounds)
            chosen = min(
                found, key=lambda one: (one in own, (pointer.field_of(place), one) in self._used, one[0] < offset)
            )
            self._chosen[place], offset = chosen, max(chosen[1], bounds[0]) if chosen[0] < bounds[1] else offset
            self._used.add((pointer.field_of(place), chosen))
            own.add(chosen)
        return offset

    def _following(self, place: str, after: int, count: int) -> list[Range]:
        """The first places from `after` on. If there are none, the first in what was shown, or the first of all."""
        places, shown = self.places[place], self.within.get(place) or [(0, len(self.text))]
        for offset in (after, 0):
            found = [
                one
                for start, end in shown
                for first in [bisect_left(places, (max(start, offset), 0))]
                for one in places[first : first + count]
                if one[1] <= end
            ]
            if found:
                return found[:count]
        return places[:count]

    def _in_row(self, place: str, bounds: Range) -> list[Range]:
        places = self.places[place]
        first = bisect_left(places, (bounds[0], 0))
        return [one for one in places[first : first + _ANCHORS] if one[0] < bounds[1]]

    def _nearest(self, place: str, bounds: Range) -> list[Range]:
        """In a record of several lines, the very nearest place can be a neighbouring record's."""
        if place in self._paired:
            return [self._paired[place]]
        places, row, name = self.places[place], self._row(bounds[0]), pointer.field_of(place)
        at = bisect_left(places, (bounds[0], 0))
        around = places[max(at - 1, 0) : at + 1]
        free = [one for one in around if (name, one) not in self._used and abs(self._row(one[0]) - row) <= _RECORD_ROWS]
        return [min(free or around, key=lambda one: max(bounds[0] - one[1], one[0] - bounds[1]))]

    @cached_property
    def _paired(self) -> dict[str, Range]:
        """Where a value stands in the text just as often as in one field of the records, they pair off in order."""
        users = defaultdict(list)
        for place, places in self.places.items():
            users[pointer.field_of(place), places[0]].append(place)
        return {
            place: self.places[place][index]
            for alike in users.values()
            for index, place in enumerate(alike)
            if len(self.places[place]) == len(alike)
        }

    @cached_property
    def _starts(self) -> list[int]:
        """A table's row is one row, whatever punctuation its cells hold."""
        starts, offset = [], 0
        for line in self.text.splitlines(keepends=True):
            inner = [] if "|" in line or "\t" in line else [match.end() for match in _ROW_END.finditer(line.rstrip())]
            starts += [offset, *(offset + end for end in inner)]
            offset += len(line)
        return [*starts, offset + 1]

    def _row(self, offset: int) -> int:
        return bisect_right(self._starts, offset) - 1

    def _bounds(self, offset: int) -> Range:
        return self._starts[row := self._row(offset)], self._starts[row + 1]


def _record_of(place: str) -> str:
    """The innermost list item that is an object and holds `place`; empty if there is none."""
    match = re.match(r".*/\d+(?=/\D)", place)
    return match[0] if match else ""
