"""A quoted number or date is scored as a choice among those of the text.

A model would often rather write 73000 than 7.3万, and it divides its probability between "$5" and "5". Neither is doubt
about the value, so only the tokens that lead to another value count against the one that was written.
"""

import json
from collections import defaultdict
from typing import Any

import numpy as np

from workflows.core.pointer import to_json
from workflows.engine.decoding.sequence import Sequence
from workflows.engine.grammar.terminals import ways_to_quote
from workflows.engine.query import Logprobs
from workflows.shape.outline import VERBATIM, subschemas
from workflows.shape.quoted import QuoteType, ValueSource
from workflows.shape.shape import Shape

RIVALS = 6
"""How many of the likeliest tokens that the grammar allows are compared."""


class FigureScorer:
    def __init__(self, shape: Shape[Any], source: ValueSource, types: set[QuoteType]) -> None:
        self._shape = shape
        self._rows: dict[tuple[int, int], dict[int, float]] = {}
        by_value = defaultdict[Any, set[str]](set)
        for mention in {one for kind in types for one in source.mentions(kind)}:
            by_value[mention.readings].update(map(to_json, ways_to_quote(source, mention)))
        self._spellings = {words: same for same in by_value.values() for words in same}

    @classmethod
    def of(cls, shape: Shape[Any], source: ValueSource) -> "FigureScorer | None":
        """None if the schema quotes no number and no date."""
        marked = (node for node in subschemas(shape.json_schema) if node.get(VERBATIM))
        branches = (branch for node in marked for part in subschemas(node) for branch in shape.outline.branches(part))
        types = {one for branch in branches for one in QuoteType.all_of(branch) if one.kind != "string"}
        return cls(shape, source, types) if types else None

    def note(self, at: int, token: int, row: Logprobs) -> None:
        """Remember what else could have stood where `token` was chosen."""
        self._rows[at, token] = {one: row.scores[one] for one in (token, *row.best)}

    def rescore(self, sequence: Sequence) -> None:
        pieces = [sequence.tokenizer.bytes_of(token) for token in sequence.tokens]
        starts = [0, *sequence.ends]
        for place, start, end in sequence.values:
            words = sequence.text[start:end]
            if words not in self._spellings or not self._is_figure(place, words):
                continue
            first = int(np.searchsorted(sequence.ends, start, side="right"))
            before = sequence.text[starts[first] : start]
            spellings = [(before + one).encode() for one in self._spellings[words]]
            at = first
            while at < len(pieces) and starts[at] < end:
                self._rescore_token(sequence, at, b"".join(pieces[first:at]), spellings)
                at += 1

    def _is_figure(self, place: str, words: str) -> bool:
        return any(one.type.kind != "string" for one in self._shape.quotes(json.loads(words), place))

    def _rescore_token(self, sequence: Sequence, at: int, written: bytes, spellings: list[bytes]) -> None:
        token = sequence.tokens[at]
        row = self._rows.get((at, token))
        if row is None:
            if written:
                sequence.scores[at] = 0.0  # The grammar left no choice.
            return
        same = {token}
        for other in row:
            text = written + sequence.tokenizer.bytes_of(other)
            if any(one.startswith(text) or text.startswith(one) for one in spellings):
                same.add(other)
        if written:
            rivals = [score for other, score in row.items() if other not in same]
            sequence.scores[at] = row[token] - float(np.logaddexp.reduce([row[token], *rivals]))
        else:
            # The opening quotation mark keeps its own probability, which shows if the model would rather write null.
            sequence.scores[at] = min(float(np.logaddexp.reduce([row[one] for one in same])), 0.0)
