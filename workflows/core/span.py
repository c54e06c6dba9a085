"""Places in a text, and finding them."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property


@dataclass(frozen=True)
class Rectangle:
    """A place on a page, as fractions of its width and height from the top left corner."""

    page: int
    left: float
    top: float
    right: float
    bottom: float


@dataclass(frozen=True)
class Span:
    """`text[start:end]`, counted in characters. `ambiguous` means that the same words stand elsewhere too."""

    start: int
    end: int
    text: str
    page: int | None = None
    ambiguous: bool = field(default=False, compare=False)
    rectangles: tuple[Rectangle, ...] = field(default=(), compare=False, repr=False)
    """Where the words stand in a PDF or a scan, one rectangle for each line."""


_RADICAL = re.compile("[\u2e80-\u2fd5\uf900-\ufad9]")


def fold_radicals(text: str) -> str:
    """Replace the look-alike radicals of PDFs (⼈ for 人), one character for one, so that offsets hold."""
    return _RADICAL.sub(lambda match: unicodedata.normalize("NFKC", match[0]), text)


def _fold(character: str) -> str:
    # Decomposed, so that "é" matches "e" with a combining accent although each character is folded alone.
    return unicodedata.normalize("NFKD", character)


class Source:
    """A text in which values are looked up: exactly, or else up to Unicode compatibility forms."""

    def __init__(self, text: str) -> None:
        self.text, self._exact = text, _Searched(text)
        self._found: dict[str, list[tuple[int, int]]] = {}

    def find(self, value: str) -> list[tuple[int, int]]:
        """Where `value` stands, in order. Places that cut a word or a number count only if there are no others."""
        if value not in self._found:
            places = (self._exact.places(value) or self._find_folded(value)) if value.strip() else []
            self._found[value] = self._whole(places) or places
        return self._found[value]

    def find_whole(self, value: str) -> list[tuple[int, int]]:
        return self._whole(self.find(value))

    def _whole(self, places: list[tuple[int, int]]) -> list[tuple[int, int]]:
        return [(start, end) for start, end in places if self._is_edge(start) and self._is_edge(end)]

    def _is_edge(self, offset: int) -> bool:
        pair = self.text[max(offset - 1, 0) : offset + 1]
        return len(pair) < 2 or not (pair.isascii() and (pair.isalpha() or pair.isdigit()))

    @cached_property
    def _folded(self) -> tuple["_Searched", dict[int, int]]:
        """The folded text, and the original offset of each folded offset that lies between two characters."""
        pieces = [_fold(character) for character in self.text]
        offsets, length = {}, 0
        for index, piece in enumerate(pieces):
            if not unicodedata.combining(piece[0]):
                offsets[length] = index
            length += len(piece)
        offsets[length] = len(pieces)
        return _Searched("".join(pieces)), offsets

    def _find_folded(self, value: str) -> list[tuple[int, int]]:
        folded, offsets = self._folded
        places = folded.places("".join(map(_fold, value)))
        return [(offsets[start], offsets[end]) for start, end in places if start in offsets and end in offsets]


class _Searched:
    """A long text is indexed once it has been searched so often that an index would have been cheaper."""

    def __init__(self, text: str) -> None:
        self.text, self._searches = text, 0

    def places(self, value: str) -> list[tuple[int, int]]:
        """In order, and not overlapping."""
        self._searches += 1
        indexed = self._searches > 100 and len(self.text) > 50_000
        places: list[tuple[int, int]] = []
        for start in self._index(value) if indexed else self._scan(value):
            if not places or start >= places[-1][1]:
                places.append((start, start + len(value)))
        return places

    def _scan(self, value: str) -> Iterator[int]:
        start = self.text.find(value)
        while start >= 0:
            yield start
            start = self.text.find(value, start + len(value))

    @cached_property
    def _index(self) -> Callable[[str], list[int]]:
        from workflows.core.trigrams import Trigrams

        return Trigrams(self.text).starts
