"""The keywords whose versions in `jsonschema` cannot be stopped, or take more than linear time. The wording is its own.

Each takes what that library's keywords take: the subschema, the keyword's argument, the value and the schema's node.
"""

from collections.abc import Callable, Iterator
from typing import Any

from workflows.core import pointer
from workflows.shape.outline import Node, items_of
from workflows.shape.validator import REFERENCES, Fault, Subschema


def required(schema: Subschema, names: list[str], value: Any, node: Node) -> Iterator[Fault]:
    for name in names if isinstance(value, dict) else ():
        if name not in value:
            yield Fault(((pointer.join([name]), "is missing"),))


def pattern(schema: Subschema, pattern: str, value: Any, node: Node) -> Iterator[str]:
    if isinstance(value, str) and not schema.search(pattern, value):
        yield f"{value!r} does not match {pattern!r}"


def pattern_properties(schema: Subschema, patterns: Node, value: Any, node: Node) -> Iterator[Fault]:
    for pattern, inner in patterns.items() if isinstance(value, dict) else ():
        for key in value:
            if schema.search(pattern, key):
                yield from schema.descend(value[key], inner, path=key)


def additional_properties(schema: Subschema, inner: Any, value: Any, node: Node) -> Iterator[Fault | str]:
    extras = [key for key in value if not _is_declared(schema, key)] if isinstance(value, dict) else []
    if isinstance(inner, dict):
        for key in extras:
            yield from schema.descend(value[key], inner, path=key)
    elif extras and not inner and "patternProperties" in node:
        keys, patterns = (", ".join(map(repr, sorted(one))) for one in (extras, node["patternProperties"]))
        yield f"{keys} {'does' if len(extras) == 1 else 'do'} not match any of the regexes: {patterns}"
    elif extras and not inner:
        yield f"Additional properties are not allowed ({_listed(sorted(extras, key=str))} unexpected)"


def unevaluated_properties(schema: Subschema, inner: Any, value: Any, node: Node) -> Iterator[str]:
    if not isinstance(value, dict) or not (keys := _unevaluated(schema, value, _evaluates_key)):
        return
    if inner is False:
        yield f"Unevaluated properties are not allowed ({_listed(sorted(keys, key=str))} unexpected)"
    else:
        yield f"Unevaluated properties are not valid under the given schema ({_listed(keys)} unevaluated and invalid)"


def unevaluated_items(schema: Subschema, inner: Any, value: Any, node: Node) -> Iterator[str]:
    if isinstance(value, list) and (indexes := _unevaluated(schema, value, _evaluates_item)):
        yield f"Unevaluated items are not allowed ({_listed([value[index] for index in indexes])} unexpected)"


def unique_items(schema: Subschema, is_unique: bool, value: Any, node: Node) -> Iterator[str]:
    if is_unique and isinstance(value, list) and len({repr(_canonical(item)) for item in value}) < len(value):
        yield f"{value!r} has non-unique elements"


def _canonical(value: Any) -> Any:
    """Values that JSON holds equal get the same spelling."""
    if isinstance(value, dict):
        return {key: _canonical(value[key]) for key in sorted(value, key=str)}
    if isinstance(value, list):
        return [_canonical(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _is_declared(schema: Subschema, key: str) -> bool:
    node = schema.node
    return key in node.get("properties", ()) or any(
        schema.search(one, key) for one in node.get("patternProperties", ())
    )


def _evaluates_key(schema: Subschema, key: str, item: Any) -> bool:
    return _is_declared(schema, key) or _fits_any(schema, ("additionalProperties", "unevaluatedProperties"), item)


def _evaluates_item(schema: Subschema, index: int, item: Any) -> bool:
    has_rest = ("additionalItems" if isinstance(schema.node.get("items"), list) else "items") in schema.node
    is_leading = index < len(items_of(schema.node)[0])
    return has_rest or is_leading or _fits_any(schema, ("contains", "unevaluatedItems"), item)


def _fits_any(schema: Subschema, keywords: tuple[str, ...], item: Any) -> bool:
    return any(key in schema.node and schema.evolve(schema.node[key]).is_valid(item) for key in keywords)


def _unevaluated(root: Subschema, value: Any, evaluates: Callable[[Subschema, Any, Any], bool]) -> list[Any]:
    """The keys or indexes of `value` that no subschema which applies to it has evaluated."""
    left, due, seen = dict(pointer.children(value)), [root], set[int]()
    while due and left:
        if isinstance((schema := due.pop()).node, dict) and id(schema.node) not in seen:
            seen.add(id(schema.node))
            schema.check_time()
            left = {part: item for part, item in left.items() if not evaluates(schema, part, item)}
            due += _applied(schema, value)
    return list(left)


def _applied(schema: Subschema, value: Any) -> Iterator[Subschema]:
    """The subschemas that apply to the same value."""
    node = schema.node
    yield from (schema.follow(key) for key in REFERENCES if key in node and key in schema.keywords)
    options = (schema.evolve(one) for key in ("allOf", "oneOf", "anyOf") for one in node.get(key, ()))
    yield from (one for one in options if one.is_valid(value))
    if isinstance(value, dict):
        yield from (schema.evolve(one) for key, one in node.get("dependentSchemas", {}).items() if key in value)
    if "if" in node:
        taken = ("if", "then") if schema.evolve(node["if"]).is_valid(value) else ("else",)
        yield from (schema.evolve(node[key]) for key in taken if key in node)


def _listed(extras: list[Any]) -> str:
    return f"{', '.join(map(repr, extras))} {'was' if len(extras) == 1 else 'were'}"


KEYWORDS: dict[str, Callable[..., Any]] = {
    "required": required,
    "pattern": pattern,
    "patternProperties": pattern_properties,
    "additionalProperties": additional_properties,
    "unevaluatedProperties": unevaluated_properties,
    "unevaluatedItems": unevaluated_items,
    "uniqueItems": unique_items,
}
