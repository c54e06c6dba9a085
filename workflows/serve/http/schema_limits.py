"""A request's schema is untrusted: it has to be small, self-contained and cheap to check."""

import re
from typing import Any

from workflows.core import pointer
from workflows.core.errors import SchemaError
from workflows.shape.kinds import shape_of
from workflows.shape.outline import Outline
from workflows.shape.patterns import repeats
from workflows.shape.shape import Shape
from workflows.shape.validator import REFERENCES

MAX_CHARACTERS = 65_536
MAX_TOOL_CHARACTERS = 4 * MAX_CHARACTERS
MAX_DEPTH = 32
MAX_EXPANDED = 20_000
MAX_EXPANDED_CHARACTERS = 2_000_000
MAX_PATTERN_CHARACTERS = 500
MAX_REPEATS = 100_000


def checked_shape(schema: str | dict[str, Any]) -> Shape[Any]:
    """A string is a ready-made schema's name or a field list, and never a file or a module."""
    if (size := len(schema if isinstance(schema, str) else pointer.to_json(schema))) > MAX_CHARACTERS:
        raise SchemaError(f"The schema has {size:,} characters; the limit is {MAX_CHARACTERS:,}.")
    if isinstance(schema, dict):
        _check(schema, 1, patterns := set[str]())
        _check_patterns(patterns)
    elif schema.lstrip().startswith("{"):
        raise SchemaError("Send a JSON Schema as an object, not as a string.")
    shape = shape_of(schema)
    _Expansion(shape.outline).visit(shape.json_schema, ())
    return shape


def _check(node: Any, depth: int, patterns: set[str]) -> None:
    """Every object is looked at, whatever keyword it stands under, since a reference can lead to any of them."""
    if depth > MAX_DEPTH and isinstance(node, dict | list):
        raise SchemaError(f"The schema is nested more than {MAX_DEPTH} levels deep.")
    for key, item in pointer.children(node):
        if key in REFERENCES and isinstance(item, str) and (key != "$ref" or not item.startswith("#")):
            raise SchemaError(f'The schema refers to "{item[:200]}". Only a "$ref" that starts with "#" is followed.')
        if key in ("$id", "$schema") and isinstance(item, str) and depth > 1:
            raise SchemaError(f'The schema can have "{key}" only at its top.')
        if key == "patternProperties" and isinstance(item, dict):
            patterns.update(item)
        if key == "pattern" and isinstance(item, str):
            patterns.add(item)
        _check(item, depth + 1, patterns)


def _check_patterns(patterns: set[str]) -> None:
    """No timeout covers compiling."""
    for pattern in patterns:
        if len(pattern) > MAX_PATTERN_CHARACTERS:
            raise SchemaError(f"A pattern has {len(pattern):,} characters; the limit is {MAX_PATTERN_CHARACTERS}.")
        if re.search(r"\(\?[a-zA-Z0-9-]*x", pattern):
            raise SchemaError(f"The pattern {pattern!r} is verbose, which a JSON Schema's cannot be.")
    if sum(map(repeats, patterns)) > MAX_REPEATS:
        worst = max(patterns, key=repeats)
        raise SchemaError(f"The schema's patterns, such as {worst!r}, ask for more than {MAX_REPEATS:,} repeats.")


class _Expansion:
    """A few lines of references can stand for billions of subschemas."""

    def __init__(self, outline: Outline) -> None:
        self._outline, self._left, self._characters = outline, MAX_EXPANDED, 0

    def visit(self, node: Any, above: tuple[str, ...]) -> None:
        self._left -= 1
        if self._left < 0 or len(above) > MAX_DEPTH // 2:
            raise SchemaError(
                f"With its references followed, the schema has more than {MAX_EXPANDED:,} parts, "
                f"or a chain of more than {MAX_DEPTH // 2} references."
            )
        if self._characters > MAX_EXPANDED_CHARACTERS:
            raise SchemaError(
                f"With its references followed, the schema has more than {MAX_EXPANDED_CHARACTERS:,} characters."
            )
        for key, item in pointer.children(node):
            self._characters += len(str(key)) + (len(item) if isinstance(item, str) else 1)
            if key == "$ref" and isinstance(item, str) and item not in above:
                try:
                    target = self._outline.resolve(item)
                except LookupError:
                    raise SchemaError(f'The schema refers to "{item[:200]}", which is not inside it.') from None
                self.visit(target, (*above, item))
            elif isinstance(item, dict | list):
                self.visit(item, above)
