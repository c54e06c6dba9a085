"""Noticing that a model is going round in circles."""

import json
from bisect import bisect_left, bisect_right
from collections import defaultdict
from typing import Any

from workflows.core import pointer
from workflows.core.quotes import Source
from workflows.engine.decoding.continuations import continuations
from workflows.engine.decoding.sequence import Sequence
from workflows.shape.shape import Shape

_LOOP_TOKENS = 120
_LOOP_TURNS = 6
_MAX_PERIOD = 60


def is_looping(sequence: Sequence, source: str) -> bool:
    """Whether the reply ends in one stretch of tokens over and over, which the input does not account for."""
    tokens = sequence.tokens
    if len(tokens) <= _LOOP_TOKENS:
        return False
    for period in range(1, _MAX_PERIOD + 1):
        if tokens[-1] != tokens[-1 - period]:
            continue
        length = max(_LOOP_TOKENS, _LOOP_TURNS * period)
        if len(tokens) > length and tokens[-length:-period] == tokens[period - length :]:
            turn = sequence.text[sequence.ends[-period - 1] :]
            words = "".join(character if character.isalnum() else " " for character in turn).split() or [turn]
            turns = sequence.text.count(turn)
            return all(source.count(word) < turns for word in words)
    return False


class ListCloser:
    """The adjustment `close_lists`: ends a list where the model would quote words more often than the text has them."""

    def __init__(self, blank: Sequence, shape: Shape[Any], source: str) -> None:
        self._blank, self._shape, self._source = blank.fork(), shape, Source(source)
        self._items: dict[str, list[str]] = defaultdict(list)
        self._ends: dict[str, int] = {}  # Of each list's last item.
        self._seen = 0

    def settled(self, sequence: Sequence) -> int:
        """How much of the reply will not be taken back: all but an item that so far repeats an earlier one."""
        path, ends = sequence.cursor.path, [len(sequence.text)]
        for name in (pointer.join(path[:depth]) for depth, part in enumerate(path) if isinstance(part, int)):
            if name in self._ends:
                begun = sequence.text[self._ends[name] :]
                if any(f", {item}".startswith(begun) for item in self._items[name]):
                    ends.append(self._ends[name])
        return min(ends)

    def without_surplus(self, sequence: Sequence) -> Sequence:
        for place, start, end in sequence.values[self._seen :]:
            name, _, index = place.rpartition("/")
            item, earlier = sequence.text[start:end], self._items[name]
            if index != str(len(earlier)) or not sequence.text.endswith(("[", ", "), 0, start):
                continue
            if self._is_surplus(place, item, earlier) and (closed := self._closed(sequence, self._ends[name])):
                first = bisect_right(sequence.ends, start)
                closed.adjustments = sequence.adjustments
                closed.note_adjustment(
                    "close_lists", name, sum(filter(None, sequence.scores[first:])), json.loads(item)
                )
                self._seen = sum(finish <= self._ends[name] for _, _, finish in closed.values)
                return self.without_surplus(closed)
            earlier.append(item)
            self._ends[name] = end
        self._seen = len(sequence.values)
        return sequence

    def _closed(self, sequence: Sequence, end: int) -> Sequence | None:
        """The reply with its list ending at `end`, if the grammar allows that."""
        closed, kept = self._blank.fork(), bisect_left(sequence.ends, end)
        for token, score in zip(sequence.tokens[:kept], sequence.scores, strict=False):
            closed.push(token, score)
        if not (ways := continuations(closed, sequence.text[:end], "]")):
            return None
        # The last item keeps the score of the token with which the model itself ended it.
        for at, token in enumerate(ways[-1]):
            closed.push(token, None if at else sequence.scores[kept])
        return closed

    def _is_surplus(self, place: str, item: str, earlier: list[str]) -> bool:
        """Only quotes can be counted in the text. A label or a number may rightly stand any number of times."""
        if item not in earlier:
            return False
        quotes = self._shape.quotes(json.loads(item), place)
        return any(len(self._source.find(str(one.written))) <= earlier.count(item) for one in quotes)
