"""The grammar's leaves: literals, scalars and spans of the source text."""

import itertools
import json
import math
import re
from functools import lru_cache
from typing import Any

from llguidance import LLMatcher

from workflows.core.pointer import to_json
from workflows.core.quotes import spellings
from workflows.shape.outline import Node
from workflows.shape.quoted import QuoteType, ValueSource, bare_range
from workflows.values import Mention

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
_TRIMMED = f"/{_VISIBLE}({_CHARACTER}*{_VISIBLE})?/"
_TRIMMED_ASCII = _TRIMMED.replace("[^", r"[^\x80-\x{10ffff}")  # Masks are computed a third sooner with it.
_TAG = re.compile(r"<(?=[|/｜]?[\w▁]+[|｜]?>)")
_TIME = "([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9])?"
_FORMATS = {
    "decimal": r"-?[0-9]{1,30}(\.[0-9]{1,30})?",
    "date-time-local": f"[0-9]{{4}}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])[T ]{_TIME}",
    "time-local": _TIME,
    "duration": "P([0-9]{1,6}[YMWD]){1,3}|P([0-9]{1,6}[YMWD]){0,3}T([0-9]{1,6}[HMS]){1,3}",
}
_STATED_ZONE = re.compile(r"\b(UTC|GMT|[A-Z]{1,3}[SD]T|CET)\b|:\d\d(\.\d+)? ?(Z\b|[+-]\d\d:?\d\d)|北京时间|时区")


def literal(text: str) -> str:
    return json.dumps(text)


def constant(value: Any) -> str:
    """What looks like a special token is escaped: llguidance would force the token itself."""
    return literal(_TAG.sub(r"\\u003c", to_json(value)))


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


def numbers_except(kind: str, branch: Node, rejected: list[Any]) -> list[str]:
    """The stretches of a number's range that lie between the rejected values."""
    cuts = [None, *sorted(set(rejected)), None]
    stretches = []
    for low, high in itertools.pairwise(cuts):
        bounds = {key: branch[key] for key in _KEYWORDS[kind] if not isinstance(branch.get(key, False), bool)}
        if low is not None:
            bounds["exclusiveMinimum"] = max(low, bounds.get("exclusiveMinimum", low))
        if high is not None:
            bounds["exclusiveMaximum"] = min(high, bounds.get("exclusiveMaximum", high))
        text = "%json " + json.dumps({"x-guidance": _OPTIONS, "type": kind, **bounds})
        if not LLMatcher.validate_grammar_with_warnings(f"start: {text}")[0]:  # An empty stretch does not compile.
            stretches.append(text)
    return stretches


def own_format(branch: Node, source: str | None) -> str | None:
    """A terminal for a format that llguidance lacks or leaves endless. A time has a zone only if the text has one."""
    name = branch.get("format")
    if not isinstance(name, str) or name not in _FORMATS:
        return None
    zoned = name.endswith("-local") and (source is None or _STATED_ZONE.search(source))
    return f'/"({_FORMATS[name]}){"(Z|[+-][0-9]{2}:[0-9]{2})?" if zoned else ""}"/'


def without(terminal: str, rejected: list[Any]) -> str:
    """A model that is denied a string tends to lengthen it. Once that has failed too, all that begin so are denied."""
    strings = [value for value in rejected if isinstance(value, str) and value]
    stems = [one for one in strings if any(other != one and other.startswith(one) for other in strings)]
    banned = [*map(constant, rejected), *(f"{literal(to_json(stem)[:-1])} /(?s:.*)/" for stem in stems)]
    return f"({terminal}) & ~({' | '.join(banned)})" if rejected else terminal


def substrings(units: list[str]) -> str:
    """A terminal for any run of `units`, JSON-escaped."""
    return "%regex " + json.dumps({"substring_chunks": [to_json(unit)[1:-1] for unit in units]})


def mention_words(source: ValueSource, field: QuoteType, branch: Node) -> list[str]:
    """Each way to quote a number or a date that fits the field: with or without its currency and its unit."""
    low, high = branch.get("minimum", -math.inf), branch.get("maximum", math.inf)
    words = []
    for mention in source.mentions(field):
        if any(field.kind == "date" or low <= float(one) <= high for one in field.readings(mention)):
            words += ways_to_quote(source, mention)
    return list(dict.fromkeys(words))


def ways_to_quote(source: ValueSource, mention: Mention[Any]) -> list[str]:
    start, end = bare_range(mention)
    words = dict.fromkeys(source.text[a:b] for a in (mention.start, start) for b in (mention.end, end))
    return ["".join(units) for one in words for units in spellings(one)]


def span(substrings_name: str, branch: Node, source: str) -> str:
    """A terminal for a quoted span of `source` that is not empty and has no space at either end."""
    return string(branch, substrings_name, _TRIMMED_ASCII if source.isascii() else _TRIMMED)


def string(branch: Node, *contents: str) -> str:
    """A terminal for a quoted string that matches each of `contents`, and its length and pattern."""
    parts = [*contents] or [f"/{_CHARACTER}*/"]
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
