"""The option `min_confidence`: one threshold for every field, or thresholds by field name."""

from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from typing import Any, TypeAlias

from workflows.core import pointer
from workflows.core.errors import UsageError
from workflows.shape.outline import Outline, types_of

MinConfidence: TypeAlias = float | Mapping[str, float]
"""A mapping names fields without list positions, such as "items.amount". A name covers the fields inside it."""

OTHER_FIELDS = "*"


def by_field_name(thresholds: MinConfidence | None) -> dict[str, float]:
    """Either form as a mapping, so that `by_field_name(default) | by_field_name(given)` combines two."""
    if thresholds is None:
        return {}
    if isinstance(thresholds, Mapping):
        return dict(thresholds)
    return {OTHER_FIELDS: thresholds}


def threshold_for(thresholds: MinConfidence | None, place: str, default: float = 0.0) -> float:
    """The threshold of the value at the pointer `place`. The longest name that covers it counts."""
    named = by_field_name(thresholds)
    while place:
        keys = pointer.split(place)
        for name in (".".join(keys), ".".join(key for key in keys if not key.isdecimal())):
            if name in named:
                return named[name]
        place = pointer.parent(place)
    return named.get(OTHER_FIELDS, default)


def checked_thresholds(thresholds: Any, outline: Outline) -> MinConfidence | None:
    """Raises UsageError for a number outside 0 to 1, and for a field that the schema lacks."""
    for name, threshold in by_field_name(thresholds).items():
        if isinstance(threshold, bool) or not isinstance(threshold, int | float) or not 0 <= threshold <= 1:
            raise UsageError(f"min_confidence must lie between 0 and 1, not {threshold!r}.")
        if name != OTHER_FIELDS:
            _check_name(str(name), outline)
    if isinstance(thresholds, Mapping):
        return dict(thresholds)
    return thresholds  # type: ignore[no-any-return]


def _check_name(name: str, outline: Outline) -> None:
    nodes = [outline.root]
    keys = name.split(".")
    while keys:
        members = dict(_members(outline, nodes))
        if ".".join(keys) in members:
            return
        key = keys.pop(0)
        if key not in members:
            meant = "".join(f' Is it "{one}"?' for one in get_close_matches(key, members, 1))
            raise UsageError(f'min_confidence names the field "{name}", but the schema has no "{key}" there.{meant}')
        nodes = [node for other, node in _members(outline, nodes) if other == key]


def _members(outline: Outline, nodes: list[Any]) -> Iterator[tuple[str, Any]]:
    """The fields of objects, and of the records in lists."""
    for node in nodes:
        for branch in outline.branches(node):
            holders = [branch]
            if "array" in types_of(branch):
                holders = outline.branches(outline.below(branch, 0))
            for holder in holders:
                yield from holder.get("properties", {}).items()
