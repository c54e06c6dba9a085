"""The adjustments that take values out of a whole reply.

`drop_echoes`: a small model fills the fields that the text says nothing about with another field's words. It is on only
where it was measured to help. `drop_null_words`: any model may write "unknown" where it means null.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from workflows.core import pointer
from workflows.core.quotes import Range, Source
from workflows.core.records import Adjustment
from workflows.extract.evidence.free_text import null_words
from workflows.extract.state import Evidence
from workflows.shape.outline import items_of
from workflows.shape.shape import Shape

SURE = 0.9
"""A quote this likely stays, whoever else has its words: one name can be a city's and its province's."""


@dataclass(frozen=True)
class _Reply:
    shape: Shape[Any]
    data: Any
    source: Source
    quotes: list[tuple[float, str, str]]
    """The confidence, pointer and words of each quote, the likeliest first."""


def adjust(
    shape: Shape[Any], data: Any, scores: dict[str, Evidence], source: Source, rules: Collection[str]
) -> tuple[Any, dict[str, Evidence], list[Adjustment]]:
    """The data without what `rules` drop, the evidence for its leaves, and a record of each change."""
    if "drop_echoes" not in rules:
        return data, scores, []
    quotes = [(one.pointer, str(one.written)) for one in shape.quotes(data) if one.pointer in scores]
    likely = {place: sure for place, _ in quotes if (sure := scores[place].confidence) is not None}
    ranked = sorted(((likely[at], at, words) for at, words in quotes if at in likely), key=lambda one: -one[0])
    dropped = set(_echoes(_Reply(shape, data, source, ranked)))
    scores = _discounted(quotes, scores, source, dropped)
    return _without(data, scores, dropped, "drop_echoes") if dropped else (data, scores, [])


def drop_null_words(
    shape: Shape[Any], data: Any, scores: dict[str, Evidence], source: Source
) -> tuple[Any, dict[str, Evidence], list[Adjustment]]:
    """As `adjust`. A field that does not allow null keeps its word, and goes to review."""
    dropped = {place for place in null_words(shape, data, source) if _is_optional(shape, data, place)}
    return _without(data, scores, dropped, "drop_null_words") if dropped else (data, scores, [])


def _echoes(reply: _Reply) -> Iterator[str]:
    """Doubtful quotes whose words a likelier field of the same object has taken, wherever they stand in the text."""
    taken: dict[str, list[tuple[str, Range]]] = defaultdict(list)
    for sure, place, words in reply.quotes:
        name, places, holder = pointer.field_of(place), reply.source.find(words), _holder(place)
        others = [one for other, one in taken[holder] if other != name]
        free = [one for one in places if not any(_takes(other, one, reply.source.text) for other in others)]
        if places and not free and sure < SURE and _is_optional(reply.shape, reply.data, place):
            yield place
        elif places:
            taken[holder].append((name, (free or places)[0]))


def _takes(other: Range, own: Range, text: str) -> bool:
    """Whether `other` has most of the words at `own`. A part of a list with commas, such as an address, is its own."""
    if (
        other[0] <= own[0]
        and own[1] <= other[1]
        and any(mark in text[other[0] : own[0]] + text[own[1] : other[1]] for mark in ",，\n")
    ):
        return False
    return 2 * (min(own[1], other[1]) - max(own[0], other[0])) >= own[1] - own[0]


def _discounted(
    quotes: list[tuple[str, str]], scores: dict[str, Evidence], source: Source, dropped: Collection[str]
) -> dict[str, Evidence]:
    """A model grows sure of words that it keeps writing. An echo that stays shares its confidence with those before."""
    discounted, fields = dict(scores), defaultdict[tuple[str, str], set[str]](set)
    for place, words in quotes:
        (written := fields[_holder(place), words]).add(pointer.field_of(place))
        surplus, sure = len(written) - len(source.find(words)), scores[place].confidence
        if surplus > 0 and sure is not None and place not in dropped:
            discounted[place] = scores[place].model_copy(update={"confidence": round(sure / (1 + surplus), 6)})
    return discounted


def _holder(place: str) -> str:
    """The object that has this value as a field, or as an item of one."""
    return pointer.parent(pointer.parent(place) if pointer.field_of(place).endswith("*") else place)


def _is_optional(shape: Shape[Any], data: Any, place: str) -> bool:
    outline = shape.outline
    above = pointer.parent(place)
    if isinstance(pointer.get(data, above), list):
        return not any(branch.get("minItems") or items_of(branch)[0] for branch in outline.at(above))
    return bool(place) and any(map(outline.allows_null, outline.at(place)))


def _without(
    data: Any, scores: Mapping[str, Evidence], dropped: Collection[str], rule: str
) -> tuple[Any, dict[str, Evidence], list[Adjustment]]:
    """Dropped fields become null and dropped items go. An echo's gap is doubtful, whether it was likely or not."""
    evidence, adjustments = {}, []

    def note(old: str, value: Any, place: str) -> float | None:
        known = (scores[at].confidence for at, _ in pointer.leaves(value, old) if at in scores)
        confidence = min((one for one in known if one is not None), default=None)
        adjustments.append(Adjustment(pointer=place, rule=rule, old=value, old_confidence=confidence))
        if rule != "drop_echoes":
            return confidence
        return confidence and round(confidence * (1 - confidence), 6)

    def rebuilt(value: Any, old: str, new: str) -> Any:
        if old in dropped:
            evidence[new] = Evidence(value=None, confidence=note(old, value, new))
            return None
        members = [(part, item, pointer.child(old, part)) for part, item in pointer.children(value)]
        if not members:
            evidence.update({new: scores[old]} if old in scores else {})
            return value
        if isinstance(value, dict):
            return {key: rebuilt(item, at, pointer.child(new, key)) for key, item, at in members}
        gone = [note(at, item, new) for _, item, at in members if at in dropped]
        if not (kept := [(item, at) for _, item, at in members if at not in dropped]):
            evidence[new] = Evidence(value=[], confidence=min((one for one in gone if one is not None), default=None))
        return [rebuilt(item, at, pointer.child(new, index)) for index, (item, at) in enumerate(kept)]

    return rebuilt(data, "", ""), evidence, adjustments
