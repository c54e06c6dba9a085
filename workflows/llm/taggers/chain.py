"""A linear-chain CRF: its labels, the forward-backward algorithm, and the probability of each span.

Label 0 is outside any value. Each field then has four labels: the Beginning, Middle and End of a value, and a Single
word. crfsuite cannot serve here: it takes neither an encoder's vectors at speed nor labels that are partly unknown.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from workflows.llm.taggers.fields import TaggedField
from workflows.llm.taggers.words import Words, is_inside_code

Array = NDArray[Any]
BEGIN, MIDDLE, END, SINGLE = 1, 2, 3, 4
_NEGLIGIBLE = 1e-3
_LOWEST = -40.0  # A label's score under the word's best. It keeps every allowed path above zero.


class CandidateSpan(NamedTuple):
    """The words from `start` to `end` as a value of the field with this index."""

    field: int
    start: int
    end: int
    probability: float


def path_of(field: int, size: int) -> list[int]:
    return [4 * field + one for one in ([SINGLE] if size == 1 else [BEGIN, *[MIDDLE] * (size - 2), END])]


@lru_cache(maxsize=16)
def allowed_transitions(fields: int) -> Array:
    labels = np.arange(4 * fields + 1)
    field, part = (labels - 1) // 4, np.where(labels, (labels - 1) % 4 + 1, 0)
    is_open, goes_on = np.isin(part, (BEGIN, MIDDLE))[:, None], np.isin(part, (MIDDLE, END))[None]
    return np.where(is_open, goes_on & (field[:, None] == field[None]), ~goes_on)


@lru_cache(maxsize=16)
def label_parts(fields: int) -> Array:
    """A label's score is the sum of its field's and its position's, so all fields learn together where values end."""
    parts = np.zeros((fields + 5, 4 * fields + 1), np.float32)
    parts[0, 0] = 1
    for field in range(fields):
        parts[5 + field, 4 * field + 1 : 4 * field + 5] = 1
        parts[1:5, 4 * field + 1 : 4 * field + 5] = [[1, 0, 0, 1], [0, 1, 1, 0], [0, 0, 1, 1], [1, 1, 0, 0]]
    return parts


def allowed_labels(words: Words, fields: Sequence[TaggedField]) -> Array:
    """A number or a date can stand only where the text has one. Some fields end at the end of a line."""
    allowed = np.ones((len(words), 4 * len(fields) + 1), bool)
    for index, field in enumerate(fields):
        if field.type in words.figures:
            allowed[:, 4 * index + 1 : 4 * index + 5] = False
            for start, end in words.figures[field.type]:
                allowed[range(start, end), path_of(index, end - start)] = True
        elif field.is_one_line:
            allowed[words.line_starts, 4 * index + MIDDLE : 4 * index + END + 1] = False
        if field.is_whole_code:
            joints = np.array([at for at, start in enumerate(words.starts) if is_inside_code(words.text, start)], int)
            allowed[joints[:, None], 4 * index + np.array([BEGIN, SINGLE])] = False
            allowed[joints[:, None] - 1, 4 * index + np.array([END, SINGLE])] = False
    return allowed


class Chains:
    """Forward-backward over `scores`, whose axes are the words, the chains and the labels."""

    def __init__(self, scores: Array, allowed: Array, transitions: Array) -> None:
        scores = scores.astype(np.float64)
        best = scores.max(-1, keepdims=True)
        self._moves = np.exp(transitions.astype(np.float64)) * allowed_transitions(len(transitions) // 4)
        weights = np.exp(np.maximum(scores - best, _LOWEST)) * allowed
        self._forward, self._backward, totals = weights.copy(), np.ones_like(weights), np.empty_like(best)
        for at, row in enumerate(self._forward):
            if at:
                row *= self._forward[at - 1] @ self._moves
            totals[at] = row.sum(-1, keepdims=True)
            row /= totals[at]
        self._ahead = weights / totals
        for at in range(len(scores) - 1, 0, -1):
            self._ahead[at] *= self._backward[at]
            self._backward[at - 1] = self._ahead[at] @ self._moves.T
        self.marginals: Array = self._forward * self._backward
        self.log_partition = float(np.log(totals).sum() + best.sum())

    def transition_counts(self) -> Array:
        size = len(self._moves)
        counts: Array = self._forward[:-1].reshape(-1, size).T @ self._ahead[1:].reshape(-1, size) * self._moves
        return counts

    def candidates(self) -> Iterator[CandidateSpan]:
        """Of the first chain: every span that is not negligible, and the likeliest few of a field that has none."""
        marginals, backward, ahead = self.marginals[:, 0], self._backward[:, 0], self._ahead[:, 0]
        for field in range(len(self._moves) // 4):
            begin, middle, end, single = (4 * field + one for one in (BEGIN, MIDDLE, END, SINGLE))
            opening = marginals[:, begin] + marginals[:, single]
            least = max(min(_NEGLIGIBLE, opening.max() / 20), 1e-12)
            for start in np.flatnonzero(opening > least).tolist():
                if marginals[start, single] > least:
                    yield CandidateSpan(field, start, start + 1, float(marginals[start, single]))
                at, label, chance = start, begin, marginals[start, begin]
                while chance > least and at + 1 < len(marginals):
                    following = chance * self._moves[label] * ahead[at + 1] / backward[at, label]
                    if following[end] > least:
                        yield CandidateSpan(field, start, at + 2, float(following[end]))
                    at, label, chance = at + 1, middle, following[middle]


def candidates_in(scores: Array, allowed: Array, transitions: Array) -> list[CandidateSpan]:
    """For one text. It is put between two words that are outside any value."""
    padded = np.pad(allowed, ((1, 1), (0, 0)))
    padded[[0, -1], 0] = True
    chains = Chains(np.pad(scores, ((1, 1), (0, 0)))[:, None], padded[:, None], transitions)
    return [one._replace(start=one.start - 1, end=one.end - 1) for one in chains.candidates()]
