"""A request's schema is untrusted: it has to be small, self-contained and cheap to check."""

import math
import re
from typing import Any

from workflows.core import pointer
from workflows.core.errors import SchemaError
from workflows.shape.kinds import shape_of
from workflows.shape.outline import Outline
from workflows.shape.shape import Shape

MAX_CHARACTERS = 65_536
MAX_DEPTH = 32
MAX_EXPANDED = 20_000
MAX_PATTERN_CHARACTERS = 500
MAX_REPEATS = 100_000

_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
_COUNT = re.compile(r"(\)\s*)?\{\s*(\d+)")


def checked_shape(schema: str | dict[str, Any]) -> Shape[Any]:
    """A string is a ready-made schema's name or a field list, and never a file or a module."""
    if (size := len(schema if isinstance(schema, str) else pointer.to_json(schema))) > MAX_CHARACTERS:
        raise SchemaError(f"The schema has {size:,} characters; the limit is {MAX_CHARACTERS:,}.")
    if isinstance(schema, dict):
        _check(schema, 1)
    elif schema.lstrip().startswith("{"):
        raise SchemaError("Send a JSON Schema as an object, not as a string.")
    shape = shape_of(schema)
    _Expansion(shape.outline).visit(shape.json_schema, ())
    return shape


def _check(node: Any, depth: int) -> None:
    """Every object is looked at, whatever keyword it stands under, since a reference can lead to any of them."""
    if depth > MAX_DEPTH and isinstance(node, dict | list):
        raise SchemaError(f"The schema is nested more than {MAX_DEPTH} levels deep.")
    for key, item in pointer.children(node):
        if key in _REFERENCES and isinstance(item, str) and (key != "$ref" or not item.startswith("#")):
            raise SchemaError(f'The schema refers to "{item[:200]}". Only a "$ref" that starts with "#" is followed.')
        if key in ("$id", "$schema") and isinstance(item, str) and depth > 1:
            raise SchemaError(f'The schema can have "{key}" only at its top.')
        if key == "patternProperties":
            raise SchemaError('"patternProperties" cannot be timed, so a request cannot use it. Use "propertyNames".')
        if key == "pattern" and isinstance(item, str):
            _check_pattern(item)
        _check(item, depth + 1)


def _check_pattern(pattern: str) -> None:
    if len(pattern) > MAX_PATTERN_CHARACTERS:
        raise SchemaError(f"A pattern has {len(pattern):,} characters; the limit is {MAX_PATTERN_CHARACTERS}.")
    # Compiling unrolls a counted repeat, and nested ones multiply. No timeout covers that.
    counts = [(bool(group), max(int(count), 1)) for group, count in _COUNT.findall(pattern)]
    of_groups = math.prod(count for is_group, count in counts if is_group)
    if of_groups * max((count for is_group, count in counts if not is_group), default=1) > MAX_REPEATS:
        raise SchemaError(f"The pattern {pattern!r} asks for more than {MAX_REPEATS:,} repeats.")
    if re.search(r"\(\?[a-zA-Z0-9-]*x", pattern):
        raise SchemaError(f"The pattern {pattern!r} is verbose, which a JSON Schema's cannot be.")


class _Expansion:
    """A few lines of references can stand for billions of subschemas."""

    def __init__(self, outline: Outline) -> None:
        self._outline, self._left = outline, MAX_EXPANDED

    def visit(self, node: Any, above: tuple[str, ...]) -> None:
        self._left -= 1
        if self._left < 0 or len(above) > MAX_DEPTH // 2:
            raise SchemaError(
                f"With its references followed, the schema has more than {MAX_EXPANDED:,} parts, "
                f"or a chain of more than {MAX_DEPTH // 2} references."
            )
        for key, item in pointer.children(node):
            if key == "$ref" and isinstance(item, str) and item not in above:
                try:
                    target = self._outline.resolve(item)
                except LookupError:
                    raise SchemaError(f'The schema refers to "{item[:200]}", which is not inside it.') from None
                self.visit(target, (*above, item))
            elif isinstance(item, dict | list):
                self.visit(item, above)
