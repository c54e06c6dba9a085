"""The grammar's leaves: literals, scalars and spans of the source text."""

import json
import re
from functools import lru_cache
from typing import Any

from llguidance import LLMatcher

from workflows.core.pointer import to_json
from workflows.shape.outline import Node

# Free whitespace lets a model run on for ever, and none at all is not how models write.
_OPTIONS = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": ", "lenient": True}
_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
# Each type's keywords, in the order in which they are given up when llguidance cannot compile them.
_KEYWORDS = {
    "string": ("pattern", "format", "maxLength", "minLength"),
    "integer": ("multipleOf", *_BOUNDS),
    "number": ("multipleOf", *_BOUNDS),
}
_CHARACTER = r'([^"\\\x00-\x1f]|\\["\\bfnrt]|\\u00[01][0-9a-f])'
_VISIBLE = r'([^"\\\x00-\x1f\s]|\\["\\])'
_PATTERNS = {
    "string": f'/"{_CHARACTER}*"/',
    "integer": "/-?(0|[1-9][0-9]*)/",
    "number": r"/-?(0|[1-9][0-9]*)(\.[0-9]+)?/",
}
_CHUNK = re.compile(r"[A-Za-zÀ-ÖØ-öø-ɏ]+|[0-9]+|.", re.DOTALL)


def literal(text: str) -> str:
    return json.dumps(text)


def constant(value: Any) -> str:
    return literal(to_json(value))


def any_json(types: list[str] | None = None) -> str:
    return "%json " + json.dumps({"x-guidance": _OPTIONS, **({"type": types} if types else {})})


def scalar(kind: str, branch: Node) -> str:
    """A string or number with as many of its constraints as llguidance can hold."""
    constraints = {key: branch[key] for key in _KEYWORDS[kind] if key in branch}
    for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        # Draft 4 writes an exclusive bound as a flag.
        if isinstance(constraints.get(exclusive), bool) and constraints.pop(exclusive) and bound in constraints:
            constraints[exclusive] = constraints.pop(bound)
    return _scalar(kind, json.dumps(constraints))


@lru_cache(maxsize=4096)
def _scalar(kind: str, constraints: str) -> str:
    kept = json.loads(constraints)
    while True:
        text = "%json " + json.dumps({"x-guidance": _OPTIONS, "type": kind, **kept})
        if not kept or not LLMatcher.validate_grammar_with_warnings(f"start: {text}")[0]:
            return text
        del kept[next(iter(kept))]


def scalar_except(kind: str, rejected: list[Any]) -> str:
    """A terminal for any value of the type but these."""
    whole = [int(value) for value in rejected if isinstance(value, float) and value.is_integer()]
    return without(_PATTERNS[kind], [*rejected, *whole])


def without(terminal: str, rejected: list[Any]) -> str:
    """A model that is denied a string tends to lengthen it. Once that has failed too, all that begin so are denied."""
    strings = [value for value in rejected if isinstance(value, str) and value]
    stems = [one for one in strings if any(other != one and other.startswith(one) for other in strings)]
    banned = [*map(constant, rejected), *(f"{literal(to_json(stem)[:-1])} /(?s:.*)/" for stem in stems)]
    return f"({terminal}) & ~({' | '.join(banned)})" if rejected else terminal


def substrings(source: str) -> str:
    """A terminal for any stretch of `source`, JSON-escaped, that cuts no word and no number."""
    chunks = [to_json(chunk)[1:-1] for chunk in _CHUNK.findall(source)]
    return "%regex " + json.dumps({"substring_chunks": chunks})


def span(substrings_name: str, branch: Node) -> str:
    """A terminal for a quoted span that is not empty and has no space at either end."""
    parts = [substrings_name, f"/{_VISIBLE}({_CHARACTER}*{_VISIBLE})?/"]
    if "minLength" in branch or branch.get("maxLength", 1000) < 1000:
        parts.append(f"/{_CHARACTER}{{{branch.get('minLength', 0)},{branch.get('maxLength', '')}}}/")
    if "pattern" in branch and (pattern := _searching(branch["pattern"])):
        parts.append(pattern)
    return f'"\\"" ({" & ".join(parts)}) "\\""'


@lru_cache(maxsize=1024)
def _searching(pattern: str) -> str | None:
    """A schema's pattern as a terminal, if it is simple enough to mean the same on escaped text."""
    body = pattern.removeprefix("^").removesuffix("$")
    if "|" in re.sub(r"\(.*\)", "", body) or re.search(r'["\n]|\\[\\nrts]', body):
        return None
    escaped = re.sub(r"\\.|/", lambda match: r"\/" if match[0] == "/" else match[0], body)
    terminal = f"/{'' if pattern.startswith('^') else '.*'}({escaped}){'' if pattern.endswith('$') else '.*'}/"
    return None if LLMatcher.validate_grammar_with_warnings(f"start: {terminal}")[0] else terminal
