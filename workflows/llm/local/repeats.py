"""Noticing that a model is going round in circles."""

import json

from workflows.core import pointer
from workflows.llm.local.writing import Writing

_LOOP_TOKENS = 120
_LOOP_TURNS = 6
_MAX_PERIOD = 60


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


def is_surplus(item: str, earlier: list[str], source: str) -> bool:
    """Whether a list item, as JSON, now stands in its list more often than the input holds its words."""
    times = earlier.count(item) + 1
    if times == 1:
        return False
    counts = [source.count(leaf) for _, leaf in pointer.leaves(json.loads(item)) if isinstance(leaf, str) and leaf]
    found = [count for count in counts if count]
    return bool(found) and min(found) < times
