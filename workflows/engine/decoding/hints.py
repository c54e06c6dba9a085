"""A request may suggest values. Where the model nearly prefers a suggestion's next token, it is taken."""

from collections.abc import Mapping
from typing import Any

from workflows.core import pointer
from workflows.engine.decoding.continuations import continuations
from workflows.engine.decoding.sequence import Sequence

WEIGHT = 2.0
"""In log-probability, so a model that is sure of something else has its way."""


class Hints:
    def __init__(self, values: Mapping[str, Any], weights: Mapping[str, float] | None = None) -> None:
        self._weights = weights or {}
        self._json = {place: pointer.to_json(value) for place, value in values.items()}

    def ahead(self, sequence: Sequence) -> list[int]:
        """The rest of the suggestion for the field being written, unless the reply has already left it."""
        return self.weighed(sequence)[0]

    def weighed(self, sequence: Sequence) -> tuple[list[int], float]:
        """`ahead`, and how much less likely than the model's own choice its first token may be."""
        if not self._json:
            return [], 0.0
        text, cursor = sequence.ahead()
        starts = [*cursor.starts, *([len(text)] if cursor.state == "value" else [])]
        for depth, start in enumerate(starts):
            if (value := self._json.get(place := pointer.join(cursor.path[:depth]))) is not None:
                return next(iter(continuations(sequence, text[:start], value)), []), self._weights.get(place, WEIGHT)
        return [], 0.0
