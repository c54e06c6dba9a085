"""An object with very many fields is written in groups, side by side, and the groups' replies are joined.

Written in one go, each field would attend to all those before it, and would wait for them too.
"""

import asyncio
import math
from collections.abc import AsyncGenerator, Awaitable, Callable
from dataclasses import dataclass

from workflows.core import pointer
from workflows.core.cursor import Cursor
from workflows.core.records import Usage
from workflows.engine.request import Delta, Reply, Request
from workflows.shape.outline import required_of, types_of, values_of

MAX_FIELDS = 64
"""An object with more is written in groups."""
_GROUP_FIELDS = 32
# A model that starts in the middle of an object invents values. So every group starts with the object's first fields,
# which are computed once and kept only in the first group.
_PREFIX_FIELDS = 8


@dataclass(frozen=True)
class FieldGroup:
    prefix: list[str]
    own: list[str]


def field_groups(request: Request) -> list[FieldGroup]:
    """Empty where the reply is one piece: it is small, it has keys that are not declared, or its length is limited."""
    if request.shape is None or request.tools or "" in request.keep or request.sampling.max_tokens is not None:
        return []
    root, *others = request.shape.outline.at("") or [{}]
    names = [name for name, node in root.get("properties", {}).items() if node is not False]
    is_open = root.get("patternProperties") or isinstance(root.get("additionalProperties"), dict)
    is_plain = types_of(root) == ["object"] and values_of(root) is None and set(required_of(root)) <= set(names)
    if len(names) <= MAX_FIELDS or others or is_open or not is_plain:
        return []
    size = math.ceil(len(names) / math.ceil(len(names) / _GROUP_FIELDS))
    return [FieldGroup(names[: min(at, _PREFIX_FIELDS)], names[at : at + size]) for at in range(0, len(names), size)]


async def in_groups(
    groups: list[FieldGroup], write: Callable[[list[str]], Awaitable[Reply]]
) -> AsyncGenerator[Delta | Reply, None]:
    """`write` gives an object with only the keys named. A group is streamed once it is whole."""
    tasks = [asyncio.ensure_future(write(group.prefix + group.own)) for group in groups]
    whole = Reply(text="", logprobs=[])
    try:
        for group, task in zip(groups, tasks, strict=True):
            sent = len(whole.text)
            whole = _joined(whole, await task, group)
            if whole.finish == "stop" and group is groups[-1]:
                whole.text += "}"
            if len(whole.text) > sent:
                yield Delta(text=whole.text[sent:])
            if whole.finish != "stop":
                break
        yield whole
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


def _joined(whole: Reply, part: Reply, group: FieldGroup) -> Reply:
    """`whole` has no closing brace yet."""
    prefix = {pointer.child("", name) for name in group.prefix}
    start = max((end for place, _, end in Cursor().feed(part.text) if place in prefix), default=1)
    members = part.text[start : -1 if part.finish == "stop" else None].removeprefix(", ")
    start = len(part.text) - len(members) - (part.finish == "stop")
    before = (whole.text or "{") + (", " if members and len(whole.text) > 1 else "")
    shift, end = len(before) - start, start + len(members)
    scores = [
        (max(low, start) + shift, min(high, end) + shift, score)
        for low, high, score in part.logprobs or ()
        if high > start and low < end
    ]
    return Reply(
        text=before + members,
        finish=part.finish,
        logprobs=[*(whole.logprobs or ()), *scores],
        adjustments=whole.adjustments
        + [one for one in part.adjustments if not pointer.within_any(one.pointer, prefix)],
        usage=_usage(whole.usage, part.usage) if whole.text else part.usage,
        model=part.model,
    )


def _usage(whole: Usage, part: Usage) -> Usage:
    """The groups have one prompt. Whichever of them came first computed it, and the others found it cached."""
    return Usage(
        prompt_tokens=whole.prompt_tokens,
        completion_tokens=whole.completion_tokens + part.completion_tokens,
        cached_tokens=min(whole.cached_tokens, part.cached_tokens),
    )
