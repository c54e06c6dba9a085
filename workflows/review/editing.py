"""An event with some of its fields changed, and validated again."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ValidationError

from workflows.core import pointer
from workflows.core.errors import UsageError, one_line
from workflows.events import DictLikeModel, Event


def edited(event: Event, edit: Mapping[str, Any]) -> Event:
    """A key of `edit` is a field's name, or a JSON Pointer into a field, such as "/invoice/total"."""
    changes: dict[tuple[str, ...], Any] = {}
    for key, value in edit.items():
        path = pointer.split(key) if key.startswith("/") else [key]
        changes[tuple(map(str, path))] = value
    try:
        changed: Event = _changed(event, changes, type(event).__name__)
    except ValidationError as error:
        raise UsageError(f"The edit does not make a valid {error.title}: {one_line(error)}") from None
    return changed


def _changed(value: Any, changes: dict[tuple[str, ...], Any], name: str) -> Any:
    if () in changes:
        return changes[()]
    parts = _parts_of(value)
    takes_any_field = isinstance(value, DictLikeModel) and not type(value).model_fields
    for key in dict.fromkeys(path[0] for path in changes):
        inner = {path[1:]: new for path, new in changes.items() if path[0] == key}
        if key not in parts and not takes_any_field:
            raise UsageError(f'{name} has no "{key}" to edit (it has: {", ".join(parts) or "nothing"}).')
        parts[key] = _changed(parts.get(key), inner, f"{name}.{key}")
    if isinstance(value, DictLikeModel):
        return type(value)(**parts)
    if isinstance(value, BaseModel):
        return type(value).model_validate(parts, by_name=True)
    if isinstance(value, list):
        return list(parts.values())
    return parts


def _parts_of(value: Any) -> dict[str, Any]:
    if isinstance(value, DictLikeModel):
        return {name: getattr(value, name) for name in type(value).model_fields} | value.to_dict()
    if isinstance(value, BaseModel | dict):
        return dict(value)
    if isinstance(value, list):
        return {str(index): item for index, item in enumerate(value)}
    return {}
