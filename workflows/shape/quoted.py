"""Quoted fields: the model writes words of the text, and code reads them as a string, a number or a date."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from functools import cached_property
from typing import Any, Literal, Self

from workflows.core.pointer import to_json
from workflows.core.quotes import Range, Source
from workflows.shape.outline import UNITS, Node, types_of, values_of
from workflows.values import Conventions, Mention, NumberMention, find_dates, find_numbers, read_date, read_number

ValueKind = Literal["string", "integer", "number", "decimal", "date"]

_LABEL_WORD = (
    r"(?:sub|grand )?total|amount|balance|price|sum|cost|fee|tax|vat|net|gross|due|paid|payable|invoice|order|issued?"
    r"|signed|date|quantity|qty|of|is|on|价税|[合总小共]计|总?[金价]额|[总单]价|价款|税额|数量|签订|开票|日期|[为是]|[(（]?[大小]写[)）]?"
)
_LABEL = re.compile(rf"[^\d\n]*[:：]\s*|(?:(?:{_LABEL_WORD})\s*)+", re.IGNORECASE)


@dataclass(frozen=True)
class QuoteType:
    """What a field's words are read as, and the units that they must carry, if any."""

    kind: ValueKind
    units: tuple[str, ...] = ()

    @classmethod
    def of(cls, branch: Node, json_type: str) -> Self | None:
        """None for a JSON type that cannot be quoted."""
        units = tuple(branch.get(UNITS, ()))
        if json_type == "string":
            return cls(branch["format"], units) if branch.get("format") in ("date", "decimal") else cls("string")
        if json_type in ("integer", "number") and values_of(branch) is None:
            return cls("integer" if json_type == "integer" else "number", units)
        return None

    @classmethod
    def all_of(cls, branch: Node) -> list[Self]:
        return [one for json_type in types_of(branch) or ["string"] if (one := cls.of(branch, json_type))]

    def readings(self, mention: Mention[Any]) -> list[Any]:
        """The mention's readings that this field can hold."""
        if self.units and isinstance(mention, NumberMention) and not mention.carries(self.units):
            return []
        if "‰" in self.units and mention.text.endswith("‰"):
            return [mention.readings[-1]]
        return [one for one in mention.readings if self.kind != "integer" or one == int(one)]

    def as_json(self, reading: Any) -> Any:
        if isinstance(reading, date):
            return reading.isoformat()
        if self.kind == "decimal":
            return f"{reading:f}"
        return int(reading) if self.kind == "integer" or reading.as_tuple().exponent >= 0 else float(reading)

    def __str__(self) -> str:
        name = {"integer": "a whole number", "date": "a date"}.get(self.kind, "a number")
        return f"{name} in {' or '.join(self.units)}" if self.units else name


@dataclass(frozen=True)
class QuoteMatch:
    """A field's value as JSON, the places of its words, and the other ways in which they can be read."""

    value: Any
    places: list[Range]
    others: tuple[Any, ...] = ()
    read_only: str | None = None
    """The words that gave the value, if the quote has more and they could not be read."""

    @property
    def doubt(self) -> str | None:
        if self.read_only:
            return f"only {to_json(self.read_only)} could be read, and the quote's other words may change it"
        if self.others:
            return f"the words can be read as {' or as '.join(map(str, (self.value, *self.others)))}"
        return None


class QuoteError(ValueError):
    """Why some words cannot be a field's quote."""


