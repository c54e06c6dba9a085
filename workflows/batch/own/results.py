"""Any workflow's result as an Extraction, and one schema for a table of such results."""

import dataclasses
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from pydantic import BaseModel

from workflows import Workflow
from workflows.batch.row import BatchRow
from workflows.core import pointer
from workflows.core.errors import FieldError, SchemaError, UsageError
from workflows.events import Event
from workflows.extract.result import Extraction, result_of
from workflows.runs.journal.classes import KnownClasses
from workflows.runs.plain import fields_of, plain
from workflows.shape.kinds import shape_of
from workflows.shape.shape import Shape

_NODES: dict[type, dict[str, str]] = {
    bool: {"type": "boolean"},
    int: {"type": "integer"},
    float: {"type": "number"},
    Decimal: {"type": "string", "format": "decimal"},
    datetime: {"type": "string", "format": "date-time-local"},
    date: {"type": "string", "format": "date"},
}
_JSON_TYPES = {str: "string", int: "integer", float: "number", type(None): "null"}


def as_extraction(returned: Any, text: str, unread: str) -> Extraction[Any]:
    """An Extraction anywhere inside `returned` gives way to its value, and brings its sources and its doubts."""
    if isinstance(returned, Extraction):
        result: Extraction[Any] = returned
    else:
        inner: dict[str, Extraction[Any]] = {}
        data = _unwrapped(returned, "", inner)
        result = _result(data, None if inner else returned, text)
        for place, one in inner.items():
            _add_evidence(result, place, one)
    if unread and not result.unread:
        reasons = [*result.review_reasons, FieldError("", unread)]
        return result.model_copy(update={"unread": unread, "needs_review": True, "review_reasons": reasons})
    return result


def _unwrapped(value: Any, place: str, inner: dict[str, Extraction[Any]]) -> Any:
    """Dicts and lists of Python's own values."""
    if isinstance(value, Extraction):
        inner[place] = value
        return value.value.model_dump(by_alias=True) if isinstance(value.value, BaseModel) else value.value
    if isinstance(value, Event):
        value = fields_of(value)
    elif isinstance(value, BaseModel):
        value = dict(value)
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {str(key): _unwrapped(item, pointer.child(place, str(key)), inner) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_unwrapped(item, pointer.child(place, index), inner) for index, item in enumerate(value)]
    return value


def _result(data: Any, model: Any, text: str) -> Extraction[Any]:
    if isinstance(model, BaseModel) and not isinstance(model, Event):
        with suppress(SchemaError):
            return result_of(shape_of(type(model)), model, text=text)
    return result_of(Shape(_schema_of(data)), plain(data), text=text)


def _add_evidence(result: Extraction[Any], place: str, inner: Extraction[Any]) -> None:
    if inner.text == result.text:  # Offsets into any other text would point at the wrong words.
        result.sources |= {place + at: span for at, span in inner.sources.items()}
    result.confidence |= {place + at: score for at, score in inner.confidence.items()}
    result.review_reasons += [FieldError(place + one.pointer, one.message) for one in inner.review_reasons]
    result.adjustments += [one.model_copy(update={"pointer": place + one.pointer}) for one in inner.adjustments]
    result.unsourced += [place + at for at in inner.unsourced]
    result.needs_review |= inner.needs_review
    result.unread = result.unread or inner.unread
    result.attempts = max(result.attempts, inner.attempts)
    result.usage += inner.usage
    result.model = result.model or inner.model


def _schema_of(value: Any) -> dict[str, Any]:
    if isinstance(value, dict):
        return {"type": "object", "properties": {key: _schema_of(item) for key, item in value.items()}}
    if isinstance(value, list):
        return {"type": "array", "items": _union(map(_schema_of, value))}
    if value is None:
        return {}  # It says nothing about what else the field may hold.
    return _NODES.get(type(value)) or {"type": _JSON_TYPES.get(type(plain(value)), "array")}


def value_classes(rows: Iterable[BatchRow], workflow: Workflow) -> dict[str, type]:
    """The classes that rows name. A value whose class today's code lacks stays plain data."""
    known = KnownClasses(workflow)
    classes = {}
    for name in {row.value_class for row in rows if row.value_class}:
        with suppress(UsageError):
            classes[name] = known.find(name)
    return classes


def table_shape(rows: Iterable[BatchRow]) -> Shape[Any]:
    """It has a field for each one that any row has."""
    schemas = {pointer.to_json(row.value_schema): row.value_schema for row in rows if row.value_schema}
    if len(schemas) < 2:
        return Shape(next(iter(schemas.values()), {}))
    definitions = {name: node for one in schemas.values() for name, node in one.get("$defs", {}).items()}
    return Shape(_union(schemas.values()) | {"$defs": definitions})


def _union(nodes: Iterable[dict[str, Any]]) -> dict[str, Any]:
    """Objects are joined field by field, and lists item by item, so that nulls here and there do not multiply it."""
    distinct = list({pointer.to_json(node): node for node in nodes if node}.values())
    if len(distinct) < 2:
        return distinct[0] if distinct else {}
    if all("properties" in node for node in distinct):
        names = {name: None for node in distinct for name in node["properties"]}
        fields = {name: _union(node["properties"].get(name, {}) for node in distinct) for name in names}
        return {"type": "object", "properties": fields}
    if all(node.get("type") == "array" for node in distinct):
        return {"type": "array", "items": _union(node.get("items", {}) for node in distinct)}
    return {"anyOf": distinct}
