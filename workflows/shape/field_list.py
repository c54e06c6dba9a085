"""A field list, `"name, age:int, total:quoted[decimal]"`, as a JSON Schema in which every field may be absent."""

import re
from contextlib import suppress
from dataclasses import dataclass

from workflows.core.errors import SchemaError
from workflows.shape.outline import UNITS, VERBATIM, Node

_SCALARS: dict[str, Node] = {
    "str": {"type": "string"},
    "verbatim": {"type": "string", VERBATIM: True},
    "int": {"type": "integer"},
    "float": {"type": "number"},
    "decimal": {"type": "string", "format": "decimal"},
    "bool": {"type": "boolean"},
    "date": {"type": "string", "format": "date"},
}
_ALIASES = {"": "str", "string": "str", "text": "str", "integer": "int", "number": "float", "boolean": "bool"}
_QUOTABLE = ("int", "float", "decimal", "date", "str")
_MISTYPED = re.compile(
    r"(?P<name>\S.*?)(?P<mark>\s*(?:[=＝(（]|->)\s*|\s+)(?P<kind>\w+(?:\[.*\])?|[^\s|｜]+(?:\s?[|｜][^|｜)）]+)+)[)）]?"
)
_MAX_MISTYPED = 200
_ORDINARY_WORDS = ("date", "number", "text", "list")  # As in "due date" and "phone number".


@dataclass(frozen=True)
class Suggestion:
    """An entry that is valid as a field's name, and what its author more likely meant."""

    entry: str
    meant: str

    def __str__(self) -> str:
        return f'"{self.entry}" is taken as the name of a text field. Did you mean "{self.meant}"?'


def field_list_schema(fields: str) -> Node:
    properties: dict[str, Node] = {}
    for entry in _entries(fields):
        name, _, kind = (part.strip() for part in entry.replace("：", ":").partition(":"))
        if not name or name in properties:
            problem = f'names "{name}" twice' if name else f'has no name in "{entry.strip()}"'
            raise SchemaError(f'The field list {problem}. Write it like "name, age:int, tags:list".')
        properties[name] = _field(name, kind.replace("｜", "|"))
    if not properties:
        raise SchemaError('The field list is empty. Write it like "name, age:int, tags:list".')
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def suggestions_for(fields: str) -> list[Suggestion]:
    """For each entry that has no colon, but ends in a type: `amount float`, `name=verbatim`, `age (int)`."""
    found = []
    for entry in (one.strip() for one in _entries(fields) if not re.search("[:：]", one)):
        if (parts := _MISTYPED.fullmatch(entry[:_MAX_MISTYPED])) is None:
            continue
        name, kind = parts["name"], parts["kind"].strip()
        if parts["mark"].isspace() and kind.lower() in _ORDINARY_WORDS:
            continue
        with suppress(SchemaError):
            _field(name, kind.replace("｜", "|"))
            found.append(Suggestion(entry, f"{name}:{kind}"))
    return found


def _entries(fields: str) -> list[str]:
    return list(filter(str.strip, re.split("[,，、;；\n]", fields)))


def _field(name: str, kind: str) -> Node:
    if listed := re.fullmatch(r"list(?:\[(.+)\])?", kind, re.IGNORECASE):
        return {"type": ["array", "null"], "items": _scalar(name, (listed[1] or "").strip())}
    scalar = _scalar(name, kind)
    return scalar | {"type": [scalar["type"], "null"]} | ({"enum": [*scalar["enum"], None]} if "enum" in scalar else {})


def _scalar(name: str, kind: str) -> Node:
    """`quoted[int 股]` names the units that the words carry, and `open|closed` lists choices."""
    if quoted := re.fullmatch(r"quoted\[\s*(\w+)(?:\s+([^\]]*))?\]", kind, re.IGNORECASE):
        if (inner := _canonical(quoted[1])) not in _QUOTABLE:
            raise SchemaError(f'The field "{name}" cannot quote a "{quoted[1]}". Use {", ".join(_QUOTABLE)}.')
        units = (quoted[2] or "").replace("|", " ").split()
        return _SCALARS[inner] | {VERBATIM: True} | ({UNITS: units} if units else {})
    if "|" in kind and not re.search(r"[\[\]]", kind):
        choices = list(dict.fromkeys(choice.strip() for choice in kind.split("|")))
        if not all(choices) or {"None", "null"} & set(choices):
            raise SchemaError(
                f'The field "{name}" has an empty choice. Write "{name}:open|closed"; any field may be null.'
            )
        return {"type": "string", "enum": choices}
    if _canonical(kind) not in _SCALARS:
        raise SchemaError(
            f'The field "{name}" has the unknown type "{kind}". '
            f"Use {', '.join(_SCALARS)}, quoted[TYPE], list, list[TYPE], or choices such as open|closed."
        )
    return dict(_SCALARS[_canonical(kind)])


def _canonical(kind: str) -> str:
    return _ALIASES.get(kind.lower(), kind.lower())
