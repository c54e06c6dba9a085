"""Finding a value in a text that does not write it in quite the same way."""

import copy
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, Literal

from rapidfuzz import fuzz
from rapidfuzz.distance import Levenshtein

from workflows.core.pointer import put, to_json
from workflows.core.quotes import Range, units

MatchKind = Literal["exact", "respelled", "similar", "apart", "not found", "invalid"]

_REASONS: dict[MatchKind, str] = {
    "exact": "which is in the text",
    "respelled": "which the text writes with other spaces, punctuation or letter case",
    "similar": "which the text writes a little differently",
    "apart": "whose words stand apart in the text",
    "not found": "but no words of the text read as that",
    "invalid": "which the schema does not allow",
}
_LEAST_SIMILARITY = 78  # Of 100. One misread letter in five passes, and a word that only rhymes does not.
_SHORTEST_SIMILAR = 5  # Letters and digits. A shorter value is similar to too many words.
_LONGEST_SIMILAR = 300  # The search takes the square of this for each letter of the text.
_SLACK = 3  # Words by which each end of the nearest stretch may move.


@dataclass(frozen=True)
class LabelMatch:
    """How the value at `pointer` stands in its text.

    It is `respelled` if only letter case, spaces or punctuation differ, and `similar` if a few letters do, as after
    OCR. Either has the text's own `words`. It is `apart` if the text has all of its words, but not in one place.
    """

    pointer: str
    value: Any
    kind: MatchKind
    words: str | None = None

    def __str__(self) -> str:
        return f"{to_json(self.value)[:100]} in {self.pointer[1:] or 'its value'}, {_REASONS[self.kind]}"

    @property
    def is_found(self) -> bool:
        return self.kind in ("exact", "respelled", "similar")


def with_own_words(expected: Any, matches: Iterable[LabelMatch]) -> Any:
    """`expected`, with the text's own words for each string that the text writes differently."""
    value = copy.deepcopy(expected)
    for match in matches:
        if match.words is not None:
            value = put(value, match.pointer, match.words)
    return value


class LooseText:
    """A text as only its letters and digits. A match starts and ends where a word does, so it is a valid quote."""

    def __init__(self, text: str) -> None:
        self._text = text

    def match(self, place: str, value: str) -> LabelMatch:
        key = _letters(value)
        if not key:
            return LabelMatch(place, value, "not found")
        if found := self._equal(key, value):
            return LabelMatch(place, value, "respelled", self._with_marks(found, value))
        if found := self._similar(key):
            return LabelMatch(place, value, "similar", self._with_marks(found, value))
        words = [word for word in map(_letters, value.split()) if word]
        if len(words) > 1 and all(self._equal(word, word) for word in words):
            return LabelMatch(place, value, "apart")
        return LabelMatch(place, value, "not found")

    @cached_property
    def _words(self) -> "_Words":
        pieces = []
        edges = [0]
        ranges = []
        start = 0
        for unit in units(self._text):
            if letters := _letters(unit):
                pieces.append(letters)
                edges.append(edges[-1] + len(letters))
                ranges.append((start, start + len(unit)))
            start += len(unit)
        return _Words("".join(pieces), edges, ranges)

    def _equal(self, key: str, value: str) -> Range | None:
        """Of the places, the one that is written most like `value`."""
        words = self._words
        places = []
        start = words.letters.find(key)
        while start >= 0:
            first = bisect_left(words.edges, start)
            after = bisect_left(words.edges, start + len(key))
            if words.edges[first] == start and words.edges[after] == start + len(key):
                places.append(words.range_of(first, after))
            start = words.letters.find(key, start + 1)
        if key.isdecimal():  # 12.50 is not 1250, and neither are two cells that hold 12 and 50.
            places = [place for place in places if _figures(self._text[slice(*place)]) == _figures(value)]
        return max(places, key=lambda place: fuzz.ratio(value, self._text[slice(*place)]), default=None)

    def _similar(self, key: str) -> Range | None:
        words = self._words
        if not _SHORTEST_SIMILAR <= len(key) <= _LONGEST_SIMILAR:
            return None
        near = fuzz.partial_ratio_alignment(key, words.letters, score_cutoff=_LEAST_SIMILARITY)
        if near is None:
            return None
        first = bisect_right(words.edges, near.dest_start) - 1
        after = bisect_left(words.edges, near.dest_end)
        firsts = range(max(first - _SLACK, 0), first + _SLACK + 1)
        afters = range(max(after - _SLACK, 0), min(after + _SLACK + 1, len(words.edges)))
        stretches = [(first, after) for first, after in product(firsts, afters) if first < after]

        def distance(stretch: Range) -> tuple[int, int]:
            letters = words.letters_of(*stretch)
            return Levenshtein.distance(key, letters), abs(len(key) - len(letters))

        best = min(stretches, key=distance)
        letters = words.letters_of(*best)
        if fuzz.ratio(key, letters) < _LEAST_SIMILARITY or _has_other_digits(key, letters):
            return None
        return words.range_of(*best)

    def _with_marks(self, place: Range, value: str) -> str:
        """The words at `place`, with the brackets or other marks that `value` has at its ends too."""
        start, end = place
        value = value.strip()
        if start and not value[0].isalnum() and self._text[start - 1] == value[0]:
            start -= 1
        if not value[-1].isalnum() and self._text[end : end + 1] == value[-1]:
            end += 1
        return self._text[start:end]


@dataclass(frozen=True)
class _Words:
    """Each word's `ranges` in the text, and the `edges` between the words in `letters`."""

    letters: str
    edges: list[int]
    ranges: list[Range]

    def letters_of(self, first: int, after: int) -> str:
        return self.letters[self.edges[first] : self.edges[after]]

    def range_of(self, first: int, after: int) -> Range:
        return self.ranges[first][0], self.ranges[after - 1][1]


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text).casefold()))


def _figures(text: str) -> str:
    return "".join(one for one in unicodedata.normalize("NFKC", text) if one.isdigit() or one in ".|\n")


def _has_other_digits(key: str, letters: str) -> bool:
    """OCR takes a digit for a letter. Another digit, or one more or less, makes another number."""
    for edit in Levenshtein.editops(key, letters):
        old = "" if edit.tag == "insert" else key[edit.src_pos]
        new = "" if edit.tag == "delete" else letters[edit.dest_pos]
        if (old + new).isdecimal():
            return True
    return False
