"""What people have settled, as examples for a prompt or for training."""

from collections.abc import Collection
from contextlib import suppress
from typing import Any, NamedTuple

from workflows.core import pointer
from workflows.core.errors import ReplyError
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
        if is_same_job(own, shape) and (example := _example(item, shape)):
            lines[pointer.to_json(shape.json_schema), example["text"]] = example
            answers[example["text"]] = item.payload.get("value")
        else:
            left_out += 1
    return Examples(list(lines.values()), len({made_under for made_under, _ in lines}), left_out, answers)


def is_same_job(own: Shape[Any], wanted: Shape[Any]) -> bool:
    """A schema whose fields are all optional would otherwise take the values of any other."""
    fields = [set(shape.json_schema.get("properties", ())) for shape in (own, wanted)]
    return not own.json_schema or fields[0] == fields[1] or ("title" in own.json_schema and own.name == wanted.name)


def _example(item: ReviewItem, shape: Shape[Any]) -> dict[str, Any] | None:
    """The settled value as a model should write it, or None if it does not fit the schema."""
    text = text_in(item)
    if not text:  # Its values were typed in from a file that could not be read.
        return None
    value = shape.outline.as_written(item.resolution["value"])
    # A validator may have tidied a quote, and an example shows the text's own words.
    sources = item.payload.get("sources", {}) if item.status == "accepted" else {}
    quotes = {place: span["text"] for place, span in sources.items()} | item.resolution.get("quotes", {})
    for place, words in list(shape.verbatim_values(value)):
        value = pointer.put(value, place, words if words in text else quotes.get(place, words))
    try:
        converted = validated(item, shape, value, text)
    except ReplyError:
        return None
    with suppress(ReplyError):
        shape.plain.validate(value)
        converted = value  # It is of the right types already, so validators need not change it again.
    return {"text": text, "expected": converted}
