"""A tool's parameters in the plain JSON Schema that every server passes on to its model."""

from contextlib import suppress
from itertools import count
from typing import Any

from workflows.shape.outline import Node, Outline, subschemas

_MAX_REFERENCES = 1000  # Nested references can double a schema at each level.
_DEFINITIONS = ("$defs", "definitions")


def plain_schema(schema: Node) -> Node:
    """Ollama drops `$ref`, `allOf`, `oneOf` and `const`, and the model then sees a parameter with no type.

    A reference to a schema from inside itself has to stay.
    """
    outline, inlined = Outline(schema), count()

    def inline(node: Any, inside: tuple[str, ...]) -> Any:
        if isinstance(node, list):
            return [inline(item, inside) for item in node]
        if not isinstance(node, dict):
            return node
        reference = node.get("$ref")
        if isinstance(reference, str) and reference not in inside and next(inlined) < _MAX_REFERENCES:
            beside = {key: item for key, item in node.items() if key != "$ref"}
            with suppress(LookupError, TypeError):  # It leads out of this schema, or to `true`.
                return inline(outline.resolve(reference) | beside, (*inside, reference))
        return {key: inline(item, inside) for key, item in node.items()}

    definitions = {key: schema[key] for key in _DEFINITIONS if key in schema}
    plain: Node = inline({key: item for key, item in schema.items() if key not in definitions}, ("#",))
    for node in subschemas(plain):
        _simplify(node)
    return plain | definitions if any("$ref" in node for node in subschemas(plain)) else plain


def _simplify(node: Node) -> None:
    if len(node.get("allOf", ())) == 1 and isinstance(node["allOf"][0], dict):
        node |= node.pop("allOf")[0] | node
    if "oneOf" in node and "anyOf" not in node:
        node["anyOf"] = node.pop("oneOf")
    if "const" in node:
        node["enum"] = [node.pop("const")]
