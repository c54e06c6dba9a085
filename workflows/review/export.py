"""What people have settled, as examples for a prompt or for training."""

from collections.abc import Collection
from contextlib import suppress
from typing import Any, NamedTuple

from workflows.core import pointer
from workflows.core.errors import ReplyError, UsageError
from workflows.extract.labels.example import checked_example
from workflows.review.items import text_in, validated
from workflows.runs.store import Store
from workflows.runs.store.review import ReviewItem
from workflows.shape.kinds import shape_of
from workflows.shape.shape import Shape


class Examples(NamedTuple):
    lines: list[dict[str, Any]]
    schemas: int
    """How many different schemas they were made under."""
    left_out: int
    """Those that do not fit the schema."""
    answers: dict[str, Any]
    """The value that each text had before it was reviewed."""


def examples_of(store: Store, roles: Collection[str] | None, schema: Any = None) -> Examples:
    settled = [(item.settled_at or 0, item.id) for item in store.review.items(["accepted", "corrected"], roles=roles)]
    lines: dict[tuple[str, str], dict[str, Any]] = {}
    left_out, answers = 0, {}
    for _, id in sorted(settled):
        item = store.review.get(id)
        if not isinstance(item.resolution, dict) or "value" not in item.resolution:
            continue
        own = shape_of(item.options.get("schema"))
        shape = own if schema is None else shape_of(schema)
        is_wanted = is_same_job(own, shape) or _has_grown(own, shape)
        if is_wanted and (example := _example(item, own, shape)):
            lines[pointer.to_json(shape.json_schema), example["text"]] = example
            answers[example["text"]] = item.payload.get("value")
        else:
            left_out += 1
    return Examples(list(lines.values()), len({made_under for made_under, _ in lines}), left_out, answers)


def is_same_job(own: Shape[Any], wanted: Shape[Any]) -> bool:
    """A schema whose fields are all optional would otherwise take the values of any other."""
    if not own.json_schema or _field_names(own) == _field_names(wanted):
        return True
    return "title" in own.json_schema and own.name == wanted.name


def _has_grown(own: Shape[Any], wanted: Shape[Any]) -> bool:
    """Whether a schema with no title to know it by has only gained fields."""
    return "title" not in own.json_schema and set() < _field_names(own) < _field_names(wanted)


def _field_names(shape: Shape[Any]) -> set[str]:
    return set(shape.json_schema.get("properties", ()))


def _example(item: ReviewItem, own: Shape[Any], shape: Shape[Any]) -> dict[str, Any] | None:
    """The settled value as a model should write it, or None if it does not fit the schema.

    It was settled under the schema `own`, so any field that has been added since is "unknown", and not absent.
    """
    text = text_in(item)
    if not text:  # Its values were typed in from a file that could not be read.
        return None
    value = shape.outline.as_written(item.resolution["value"])
    # A validator may have tidied a quote, and an example shows the text's own words.
    sources = item.payload.get("sources", {}) if item.status == "accepted" else {}
    quotes = {place: span["text"] for place, span in sources.items()} | item.resolution.get("quotes", {})
    for place, words in list(shape.verbatim_values(value)):
        value = pointer.put(value, place, words if words in text else quotes.get(place, words))
    if added := _added_fields(own, shape, value):
        return _loose_example(text, value, shape, added)
    try:
        converted = validated(item, shape, value, text)
    except ReplyError:
        return _loose_example(text, value, shape, [])  # A person may have overruled the text.
    with suppress(ReplyError):
        shape.plain.validate(value)
        converted = value  # It is of the right types already, so validators need not change it again.
    return {"text": text, "expected": converted}


def _added_fields(own: Shape[Any], wanted: Shape[Any], value: Any) -> list[str]:
    """Of the objects in `value`, as pointers with `*` for a list's positions."""
    added = set()
    holders = {""}
    for place, _ in pointer.leaves(value):
        while place := pointer.parent(place):
            holders.add(place)
    for place in holders:
        old, new = (
            {name for one in shape.outline.at(place) for name in one.get("properties", ())} for shape in (own, wanted)
        )
        if old:
            added |= {pointer.field_of(pointer.child(place, name)) for name in new - old}
    return sorted(added)


def _loose_example(text: str, value: Any, shape: Shape[Any], unknown: list[str]) -> dict[str, Any] | None:
    try:
        return checked_example("", text, value, shape, unlabelled=unknown).as_line()
    except UsageError:
        return None
