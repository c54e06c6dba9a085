"""The four kinds of schema, each made into a Shape."""

import copy
import json
import re
import threading
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from pydantic import BaseModel, PydanticUndefinedAnnotation, PydanticUserError, TypeAdapter

from workflows import schemas
from workflows.core.errors import SchemaError, one_line
from workflows.shape.earlier_schemas import earlier_schema
from workflows.shape.equals.equations import EQUALS, FIELD_NAME
from workflows.shape.field_list import field_list_schema
from workflows.shape.outline import VERBATIM, Node, subschemas
from workflows.shape.pydantic_schema import SchemaForModels
from workflows.shape.reply_schema import warn_of_idle_marks
from workflows.shape.shape import Shape

MAX_SCHEMA_CHARACTERS = 1_000_000
MAX_SCHEMA_DEPTH = 100
_KEPT_SHAPES = 256
_KEPT_CHARACTERS = 2 * MAX_SCHEMA_CHARACTERS
_ANNOTATIONS = {"title", "description", "definitions", "$defs", "id", "$id", "$comment", "default", "examples"}
_KINDS = "Give a Pydantic model or another type, a JSON Schema, a field list, or None for any JSON."


def ready_made() -> dict[str, type[BaseModel]]:
    found = {name: getattr(schemas, name) for name in vars(schemas)["__all__"]}
    return {name: model for name, model in found.items() if isinstance(model, type) and issubclass(model, BaseModel)}


def ready_made_or(json_schema: Any) -> Any:
    """The ready-made class that a stored JSON Schema came from, for its validators; otherwise the schema itself."""
    model = ready_made().get(str(json_schema.get("title"))) if isinstance(json_schema, dict) else None
    if model is None:
        return json_schema
    current = shape_of(model).json_schema
    is_its_own = _structure(json_schema) in (_structure(current), _structure(earlier_schema(current)))
    return model if is_its_own else json_schema


def _structure(json_schema: Node) -> Node:
    """The schema without its wording, which a later release may change."""
    bare = copy.deepcopy(json_schema)
    for node in subschemas(bare):
        for key in ("title", "description", "examples"):
            node.pop(key, None)
    return bare


def shape_of(schema: Any) -> Shape[Any]:
    """A Shape for a type, a JSON Schema, a ready-made schema's name, a field list or None. Raises SchemaError."""
    if isinstance(schema, Shape):
        return schema
    if schema is None or schema is True:
        return _json_shape("{}")
    if isinstance(schema, str):
        return _text_shape(schema.strip())
    if isinstance(schema, Mapping):
        try:
            return _json_shape(json.dumps(dict(schema), ensure_ascii=False, allow_nan=False))
        except SchemaError:
            raise
        except (TypeError, ValueError, RecursionError) as error:
            raise SchemaError(f"The schema is not JSON: {one_line(error)}") from None
    if isinstance(schema, list | tuple) and all(isinstance(name, str) for name in schema):
        return shape_of(field_list_schema(",".join(schema)))
    if isinstance(schema, BaseModel | list | tuple | int | float):
        raise SchemaError(f"The schema is a {type(schema).__name__} value. {_KINDS}")
    return _class_shape(schema) if isinstance(schema, type) else _type_shape(schema)


def _text_shape(text: str) -> Shape[Any]:
    if text in ready_made():
        return _class_shape(ready_made()[text])
    if text.startswith("{"):
        return _json_shape(text)
    if re.fullmatch(r"([A-Z][a-z0-9]+){2,}|\S+\.(json|py:\w+)", text):
        raise SchemaError(
            f'There is no ready-made schema "{text}" (there are: {", ".join(ready_made())}). '
            f'For a single field of that name, write "{text}:str".'
        )
    return shape_of(field_list_schema(text))


_recent: dict[str, Shape[Any]] = {}
_lock = threading.Lock()


def _json_shape(text: str) -> Shape[Any]:
    """The recent ones are kept, up to a number of characters: a Shape takes about 20 bytes for each."""
    with _lock:
        if (shape := _recent.pop(text, None)) is not None:
            _recent[text] = shape
            return shape
    shape = _new_json_shape(text)
    with _lock:
        _recent[text] = shape
        while len(_recent) > _KEPT_SHAPES or sum(map(len, _recent)) > _KEPT_CHARACTERS:
            del _recent[next(iter(_recent))]
    return shape


def _new_json_shape(text: str) -> Shape[Any]:
    if len(text) > MAX_SCHEMA_CHARACTERS:
        raise SchemaError(f"The schema has {len(text):,} characters; the limit is {MAX_SCHEMA_CHARACTERS:,}.")
    try:
        schema = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise SchemaError(f"The schema is not JSON: {one_line(error)}") from None
    _check_depth(schema)
    shape: Shape[Any] = Shape(schema)
    keywords = {*shape.validator.keywords, "$schema", VERBATIM}
    if not keywords & set(schema) and set(schema) - _ANNOTATIONS:
        # {"name": "string"} is a valid schema that allows anything, which is never what its author meant.
        raise SchemaError(
            f"The schema has no JSON Schema keyword (it has: {', '.join(list(schema)[:8])}). "
            'Put fields under "properties", or give a field list.'
        )
    warn_of_idle_marks(shape.outline)
    return shape


def _check_depth(schema: Any) -> None:
    level = [schema]
    for _ in range(MAX_SCHEMA_DEPTH):
        inner = (item for node in level for item in (node.values() if isinstance(node, dict) else node))
        level = [item for item in inner if isinstance(item, dict | list)]
    if level:
        raise SchemaError(f"The schema is nested more than {MAX_SCHEMA_DEPTH} levels deep.")


def _type_shape(kind: Any) -> Shape[Any]:
    try:
        type_adapter = kind if isinstance(kind, TypeAdapter) else TypeAdapter(kind)
        shape = Shape(_json_schema_of(type_adapter), type_adapter)
    except (PydanticUserError, PydanticUndefinedAnnotation, TypeError) as error:
        reason = one_line(error).partition(" For further information")[0]
        raise SchemaError(f"{kind!r} cannot be used as a schema: {reason} {_KINDS}") from error
    warn_of_idle_marks(shape.outline)
    return shape


def _json_schema_of(type_adapter: TypeAdapter[Any]) -> Node:
    """Where there are equations, a field with an alias also has its name in Python, since those are written with it."""
    json_schema = type_adapter.json_schema(schema_generator=SchemaForModels)
    if any(EQUALS in node for node in subschemas(json_schema)):
        by_name = type_adapter.json_schema(by_alias=False, schema_generator=SchemaForModels)
        for aliased, named in zip(list(subschemas(json_schema)), subschemas(by_name), strict=False):
            for (alias, field), name in zip(
                aliased.get("properties", {}).items(), named.get("properties", ()), strict=False
            ):
                if alias != name:
                    field[FIELD_NAME] = name
    return json_schema


# Only classes are cached: other types compare equal when they should not, as Literal["a", "b"] and Literal["b", "a"].
_class_shape = lru_cache(maxsize=_KEPT_SHAPES)(_type_shape)
