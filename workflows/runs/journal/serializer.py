"""Events and state as JSON that keeps their types, with no pickle.

The library's own JSON form drops the types of everything that a class does not declare, such as the Path in a start
event or a Decimal in the state. Here a value that JSON lacks is an object whose key "$" names its kind.
"""

import base64
import dataclasses
import json
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable, Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from math import isfinite
from pathlib import Path
from typing import Any
from uuid import UUID

from pydantic import BaseModel, Secret, SecretBytes, SecretStr

from workflows import Workflow
from workflows.context.serializers import JsonSerializer
from workflows.core.errors import FieldError, UsageError
from workflows.core.trace import ErrorRecord
from workflows.runs.journal.classes import KnownClasses, name_of
from workflows.runs.plain import error_record, recorded_exception

_MAX_DEPTH = 100
_Forms = tuple[str, Callable[[Any], Any], Callable[[Any], Any]]
_SCALARS: dict[type, _Forms] = {
    float: ("float", str, float),
    bytes: ("bytes", lambda value: base64.b64encode(value).decode(), base64.b64decode),
    Decimal: ("decimal", str, Decimal),
    Fraction: ("fraction", str, Fraction),
    UUID: ("uuid", str, UUID),
    type(Path()): ("path", str, Path),
    date: ("date", date.isoformat, date.fromisoformat),
    datetime: ("datetime", datetime.isoformat, datetime.fromisoformat),
    time: ("time", time.isoformat, time.fromisoformat),
    timedelta: ("timedelta", timedelta.total_seconds, lambda seconds: timedelta(seconds=seconds)),
}
_READERS = {name: read for name, _, read in _SCALARS.values()}
_COLLECTIONS = {kind.__name__: kind for kind in (tuple, set, frozenset)}
_MAPPINGS = {kind.__name__: kind for kind in (dict, Counter, OrderedDict)}
_FACTORIES = {kind.__name__: kind for kind in (list, dict, set, int, float, str)}


@dataclasses.dataclass(frozen=True)
class Unrecorded:
    """It stands for a value that could not be recorded. `what` describes that value."""

    what: str


class UnrecordedError(UsageError):
    """An event or the state holds a value that cannot be saved."""

    def __init__(self, what: str, where: str) -> None:
        super().__init__(
            f"{where} is {what}, which cannot be saved. Keep plain data and Pydantic models in events and in the "
            "Context, and keep other objects on the workflow or in a Resource."
        )


