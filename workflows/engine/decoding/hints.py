"""A request may suggest values. They are drafts for speculation, and with `follow_tagger` they can win a close call."""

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

    def ahead(self, sequence: Sequence) -> tuple[str, list[int]]:
        """The field being written, and the rest of its suggestion unless the reply has already left it."""
        if not self._json:
            return "", []
        text, cursor = sequence.ahead()
        starts = [*cursor.starts, *([len(text)] if cursor.state == "value" else [])]
        for depth, start in enumerate(starts):
            if (value := self._json.get(place := pointer.join(cursor.path[:depth]))) is not None:
                return place, next(iter(continuations(sequence, text[:start], value)), [])
        return "", []

    def weight(self, place: str) -> float:
        """How much less likely than the model's own choice a suggested token may be."""
        return self._weights.get(place, WEIGHT)
