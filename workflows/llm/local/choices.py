"""Fields with a few possible values are decided on the probability of whole values, not of their first tokens."""

from dataclasses import dataclass
from typing import Any

from workflows.core.pointer import to_json
from workflows.llm.local.writing import Writing
from workflows.shape.outline import Node, types_of, values_of

MAX_OPTIONS = 40


@dataclass
class Option:
    """One way to write `value`, as the tokens that follow the reply so far."""

    value: str
    tokens: list[int]


def closed_values(branches: list[Node]) -> list[str] | None:
    """The JSON of every value that can stand here, if they are few."""
    found: list[Any] = []
    for branch in branches:
        if (values := values_of(branch)) is not None:
            found += values
            continue
        for kind in types_of(branch) or ["any"]:
            low, high = branch.get("minimum"), branch.get("maximum")
            if kind == "integer" and isinstance(low, int) and isinstance(high, int) and high - low <= 10:
                found += range(low, high + 1)
            elif kind in ("null", "boolean"):
                found += [None] if kind == "null" else [True, False]
            else:
                return None
    texts = list(dict.fromkeys(map(to_json, found)))
    return texts if 1 < len(texts) <= MAX_OPTIONS else None


def spellings(writing: Writing, before: str, value: str) -> list[Option]:
    """How the reply can go on to read `before + value`. What follows a value often shares its last token."""
    split = writing.vocabulary.guide.tokenize_bytes
    body = writing.remainder(before + value)
    if not body or writing.matcher is None:
        return []
    after = writing.matcher.deep_copy()
    if after.try_consume_tokens(plain := split(body)) < len(plain):
        return []
    forced = after.compute_ff_bytes()[:4]
    followers = [forced] if forced else [one for one in (b", ", b"]", b"}") if after.validate_tokens(split(one[:1]))]
    options = []
    for follower in followers or [b""]:
        tokens, length = [], 0
        # A number ends only with the token after it: 1 is also how 10 begins.
        needed = len(body) + (bool(follower) and value[-1].isdigit())
        for token in split(body + follower):
            if length < needed:
                tokens.append(token)
                length += len(writing.vocabulary.bytes_of(token))
        if writing.accepts(tokens) and (option := Option(value, tokens)) not in options:
            options.append(option)
    return options
