"""From the CRF's candidate spans to each field's possible values, with their probabilities."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from workflows.core.scores import loosely
from workflows.llm.taggers.chain import CandidateSpan
from workflows.llm.taggers.fields import TaggedField
from workflows.llm.taggers.words import Words


@dataclass(frozen=True)
class Occurrence:
    """A field's value at one place. `written` goes into the reply, and `key` is the same for each of its spellings."""

    field: int
    start: int
    end: int
    written: Any
    key: Any
    probability: float
    rest: float
    """The probability that no value of the field overlaps this place."""


def key_of(value: Any, field: TaggedField) -> Any:
    if field.type.kind == "string":
        return loosely(str(value)) if any(map(str.isalpha, str(value))) else value
    return value if field.type.kind == "date" else float(value)


def occurrences(words: Words, candidates: Sequence[CandidateSpan], index: int, field: TaggedField) -> list[Occurrence]:
    """Of the field with this `index`, the likeliest first."""
    own = sorted((one for one in candidates if one.field == index), key=lambda one: -one.probability)
    covered: dict[int, float] = defaultdict(float)
    for one in own:
        for at in range(one.start, one.end):
            covered[at] += one.probability
    found = []
    for _, start, end, probability in own:
        written = value = words.quote(start, end)
        if field.type.kind != "string":
            if (mention := words.figures[field.type].get((start, end))) is None:
                continue
            value = field.type.as_json(field.type.readings(mention)[0])
            written = mention.text if field.is_verbatim else value
        elif field.joins_lines:
            written = " ".join(written.split())
        rest = max(1 - max(covered[at] for at in range(start, end)), 1e-6)
        found.append(Occurrence(index, start, end, written, key_of(value, field), probability, rest))
    return found


def as_items(found: Sequence[Occurrence], odds: float) -> list[Occurrence]:
    """Each place on its own, for a field that can have many values."""
    return [replace(one, probability=odds * one.probability / (one.rest + odds * (1 - one.rest))) for one in found]


def as_rivals(found: Sequence[Occurrence], odds: float) -> list[Occurrence]:
    """For a field with at most one value. The places of one value add up, and each gets the value's probability."""
    by_key: dict[Any, float] = defaultdict(float)
    for one in found:
        by_key[one.key] += odds * one.probability / one.rest
    total = 1 + sum(by_key.values())
    return [replace(one, probability=by_key[one.key] / total) for one in found]


def weighing(field: TaggedField) -> Callable[[Sequence[Occurrence], float], list[Occurrence]]:
    return as_items if "/*" in field.place and not field.is_shared else as_rivals
