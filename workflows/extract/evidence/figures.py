"""Reasons to doubt a number or a date that the text itself gives, whether the field is quoted or plain."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import cached_property
from typing import Any

from workflows.core.errors import FieldError
from workflows.core.pointer import to_json
from workflows.core.quotes import Range
from workflows.shape.quoted import QuoteType, ValueSource
from workflows.values import Mention, NumberMention
from workflows.values.surroundings import Surroundings

_NUMBER = QuoteType("number")
_DATE = QuoteType("date")
_MOST_PLACES = 20  # Of a value that stands in the text many times.


@dataclass(frozen=True)
class Figure:
    """A number or a date of a result, with the places where its words stand."""

    value: Any
    type: QuoteType
    places: list[Range]
    is_quoted: bool


@dataclass
class FigureCheck:
    source: ValueSource
    figures: Mapping[str, Figure]

    def reasons(self) -> Iterator[FieldError]:
        for place, figure in self.figures.items():
            if reason := self._reason(figure):
                yield FieldError(place, reason)

    def _reason(self, figure: Figure) -> str | None:
        is_date = figure.type.kind == "date"
        if not figure.places:
            return self._swapped(figure.value) if is_date else self._rescaled(figure.value)
        if is_date and not figure.is_quoted and (reason := self._ambiguous(figure.value)):
            return reason
        # One place with nothing beside it is enough: the value may have come from there.
        beside = self._beside_date if is_date else self._beside_number
        reasons = [beside(place) for place in figure.places[:_MOST_PLACES]]
        return reasons[0] if all(reasons) else None

    def _ambiguous(self, value: str) -> str | None:
        readings = min((one.readings for one in self.source.mentions_of(value, _DATE)), key=len, default=())
        return f"the words can be read as {' or as '.join(map(str, readings))}" if len(readings) > 1 else None

    def _swapped(self, value: str) -> str | None:
        with suppress(ValueError):
            day = date.fromisoformat(value)
            other = day.replace(month=day.day, day=day.month)
            for mention in self.source.mentions_of(other.isoformat(), _DATE):
                return f"the text has {to_json(mention.text)}, which is {other}"
        return None

    def _rescaled(self, value: Any) -> str | None:
        with suppress(ArithmeticError):
            if mention := self._scaled_by_digits.get(_digits(Decimal(str(value)))):
                return f"the text has {to_json(mention.text)}, which is {mention.readings[0]:f}"
        return None

    def _beside_date(self, place: Range) -> str | None:
        words = self._around.offset(*place)
        return words and f"the text counts from this date: {to_json(words)}"

    def _beside_number(self, place: Range) -> str | None:
        index = bisect_left(self._numbers, place[0] + 1, key=lambda one: one.end)
        following = self._numbers[index : index + 2]
        if not following or following[0].start >= place[1]:
            # The reader leaves out the 3 of 3-5万, because it is not three.
            return self._range(place, following[0]) if following else None
        mention = following[0]
        whole = min(place[0], mention.start), max(place[1], mention.end)
        if self._takes_a_scale(mention) and (words := self._around.scale(*whole)):
            return f"the text gives this figure in {to_json(words)}, and the value is not scaled"
        if following[1:] and not self._is_held(following[1]) and _rises(mention, following[1]):
            return self._range(whole, following[1]) or self._range_below(index)
        return self._range_below(index)

    def _range_below(self, index: int) -> str | None:
        """The range whose upper end this is, unless the result holds the lower end too."""
        high = self._numbers[index]
        low = self._numbers[index - 1] if index else None
        if low and (reason := self._range((low.start, low.end), high)):
            return reason if _rises(low, high) and not self._is_held(low) else None
        unread = self._around.number_before(high.start)
        return self._range(unread, high) if unread and high.is_scaled else None

    def _range(self, low: Range, high: Mention[Any]) -> str | None:
        if not self._around.is_range(low, high.start):
            return None
        return f"it is only one end of the range {to_json(self.source.text[low[0] : high.end])}"

    def _is_held(self, mention: Mention[Any]) -> bool:
        return not self._held.isdisjoint(mention.readings)

    @staticmethod
    def _takes_a_scale(mention: NumberMention) -> bool:
        """A year does not, nor a figure with a scale or a unit of its own. A bare currency sign is no such unit."""
        has_unit = any(unit not in "$€£¥￥₹" for unit in mention.units)
        return not (mention.is_scaled or has_unit or re.fullmatch(r"(19|20)\d\d", mention.text))

    @cached_property
    def _held(self) -> set[Decimal]:
        held = set()
        for figure in self.figures.values():
            with suppress(ArithmeticError):
                held.add(Decimal(str(figure.value)))
        return held

    @cached_property
    def _around(self) -> Surroundings:
        return Surroundings(self.source.text)

    @cached_property
    def _numbers(self) -> list[NumberMention]:
        return [one for one in self.source.mentions(_NUMBER) if isinstance(one, NumberMention)]

    @cached_property
    def _scaled_by_digits(self) -> dict[tuple[int, ...], NumberMention]:
        return {_digits(one.readings[0]): one for one in reversed(self._numbers) if one.is_scaled}


def _digits(number: Decimal) -> tuple[int, ...]:
    """The same for 92.4 and 924,000."""
    return number.normalize().as_tuple().digits


def _rises(low: NumberMention, high: NumberMention) -> bool:
    return low.readings[0] < high.readings[0] <= (abs(low.readings[0]) + 1) * 100
