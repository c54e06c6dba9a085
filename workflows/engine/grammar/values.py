"""The grammar of one value."""

from collections.abc import Mapping
from typing import Any

from workflows.engine.grammar.rules import Lark, ValueRules
from workflows.shape.shape import Shape


def value_grammar(
    shape: Shape[Any],
    source: str | None = None,
    keep: Mapping[str, Any] | None = None,
    reject: Mapping[str, list[Any]] | None = None,
    framed: bool = False,
    context: Mapping[str, Any] | None = None,
    keys: list[str] | None = None,
) -> str:
    """A `framed` value is the last of an object, so it stands between a space and a brace. `keys` narrows an object."""
    lark = Lark(source, context)
    root = ValueRules(lark, shape.outline, keep, reject).root(keys)
    return lark.finish(f'" " {root} "}}"' if framed else root)