class ValueSource(Source):
    """A text in which numbers and dates are looked up too. `context` may hold a "locale" and a date "on"."""

    def __init__(self, text: str, context: Mapping[str, Any] | None = None, *, cuts: bool = False) -> None:
        super().__init__(text, cuts=cuts)
        self.context = dict(context or {})
        self._matches: dict[tuple[Any, QuoteType], QuoteMatch] = {}

    @cached_property
    def conventions(self) -> Conventions:
        on, locale = self.context.get("on"), self.context.get("locale")
        return Conventions.of(self.text, locale, on if isinstance(on, date) else None)

    def excerpt(self, text: str) -> "ValueSource":
        """A part of the text, whose numbers and dates are read by the conventions of the whole."""
        return _Excerpt(text, self)

    def mentions(self, field: QuoteType) -> list[Mention[Any]]:
        return self._dates if field.kind == "date" else self._numbers

    def match(self, written: Any, field: QuoteType) -> QuoteMatch:
        """`written` is a quote or, as in an example, the value that some words read as. Raises QuoteError."""
        if (written, field) not in self._matches:
            self._matches[written, field] = self._match(written, field)
        return self._matches[written, field]

    def mentions_of(self, value: Any, field: QuoteType) -> list[Mention[Any]]:
        """The words that read as a JSON value."""
        with suppress(ValueError, ArithmeticError, TypeError):
            reading = date.fromisoformat(value) if field.kind == "date" else Decimal(str(value))
            index = self._dates_by_value if field.kind == "date" else self._numbers_by_value
            return [one for one in index.get(reading, ()) if reading in field.readings(one)]
        return []

    def _match(self, written: Any, field: QuoteType) -> QuoteMatch:
        places = self.find(written) if isinstance(written, str) else []
        if field.kind == "string" and places:
            return QuoteMatch(self.text[slice(*places[0])], places)
        if read := [(place, found) for place in places if (found := self._readings(place, field))]:
            value, *others = map(field.as_json, read[0][1])
            return QuoteMatch(value, [place for place, found in read if found == read[0][1]], tuple(others))
        if partly := next(filter(None, (self._partly_read(place, field) for place in places)), None):
            return partly
        if field.kind != "string" and (mentions := self.mentions_of(written, field)):
            clearest = min((field.readings(one) for one in mentions), key=len)
            others = [field.as_json(one) for one in clearest if not self._is_reading(written, one)]
            has_its_type = isinstance(written, str) == (field.kind in ("date", "decimal"))
            value = written if has_its_type else field.as_json(Decimal(str(written)))
            return QuoteMatch(value, [bare_range(one) for one in mentions], tuple(others))
        raise QuoteError(self._why_not(written, field, places))

    @staticmethod
    def _is_reading(value: Any, reading: Any) -> bool:
        return bool(reading.isoformat() == value if isinstance(reading, date) else reading == Decimal(str(value)))

    def _readings(self, place: Range, field: QuoteType) -> list[Any]:
        """A quote may leave out a number's unit, but not its sign or its scale: 5 is not the 5 of "5 million"."""
        if mention := self._only_mention(place, field):
            return field.readings(replace(mention, readings=self._with_other_words(mention, place)))
        inside = self._overlapping(place, field)
        if inside or field.units:
            return []
        words = self.text[slice(*place)]
        found = (read_date if field.kind == "date" else read_number)(words, self.conventions)
        return field.readings(Mention(*place, words, found))

    def _only_mention(self, place: Range, field: QuoteType) -> Mention[Any] | None:
        """The mention that a quote holds, if it holds all of one and nothing of another."""
        inside = self._overlapping(place, field)
        if len(inside) != 1:
            return None
        start, end = bare_range(inside[0])
        return inside[0] if place[0] <= start and end <= place[1] else None

    def _other_words(self, mention: Mention[Any], place: Range) -> tuple[str, str]:
        """What a quote has before and after its mention. A label such as "Total:" does not count."""
        before = self.text[place[0] : mention.start]
        return "" if _LABEL.fullmatch(before) else before, self.text[mention.end : place[1]]

    def _with_other_words(self, mention: Mention[Any], place: Range) -> tuple[Any, ...]:
        """What the whole quote reads as. Every word of it counts."""
        before, after = self._other_words(mention, place)
        if not (before or after):
            return mention.readings
        if not isinstance(mention, NumberMention):
            # The mention may have its year from elsewhere in the text.
            days = (read_date(f"{before} {day} {after}", self.conventions) for day in mention.readings)
            return tuple(day for some in days for day in some)
        whole = read_number(before + mention.text + after, self.conventions)
        # A dash or brackets that the text does not clearly use as a sign leave both readings open.
        return tuple(dict.fromkeys(whole + mention.readings)) if whole else ()

    def _partly_read(self, place: Range, field: QuoteType) -> QuoteMatch | None:
        """A mention's value, where the quote's other words cannot be read but hold no figure."""
        mention = self._only_mention(place, field)
        if mention is None or not (readings := field.readings(mention)):
            return None
        rest = " ".join(self._other_words(mention, place))
        if re.search(r"\d", rest) or find_numbers(rest):
            return None
        return QuoteMatch(field.as_json(readings[0]), [place], read_only=mention.text)

    def _overlapping(self, place: Range, field: QuoteType) -> list[Mention[Any]]:
        mentions = self.mentions(field)
        first = bisect_right(mentions, place[0], key=lambda one: one.end)
        return mentions[first : bisect_left(mentions, place[1], key=lambda one: one.start)]

    def _why_not(self, written: Any, field: QuoteType, places: list[Range]) -> str:
        if not isinstance(written, str):
            return f"no words of the text read as {to_json(written)}; quote the words of {field}"
        shown = to_json(written[:80])
        if not places:
            whole = self.surrounding(written)
            return f"{shown} is " + (
                f"only a part of {to_json(whole)}; copy whole words and numbers"
                if whole
                else "not in the text; copy it exactly"
            )
        inside = self._overlapping(places[0], field)
        if len(inside) == 1 and field.readings(inside[0]) and not self._only_mention(places[0], field):
            return f"{shown} is only a part of {to_json(inside[0].text)}; copy all of it"
        return f"{shown} cannot be read as {field}"

    @cached_property
    def _numbers(self) -> list[Mention[Any]]:
        return list(find_numbers(self.text, self.conventions))

    @cached_property
    def _dates(self) -> list[Mention[Any]]:
        return list(find_dates(self.text, self.conventions))

    @cached_property
    def _numbers_by_value(self) -> dict[Any, list[Mention[Any]]]:
        return _by_value(self._numbers)

    @cached_property
    def _dates_by_value(self) -> dict[Any, list[Mention[Any]]]:
        return _by_value(self._dates)


class _Excerpt(ValueSource):
    def __init__(self, text: str, whole: ValueSource) -> None:
        super().__init__(text, whole.context)
        self._whole = whole

    @cached_property
    def conventions(self) -> Conventions:
        return self._whole.conventions


def bare_range(mention: Mention[Any]) -> Range:
    """Where a mention stands, without a number's currency and unit."""
    return (
        (mention.bare_start, mention.bare_end) if isinstance(mention, NumberMention) else (mention.start, mention.end)
    )


def _by_value(mentions: list[Mention[Any]]) -> dict[Any, list[Mention[Any]]]:
    found = defaultdict(list)
    for mention in mentions:
        for reading in mention.readings:
            found[reading].append(mention)
    return found