class TypedSerializer(JsonSerializer):
    """A serializer for `Context.to_dict` and `Context.from_dict`. `workflow` is needed to read its classes back."""

    def __init__(self, workflow: Workflow | None = None) -> None:
        super().__init__()
        self._classes = KnownClasses(workflow)

    def serialize(self, value: Any) -> str:
        return json.dumps(self.serialize_value(value), ensure_ascii=False)

    def serialize_value(self, value: Any) -> Any:
        return self.write(value, (type(value).__name__,))

    def resolve_class(self, qualified_name: str) -> type[Any]:
        return self._classes.find(qualified_name)

    def write(self, value: Any, path: tuple[Any, ...]) -> Any:
        kind = type(value)
        if value is None or kind in (str, int, bool) or (kind is float and isfinite(value)):
            return value
        if len(path) > _MAX_DEPTH:
            return self.unrecorded("a value that contains itself, or is nested too deeply", path[:4])
        if kind is list:
            return self._write_items(value, path)
        if kind is dict and "$" not in value and all(type(key) is str for key in value):
            return self._write_fields(value, path)
        if kind in _SCALARS:
            name, write, _ = _SCALARS[kind]
            return {"$": name, "value": write(value)}
        if kind in _COLLECTIONS.values():
            return {"$": kind.__name__, "items": self._write_items(value, path)}
        if kind is deque:
            return {"$": "deque", "items": self._write_items(value, path), "maxlen": value.maxlen}
        if kind in _MAPPINGS.values():
            return {"$": kind.__name__, "pairs": self._write_pairs(value, path)}
        if kind is defaultdict and value.default_factory in _FACTORIES.values():
            factory = value.default_factory.__name__
            return {"$": "defaultdict", "factory": factory, "pairs": self._write_pairs(value, path)}
        return self._write_object(value, path)

    def unrecorded(self, what: str, path: tuple[Any, ...]) -> Any:
        raise UnrecordedError(what, ".".join(map(str, path)))

    def _write_object(self, value: Any, path: tuple[Any, ...]) -> Any:
        kind = type(value)
        if isinstance(value, Unrecorded):
            return self.unrecorded(value.what, path)
        if isinstance(value, type):
            return {"$": "class", "class": name_of(value)}
        if isinstance(value, Enum):
            return {"$": "enum", "class": name_of(kind), "value": self.write(value.value, path)}
        if isinstance(value, FieldError):
            return {"$": "field error", "class": name_of(kind), "pointer": value.pointer, "message": value.message}
        if isinstance(value, BaseException):
            return {"$": "error", "value": error_record(value).model_dump(include={"type", "module", "message"})}
        # LlamaIndex's models carry their API keys in fields.
        if isinstance(value, Secret | SecretStr | SecretBytes) or _is_client(kind):
            return self.unrecorded(f"a {kind.__name__}, which may hold a credential", path)
        if isinstance(value, BaseModel):
            return self._write_model(value, path)
        if dataclasses.is_dataclass(value):
            fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
            return {"$": "dataclass", "class": name_of(kind), "fields": self._write_fields(fields, path)}
        if isinstance(value, tuple) and hasattr(value, "_fields"):
            return {"$": "namedtuple", "class": name_of(kind), "items": self._write_items(value, path)}
        return self.unrecorded(f"a {kind.__name__}", path)

    def _write_model(self, model: BaseModel, path: tuple[Any, ...]) -> dict[str, Any]:
        fields = {}
        for name, field in type(model).__pydantic_fields__.items():
            value = getattr(model, name)
            if field.exclude and value is field.default:
                continue
            fields[name] = Unrecorded("a field that is excluded from its model") if field.exclude else value
        written = {"$": "model", "class": name_of(type(model)), "fields": self._write_fields(fields, path)}
        if model.__pydantic_extra__:
            written["extra"] = self.write(model.__pydantic_extra__, path)
        if model.__pydantic_private__:
            written["private"] = {name: self.write(value, path) for name, value in model.__pydantic_private__.items()}
        return written

    def _write_fields(self, fields: Mapping[str, Any], path: tuple[Any, ...]) -> dict[str, Any]:
        return {name: self.write(value, (*path, name)) for name, value in fields.items()}

    def _write_items(self, items: Iterable[Any], path: tuple[Any, ...]) -> list[Any]:
        return [self.write(item, (*path, index)) for index, item in enumerate(items)]

    def _write_pairs(self, mapping: Mapping[Any, Any], path: tuple[Any, ...]) -> list[Any]:
        return [[self.write(key, (*path, "key")), self.write(item, (*path, key))] for key, item in mapping.items()]

    def deserialize_value(self, data: Any) -> Any:
        if isinstance(data, list):
            return [self.deserialize_value(item) for item in data]
        if not isinstance(data, dict):
            return data
        parts = {name: self.deserialize_value(part) for name, part in data.items()}
        return self.read(parts["$"], parts) if "$" in parts else parts

    def read(self, tag: str, parts: dict[str, Any]) -> Any:
        if tag in _READERS:
            return _READERS[tag](parts["value"])
        if tag in _COLLECTIONS:
            return _COLLECTIONS[tag](parts["items"])
        if tag in _MAPPINGS:
            return _MAPPINGS[tag](dict(parts["pairs"]))
        if tag == "deque":
            return deque(parts["items"], parts["maxlen"])
        if tag == "defaultdict":
            return defaultdict(_FACTORIES[parts["factory"]], parts["pairs"])
        if tag == "error":
            return recorded_exception(ErrorRecord(**parts["value"]))
        if tag == "unrecorded":
            return Unrecorded(parts["what"])
        return _read_object(tag, self._classes.find(parts["class"]), parts)


def _is_client(kind: type) -> bool:
    return hasattr(kind, "astream_chat") or hasattr(kind, "aget_text_embedding")


def _read_object(tag: str, kind: Any, parts: dict[str, Any]) -> Any:
    """No validator or constructor runs: the values passed them once, and may not pass them twice."""
    if tag == "class":
        return kind
    if tag == "enum" and issubclass(kind, Enum):
        return kind(parts["value"])
    if tag == "field error" and issubclass(kind, FieldError):
        error = kind.__new__(kind)
        FieldError.__init__(error, parts["pointer"], parts["message"])
        return error
    if tag == "namedtuple" and issubclass(kind, tuple):
        return tuple.__new__(kind, parts["items"])
    if tag == "model" and issubclass(kind, BaseModel):
        return _read_model(kind, parts)
    if tag == "dataclass" and dataclasses.is_dataclass(kind):
        return _read_dataclass(kind, parts["fields"])
    raise UsageError(f"{kind.__name__} was recorded as a {tag}, and is another kind of class today.")


def _read_model(kind: type[BaseModel], parts: dict[str, Any]) -> BaseModel:
    values = dict(parts.get("extra", {}))
    for name, field in kind.__pydantic_fields__.items():
        if name in parts["fields"]:
            values[name] = parts["fields"][name]
        elif field.is_required():
            values[name] = Unrecorded("a field that its class has gained since the run")
    model = kind.model_construct(**values)
    if model.__pydantic_private__ is not None:
        model.__pydantic_private__.update(parts.get("private", {}))
    return model


def _read_dataclass(kind: Any, values: dict[str, Any]) -> Any:
    made = object.__new__(kind)
    for field in dataclasses.fields(kind):
        if field.name in values:
            value = values[field.name]
        elif field.default_factory is not dataclasses.MISSING:
            value = field.default_factory()
        elif field.default is not dataclasses.MISSING:
            value = field.default
        else:
            value = Unrecorded("a field that its class has gained since the run")
        object.__setattr__(made, field.name, value)
    return made
