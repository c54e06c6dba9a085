"""A small model fills the fields that the text says nothing about with words that belong to another field."""

from collections import defaultdict
from collections.abc import Collection
from itertools import accumulate
from typing import Any

from workflows.core import pointer
from workflows.core.span import Source
from workflows.shape.outline import items_of
from workflows.shape.shape import Shape

SURE = 0.9
"""A quote this confident stays, whoever else has its words: one name can be a city's and its province's."""

HOPELESS = 0.02
_SHORT = 40  # Characters. A longer quote is unlikely even where it is right.
_CROWD = 3  # Lists.

Confidences = dict[str, float | None]


def without_echoes(
    shape: Shape[Any], data: Any, confidence: Confidences, text: str, has_examples: bool
) -> tuple[Any, Confidences]:
    """The value and its confidences. An emptied field is as sure as its quote was doubtful.

    With no examples to show it an empty field, a model does worse still, and is trusted less.
    """
    confidence = confidence if has_examples else _deflated(shape, data, confidence)
    if not (dropped := set(_echoes(shape, data, confidence, text, 0.0 if has_examples else HOPELESS))):
        return data, confidence
    data, origins = _without(data, dropped)
    return data, {
        place: round(1 - (confidence[old] or 0), 6) if old in dropped else confidence[old]
        for place, old in origins.items()
    }


def _deflated(shape: Shape[Any], data: Any, confidence: Confidences) -> Confidences:
    """A model grows sure of an item that it copies from list to list. Such an item counts as when first written."""
    places: dict[str, list[str]] = defaultdict(list)
    for place, quote in shape.verbatim_values(data):
        places[quote] += [place] if pointer.field_of(place).endswith("*") else []
    deflated = dict(confidence)
    for copies in (some for some in places.values() if len(set(map(pointer.field_of, some))) >= _CROWD):
        lowest = list(accumulate((confidence.get(place) or 0.0 for place in copies), min))
        deflated.update(zip(copies, lowest, strict=True))
    return deflated


def _echoes(shape: Shape[Any], data: Any, confidence: Confidences, text: str, floor: float) -> list[str]:
    """The quotes to leave out: doubtful ones whose words a more confident field mostly has too, and hopeless ones."""
    source = Source(text)
    scored = ((confidence.get(place), place, quote) for place, quote in shape.verbatim_values(data))
    quotes = [(sure, place, quote) for sure, place, quote in scored if sure is not None]
    taken: dict[tuple[str, str], list[tuple[int, int]]] = {}
    found = []
    for sure, place, quote in sorted(quotes, key=lambda one: -one[0]):
        name, places = pointer.field_of(place), source.find(quote)
        others = [one for (other, _), some in taken.items() if other != name for one in some]
        covered = bool(places) and all(any(_covers(other, one) for other in others) for one in places)
        hopeless = sure < floor and len(quote) <= _SHORT
        if (hopeless or (covered and sure < SURE)) and _is_optional(shape, data, place):
            found.append(place)
        else:
            taken[name, quote] = places
    return found


def _without(data: Any, dropped: Collection[str]) -> tuple[Any, dict[str, str]]:
    """`data` with these fields null and these items gone, and the old pointer of each of its leaves."""
    origins: dict[str, str] = {}

    def rebuilt(value: Any, old: str, new: str) -> Any:
        members = [(part, item, pointer.child(old, part)) for part, item in pointer.children(value)]
        if isinstance(value, dict) and members:
            return {
                key: rebuilt(None if at in dropped else item, at, pointer.child(new, key)) for key, item, at in members
            }
        if kept := [(item, at) for _, item, at in members if at not in dropped]:
            return [rebuilt(item, at, pointer.child(new, index)) for index, (item, at) in enumerate(kept)]
        origins[new] = members[0][2] if members else old
        return [] if members else value

    return rebuilt(data, "", ""), origins


def _covers(other: tuple[int, int], span: tuple[int, int]) -> bool:
    return 2 * (min(span[1], other[1]) - max(span[0], other[0])) >= span[1] - span[0]


def _is_optional(shape: Shape[Any], data: Any, place: str) -> bool:
    above = place.rpartition("/")[0]
    if isinstance(pointer.get(data, above), list):
        return not any(branch.get("minItems") or items_of(branch)[0] for branch in shape.outline.at(above))
    return bool(place) and any(map(shape.outline.allows_null, shape.outline.at(place)))
