"""What the readers share: the limits, the punctuation that models use, and strict JSON."""

import json
import math
import re
from typing import Any, NoReturn

from workflows.core.errors import ReplyError

MAX_CHARACTERS = 1_000_000
MAX_DEPTH = 64
MAX_DIGITS = 1000

COMMENT = r"(?://|/\*|#\s)"
QUOTES = "\"'＂“‘"
BARE_KEY = r"(?:[^\W\d]|\$)[\w$-]{0,200}+(?=\s*+[:：])"
QUOTED_KEY = rf"[{QUOTES}][^\"'＂”’\n]{{0,200}}+[\"'＂”’]\s*+[:：]"
SURROGATE = re.compile(r"[\ud800-\udfff]")

_ESCAPED_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


class JSONSyntaxError(Exception):
    """The text at `position` cannot be read in just one way. `placeholder`: a word or dots stand for a value."""

    def __init__(self, reason: str, position: int, *, placeholder: bool = False) -> None:
        super().__init__(reason, position)
        self.reason, self.position, self.placeholder = reason, position, placeholder

    def explain(self, text: str) -> ReplyError:
        if self.position >= len(text):
            return ReplyError("The reply is cut off before its JSON ends")
        near = " ".join(text[max(self.position - 20, 0) : self.position + 20].split())
        return ReplyError(f"The JSON is broken: {self.reason}, near `{SURROGATE.sub('?', near)}`")


def checked(reply: str) -> str:
    """`reply` without a byte-order mark or outer space."""
    if not isinstance(reply, str):
        raise TypeError(f"A reply must be a string, not a {type(reply).__name__}.")
    if len(reply) > MAX_CHARACTERS:
        raise ReplyError(f"The reply has {len(reply):,} characters; the limit is {MAX_CHARACTERS:,}")
    return reply.strip().lstrip("\ufeff").lstrip()


def same(one: Any, other: Any) -> bool:
    """Equality as JSON has it: true is not 1."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(same(item, other[key]) for key, item in one.items())
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(same, one, other))
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)


def number(digits: str) -> int | float:
    if len(digits) > MAX_DIGITS:
        raise ValueError(f"a number has more than {MAX_DIGITS:,} digits")
    if digits.lstrip("+-").isdecimal():
        return int(digits)
    if not math.isfinite(value := float(digits)):
        raise ValueError("a number is too large")
    return value


def strict(text: str) -> list[Any]:
    """The value, in a list, if `text` is plain JSON that needs no second look. Otherwise an empty list."""
    try:
        level = values = [_DECODER.decode(text)]
        if SURROGATE.search(text) or _ESCAPED_SURROGATE.search(text):
            json.dumps(values, ensure_ascii=False).encode()  # Fails on half a pair.
    except (ValueError, RecursionError):
        return []
    for _ in range(MAX_DEPTH + 1):
        containers = [node for node in level if isinstance(node, dict | list)]
        if not containers:
            return values
        level = [item for node in containers for item in (node.values() if isinstance(node, dict) else node)]
    return []


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(members := dict(pairs)) < len(pairs):
        raise ValueError("a key is repeated")
    return members


def _refuse(constant: str) -> NoReturn:
    raise ValueError(constant)


_DECODER = json.JSONDecoder(object_pairs_hook=_unique, parse_int=number, parse_float=number, parse_constant=_refuse)
