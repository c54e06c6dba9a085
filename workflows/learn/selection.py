"""Choosing the texts whose labels will teach a model most. It needs no model itself.

A text is worth the words that it shares with other texts and that no labelled or chosen text holds yet. Where a model
has read the texts, that worth is multiplied by the model's doubt.
"""

import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W\d_\u3040-\u30ff\u3400-\u9fff]+|\d+")
_CHARACTERS_READ = 20_000
_COVERED = 0.1  # What is left of a term's worth each time that a chosen text holds it.
_LENGTH_PENALTY = 0.5  # A long text holds more, but it also takes longer to label.
_LEAST_DOUBT, _LEAST_CONFIDENCE = 0.01, 0.01
# Two filled-in copies of one long form are very similar too, but they differ in many terms.
_DUPLICATE_SIMILARITY, _DUPLICATE_DIFFERENCES = 0.75, 24


class TextPool:
    """Texts to choose from, indexed by their terms."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._ids: dict[str, int] = {}
        self._bags = [
            np.array([self._ids.setdefault(term, len(self._ids)) for term in _terms(text)], dtype=np.int32)
            for text in texts
        ]
        self._sizes = np.array([len(bag) for bag in self._bags], dtype=np.int32)
        terms = np.concatenate([np.empty(0, np.int32), *self._bags])
        self._holders = np.repeat(np.arange(len(self._bags), dtype=np.int32), self._sizes)[np.argsort(terms)]
        self._frequency = np.bincount(terms)
        self._starts = np.cumsum(self._frequency) - self._frequency

    def choose(
        self, labelled: Iterable[str] = (), doubts: Mapping[int, float] | None = None, *, keep_duplicates: bool = False
    ) -> Iterator[int]:
        """Positions, the most useful first. The near-duplicates of labelled and chosen texts are left out.

        With `doubts`, only the texts that have one can be chosen.
        """
        # A term that only one text holds teaches little about the others, so garbled texts are not chosen.
        worth = np.log(self._frequency + 0.05)
        gains = np.array([worth[bag].sum() for bag in self._bags])
        weights, left = self._sizes**-_LENGTH_PENALTY, np.full(len(self._bags), doubts is None)
        for at, doubt in (doubts or {}).items():
            weights[at], left[at] = weights[at] * max(doubt, _LEAST_DOUBT), True

        def cover(bag: NDArray[np.int32], size: int) -> None:
            holders = self._holding(bag)
            lost = np.repeat(worth[bag] * (1 - _COVERED), self._frequency[bag])
            gains[:] -= np.bincount(holders, lost, len(left))
            worth[bag] *= _COVERED
            if not keep_duplicates:
                shared = np.bincount(holders, minlength=len(left))
                union = self._sizes + size - shared
                left[(shared >= _DUPLICATE_SIMILARITY * union) & (union - shared <= _DUPLICATE_DIFFERENCES)] = False

        for terms in map(_terms, labelled):
            if known := [self._ids[term] for term in terms if term in self._ids]:
                cover(np.array(known, dtype=np.int32), len(terms))
        while left.any():
            yield (best := int(np.where(left, gains * weights, -np.inf).argmax()))
            left[best] = False
            cover(self._bags[best], self._sizes[best])

    def _holding(self, bag: NDArray[np.int32]) -> NDArray[np.int32]:
        """The texts that hold each term, one term after another."""
        starts, ends = self._starts[bag].tolist(), (self._starts[bag] + self._frequency[bag]).tolist()
        return np.concatenate([self._holders[start:end] for start, end in zip(starts, ends, strict=True)])


def doubt_of(confidence: Mapping[str, float | None]) -> float:
    """Minus the logarithm of the chance that every field is right. A result with no confidence is a doubtful one."""
    known = [one for one in confidence.values() if one is not None]
    return -sum(math.log(max(one, _LEAST_CONFIDENCE)) for one in known or [0.0])


def most_informative(
    records: Sequence[Mapping[str, Any]], labelled: Iterable[str] = (), limit: int | None = None
) -> list[int]:
    """The positions of results, with those first whose correction teaches most. Near-duplicates come last."""
    pool = TextPool(record.get("text") or "" for record in records)
    doubts = {at: doubt_of(record.get("confidence") or {}) for at, record in enumerate(records)}
    chosen = islice(pool.choose(labelled, doubts), limit)
    return list(dict.fromkeys(chain(chosen, range(len(records)))))[:limit]


def _terms(text: str) -> list[str]:
    """Words, Chinese characters and their pairs. Numbers are all alike, and a text with no words is one term."""
    folded = unicodedata.normalize("NFKC", text[:_CHARACTERS_READ]).casefold()
    words = ["0" if word.isdecimal() else word for word in _WORD.findall(folded)]
    return list(dict.fromkeys([*words, *map(" ".join, pairwise(words))])) or [folded.strip()]
