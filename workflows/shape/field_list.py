"""A field list, `"name, city, age:int, tags:list"`, as a JSON Schema in which every field may be absent."""

import re

from workflows.core.errors import SchemaError
from workflows.shape.outline import VERBATIM, Node

_SCALARS: dict[str, Node] = {
    "str": {"type": "string"},
    "verbatim": {"type": "string", VERBATIM: True},
    "int": {"type": "integer"},
    "float": {"type": "number"},
    "bool": {"type": "boolean"},
    "date": {"type": "string", "format": "date"},
}
_ALIASES = {"": "str", "string": "str", "text": "str", "integer": "int", "number": "float", "boolean": "bool"}


def field_list_schema(fields: str) -> Node:
    properties: dict[str, Node] = {}
    for entry in filter(str.strip, re.split("[,，、;；\n]", fields)):
        name, _, kind = (part.strip() for part in entry.replace("：", ":").partition(":"))
        if not name or name in properties:
            problem = f'names "{name}" twice' if name else f'has no name in "{entry.strip()}"'
            raise SchemaError(f'The field list {problem}. Write it like "name, age:int, tags:list".')
        properties[name] = _field(name, kind.lower())
    if not properties:
        raise SchemaError('The field list is empty. Write it like "name, age:int, tags:list".')
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def _field(name: str, kind: str) -> Node:
    listed = re.fullmatch(r"list(?:\[\s*(\w+)\s*\])?", kind)
    inner = (listed[1] or "") if listed else kind
    scalar = _SCALARS.get(_ALIASES.get(inner, inner))
    if scalar is None:
        raise SchemaError(
            f'The field "{name}" has the unknown type "{kind}". Use {", ".join(_SCALARS)}, list or list[TYPE].'
        )
    if listed:
        return {"type": ["array", "null"], "items": dict(scalar)}
    return {**scalar, "type": [scalar["type"], "null"]}
