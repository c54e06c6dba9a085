"""BM25 over the clauses that one asker may read.

BM25 libraries fix their statistics when they index. Here they are taken from the readable clauses at each search,
so that a forbidden or replaced document cannot move a score, and a changed file needs no other to be counted again.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from workflows.ask.search.terms import key, terms

Mask = NDArray[np.bool_]
Scores = NDArray[np.float64]

POSTING = np.dtype([("term", "<i8"), ("clause", "<i4"), ("count", "<i4")])
_K1, _B = 1.5, 0.75


def postings_of(texts: Iterable[str]) -> NDArray[np.void]:
    rows = [(key(term), at, count) for at, text in enumerate(texts) for term, count in Counter(terms(text)).items()]
    return np.array(rows, POSTING)


@dataclass(frozen=True)
class TermMatch:
    """One term of a query: its weight, the readable clauses that hold it, and how often each does."""

    weight: float
    clauses: NDArray[np.int32]
    counts: NDArray[np.int32]


class Bm25:
    def __init__(self, postings: NDArray[np.void], size: int) -> None:
        order = np.argsort(postings["term"])
        self._terms, starts = np.unique(postings["term"][order], return_index=True)
        self._starts = np.append(starts, len(order))
        self._clauses, self._counts = postings["clause"][order], postings["count"][order]
        self._lengths = np.bincount(self._clauses, self._counts, size)

    def holds(self, term: str, readable: Mask) -> bool:
        return bool(readable[self._clauses[self._rows(term)]].any())

    def matches(self, query: str, readable: Mask) -> list[TermMatch]:
        found, total = [], int(readable.sum())
        for term, repeats in Counter(terms(query)).items():
            rows = self._rows(term)
            kept = readable[self._clauses[rows]]
            holders = int(kept.sum())
            rarity = float(np.log1p((total - holders + 0.5) / (holders + 0.5)))
            found.append(TermMatch(repeats * rarity, self._clauses[rows][kept], self._counts[rows][kept]))
        return found

    def scores(self, query: str, readable: Mask) -> Scores:
        scores = np.zeros(len(readable))
        damping = _K1 * (1 - _B + _B * self._lengths / max(self._lengths[readable].mean(), 1))
        for match in self.matches(query, readable):
            scores[match.clauses] += match.weight * match.counts / (match.counts + damping[match.clauses])
        return scores

    def _rows(self, term: str) -> slice:
        at = int(np.searchsorted(self._terms, key(term)))
        if at == len(self._terms) or self._terms[at] != key(term):
            return slice(0, 0)
        return slice(self._starts[at], self._starts[at + 1])
