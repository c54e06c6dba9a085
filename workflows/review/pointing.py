"""What a person points at in a text, and the values that they vouch for although the text does not give them."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from workflows.core import pointer
from workflows.core.quotes import Range
from workflows.shape.quoted import QuoteError, QuoteMatch, QuoteType, ValueSource, bare_range
from workflows.values import Mention, find_dates, find_numbers, read_date, read_number

# "2 100.00" is more often a quantity and a price, so a plain space joins digits only before a decimal comma.
_DIGITS = r"(?:\d{1,3}(?:[ \xa0\u202f]\d{3})+,\d+|\d{1,3}(?:[\xa0\u202f]\d{3})+(?:\.\d+)?|\d+(?:[.,/:'’-]\d+)*)"
_CURRENCY = r"(?:[$€£¥￥] ?)?"
FIGURE = (
    rf"[(（]{_CURRENCY}{_DIGITS}[)）]"
    rf"|(?<![\w-])[-−–－](?: ?[$€£¥￥] ?)?{_DIGITS}"
    rf"|(?<![A-Za-z0-9]){_DIGITS}(?:[-−](?![\w-])|(?![A-Za-z0-9]))"
)
"""A pattern for a figure with its sign, its brackets and its separators."""

_FIGURE = re.compile(FIGURE)
_REACH = 60


def whole_figure(source: ValueSource, selected: Range, kind: QuoteType) -> Range:
    """The selection, grown to the whole of each figure that it touches: a click on 9,32 takes -9,32."""
    start, end = selected
    near = _FIGURE.finditer(source.text, max(start - _REACH, 0), end + _REACH)
    ranges = [found.span() for found in near] if kind.kind != "date" else []
    ranges += [bare_range(mention) for mention in source.mentions(kind)]
    touched = [one for one in ranges if one[0] < end and start < one[1]]
    return min([start, *(one[0] for one in touched)]), max([end, *(one[1] for one in touched)])


def read_words(words: str, kind: QuoteType, source: ValueSource, *, may_have_label: bool) -> Any:
    """The likeliest reading as JSON, or None. A label may have been selected with a figure, but is never typed."""
    is_date = kind.kind == "date"
    read = read_date if is_date else read_number
    mentions: list[Any] = [Mention(0, len(words), words, read(words, source.conventions))]
    if not mentions[0].readings and may_have_label:
        mentions = list((find_dates if is_date else find_numbers)(words, source.conventions))
    readings = kind.readings(mentions[0]) if len(mentions) == 1 else []
    return kind.as_json(readings[0]) if readings else None


class VouchedSource(ValueSource):
    """A text that also gives the values which a person has overruled it with, or has pointed at in it.

    Pointing settles what the text leaves open, such as whether the brackets of (45.10) are a sign.
    """

    def vouch_for(self, value: Any, overruled: Iterable[str], pointed: Mapping[str, Range]) -> None:
        self._overruled = list(_leaves_at(value, overruled))
        self._pointed = [(leaf, pointed[place]) for place in pointed for leaf in _leaves_at(value, [place])]

    def match(self, written: Any, field: QuoteType) -> QuoteMatch:
        try:
            return super().match(written, field)
        except QuoteError:
            if written in self._overruled:
                return QuoteMatch(written, [])
            for leaf, (start, end) in self._pointed:
                words = self.text[start:end]
                if field.kind != "string" and leaf == written == read_words(words, field, self, may_have_label=True):
                    return QuoteMatch(written, [(start, end)])
            raise


def _leaves_at(value: Any, places: Iterable[str]) -> Iterator[Any]:
    for place in places:
        with suppress(LookupError, TypeError, ValueError):
            yield from (leaf for _, leaf in pointer.leaves(pointer.get(value, place)))
