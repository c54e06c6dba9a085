"""What people have settled, as examples for a prompt or for training."""

from collections.abc import Collection
from typing import Any, NamedTuple

from workflows.core.errors import ReplyError
from workflows.core.pointer import to_json
from workflows.runs.store import Store
from workflows.shape.kinds import shape_of
from workflows.shape.shape import Shape


class Examples(NamedTuple):
    lines: list[dict[str, Any]]
    schemas: int
    """How many different schemas they were made under."""
    left_out: int
    """Those that do not fit the schema."""


def examples_of(store: Store, roles: Collection[str] | None, schema: Any = None) -> Examples:
    settled = [(item.settled_at or 0, item.id) for item in store.review.items(["accepted", "corrected"], roles=roles)]
    lines: dict[tuple[str, str], dict[str, Any]] = {}
    left_out = 0
    for _, id in sorted(settled):
        item = store.review.get(id)
        if not isinstance(item.resolution, dict) or "value" not in item.resolution:
            continue
        own = shape_of(item.options.get("schema"))
        shape = own if schema is None else shape_of(schema)
        text, value = item.resolution.get("text") or item.payload["text"], item.resolution["value"]
        if _is_same_job(own, shape) and _fits(shape, value := shape.outline.as_written(value), text):
            lines[to_json(shape.json_schema), text] = {"text": text, "expected": value}
        else:
            left_out += 1
    return Examples(list(lines.values()), len({made_under for made_under, _ in lines}), left_out)


def _is_same_job(own: Shape[Any], wanted: Shape[Any]) -> bool:
    """A schema whose fields are all optional would otherwise take the values of any other."""
    fields = [set(shape.json_schema.get("properties", ())) for shape in (own, wanted)]
    return not own.json_schema or fields[0] == fields[1] or ("title" in own.json_schema and own.name == wanted.name)


def _fits(shape: Shape[Any], value: Any, text: str) -> bool:
    try:
        shape.validate(value, text)
    except ReplyError:
        return False
    return True
