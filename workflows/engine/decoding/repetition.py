"""Noticing that a model is going round in circles."""

import json
import re
from bisect import bisect_left
from collections import defaultdict

from workflows.core import pointer
from workflows.engine.decoding.continuations import spellings
from workflows.engine.decoding.sequence import Writing

_LOOP_TOKENS = 120
_LOOP_TURNS = 6
_MAX_PERIOD = 60
_CLAUSE = re.compile(r"\w[^.,;!?。，、；！？\n]*")


def is_looping(writing: Writing, source: str) -> bool:
    """Whether the reply ends in one stretch of tokens over and over, which the input does not account for."""
    tokens = writing.tokens
    for period in range(1, _MAX_PERIOD + 1):
        length = max(_LOOP_TOKENS, _LOOP_TURNS * period)
        if len(tokens) <= length:
            break
        if tokens[-1] == tokens[-1 - period] and tokens[-length:-period] == tokens[period - length :]:
            turn = writing.text[writing.ends[-period - 1] :]
            words = "".join(character if character.isalnum() else " " for character in turn).split() or [turn]
            turns = writing.text.count(turn)
            return all(source.count(word) < turns for word in words)
    return False


class Lists:
    """Ends a list where the model would quote the same words more often than the input holds them."""

    def __init__(self, blank: Writing, source: str) -> None:
        self.source = source
        self._blank = blank.fork() if blank.is_json else blank
        self._items: dict[str, list[str]] = defaultdict(list)
        self._ends: dict[str, int] = {}  # Of each list's last item.
        self._seen = 0

    def settled(self, writing: Writing) -> int:
        """How much of the reply will not be taken back: all but an item that so far repeats an earlier one."""
        path, ends = writing.cursor.path, [len(writing.text)]
        for name in (pointer.join(path[:depth]) for depth, part in enumerate(path) if isinstance(part, int)):
            if name in self._ends:
                begun = writing.text[self._ends[name] :]
                if any(f", {item}".startswith(begun) for item in self._items[name]):
                    ends.append(self._ends[name])
        return min(ends)

    def without_surplus(self, writing: Writing) -> Writing:
        for place, start, end in writing.values[self._seen :]:
            name, _, index = place.rpartition("/")
            item, earlier = writing.text[start:end], self._items[name]
            if index != str(len(earlier)) or not writing.text.endswith(("[", ", "), 0, start):
                continue
            if is_surplus(item, earlier, self.source) and (closed := self._closed(writing, self._ends[name])):
                self._seen = sum(finish <= self._ends[name] for _, _, finish in closed.values)
                return self.without_surplus(closed)
            earlier.append(item)
            self._ends[name] = end
        self._seen = len(writing.values)
        return writing

    def _closed(self, writing: Writing, end: int) -> Writing | None:
        """The reply with its list ending at `end`, if the grammar allows that."""
        closed, kept = self._blank.fork(), bisect_left(writing.ends, end)
        for token, score in zip(writing.tokens[:kept], writing.scores, strict=False):
            closed.push(token, score)
        if not (ways := spellings(closed, writing.text[:end], "]")):
            return None
        # The last item keeps the score of the token with which the model itself ended it.
        for at, token in enumerate(ways[-1]):
            closed.push(token, None if at else writing.scores[kept])
        return closed


def is_surplus(item: str, earlier: list[str], source: str) -> bool:
    """Whether a list item, as JSON, now stands in its list more often than the input holds its words.

    A label, which the input does not hold, may stand once for each of its clauses.
    """
    times = earlier.count(item) + 1
    if times == 1:
        return False
    counts = [source.count(leaf) for _, leaf in pointer.leaves(json.loads(item)) if isinstance(leaf, str) and leaf]
    return bool(counts) and min(filter(None, counts), default=len(_CLAUSE.findall(source))) < times
