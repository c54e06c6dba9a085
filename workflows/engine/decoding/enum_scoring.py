"""Fields with a few possible values are decided on the probability of whole values, not of their first tokens."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any

from workflows.core import pointer
from workflows.engine.decoding.continuations import continuations
from workflows.engine.decoding.lookahead import Lookahead, Lookup, scoring
from workflows.engine.decoding.sequence import Sequence
from workflows.engine.query import Decoding
from workflows.shape.outline import VERBATIM, Node, Outline, subschemas, types_of, values_of
from workflows.shape.unicode_forms import forms_of

MAX_OPTIONS = 40
_CLOSE = 1.0  # Options this near the leader are scored in the same pass.
_MAX_DEFICIT = math.log(20)  # A value that is this much less likely than the model's own choice cannot replace it.

Scores = dict[str, dict[str, float]]
"""A field → the JSON of each of its values → a log-probability."""


@dataclass
class _Option:
    value: str
    tokens: list[int]
    """The whole reply, up to the end of the value."""
    bonus: float
    score: float = 0.0
    """Of the tokens that have been scored, so the value's own can only be lower."""
    whole: bool = False

    @property
    def merit(self) -> float:
        return self.score + self.bonus


@dataclass
class EnumScorer:
    outline: Outline
    bonuses: Scores = field(default_factory=dict)
    survey: Scores | None = None
    """If given, every value is scored, and noted here."""

    def __post_init__(self) -> None:
        self._has_choices = _has_choices(self.outline)
        self._values: dict[str, list[str]] = {}

    def choose(
        self, sequence: Sequence, ahead: Lookahead, drafts: Callable[[Sequence], list[Lookup]]
    ) -> Decoding[bool]:
        """Write the best value, if the reply has come to a field with a few."""
        if not self._has_choices:
            return False
        place, options = self._options(sequence)
        if len({option.value for option in options}) < 2:
            return False
        start = len(sequence.tokens)
        parting = start
        while len({tuple(option.tokens[parting : parting + 1]) for option in options}) == 1:
            parting += 1
        lookups = [scoring(one.tokens, range(start, min(parting + 1, len(one.tokens)))) for one in options]
        yield from ahead.fetch(lookups, partial(drafts, sequence))
        while rivals := self._rivals(options, ahead, start):
            yield from ahead.fetch([scoring(one.tokens, range(start, len(one.tokens))) for one in rivals])
        if self.survey is not None:
            self.survey[pointer.field_of(place)] = {
                one.value: one.score for one in sorted(options, key=lambda one: one.score)
            }
        own, best = _leaders(options)
        if best.value != own.value:
            sequence.note_adjustment("correct_prior", place, own.score, json.loads(own.value))
        for at in range(start, len(best.tokens)):
            sequence.push(best.tokens[at], ahead.score(best.tokens, at))
        return True

    def _options(self, sequence: Sequence) -> tuple[str, list[_Option]]:
        text, cursor = sequence.ahead()
        # Before a list's item has begun, the list may as well end.
        opening = cursor.state == "value" and not (cursor.path and isinstance(cursor.path[-1], int))
        if not (opening or cursor.in_scalar):
            return "", []
        place = cursor.pointer
        if place not in self._values:
            self._values[place] = closed_values(self.outline.at(place))
        if not self._values[place]:
            return "", []
        before = text if opening else text[: cursor.starts[-1]]
        bonuses = self.bonuses.get(pointer.field_of(place), {})
        return place, [
            _Option(value, sequence.tokens + tokens, bonuses.get(value, 0.0))
            for value in self._values[place]
            for tokens in continuations(sequence, before, value)
        ]

    def _rivals(self, options: list[_Option], ahead: Lookahead, start: int) -> list[_Option]:
        """The options to score next. None, once the leader is scored to its end."""
        for option in options:
            scores = [ahead.score(option.tokens, at) for at in range(start, len(option.tokens))]
            option.score, option.whole = sum(filter(None, scores)), None not in scores
        own, best = _leaders(options)
        if self.survey is not None:
            return [one for one in options if not one.whole]
        if not own.whole:
            return [one for one in options if not one.whole and one.score >= own.score - _CLOSE]
        return [] if best.whole else [one for one in options if not one.whole and one.merit >= best.merit - _CLOSE]


@lru_cache(maxsize=16)
def _has_choices(outline: Outline) -> bool:
    """False only if no field can have a few values. Many schemas have none, and looking costs time at every token."""
    for node in subschemas(outline.root):
        leads_elsewhere = not str(node.get("$ref", "#/$defs/")).startswith(("#/$defs/", "#/definitions/"))
        if leads_elsewhere or "minimum" in node or set(closed_values([node])) - {"null"}:
            return True
    return False


def _leaders(options: list[_Option]) -> tuple[_Option, _Option]:
    """The model's own choice, and the choice after the prior correction, which never overrules a model that is sure."""
    own = max(options, key=lambda one: one.score)
    return own, max((one for one in options if one.score >= own.score - _MAX_DEFICIT), key=lambda one: one.merit)


def closed_values(branches: list[Node]) -> list[str]:
    """The JSON of every value that can stand here, if they are few."""
    found: list[Any] = []
    for branch in branches:
        if (values := values_of(branch)) is not None:
            found += [one for value in values for one in forms_of(value)]
            continue
        for kind in types_of(branch) or ["any"]:
            low, high = branch.get("minimum"), branch.get("maximum")
            if (
                kind == "integer"
                and not branch.get(VERBATIM)
                and isinstance(low, int)
                and isinstance(high, int)
                and high - low <= 10
            ):
                found += range(low, high + 1)
            elif kind in ("null", "boolean"):
                found += [None] if kind == "null" else [True, False]
            else:
                return []
    return list(dict.fromkeys(map(pointer.to_json, found))) if len(found) <= MAX_OPTIONS else []
