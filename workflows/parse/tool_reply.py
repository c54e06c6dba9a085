"""parse_tool_reply: a reply's text and its calls, written as `<tool_call>{"name", "arguments"}</tool_call>`."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from workflows.core import pointer
from workflows.core.errors import FieldError, ReplyError, UsageError
from workflows.parse.lenient import read_value
from workflows.parse.reply import undeclared
from workflows.parse.syntax import JSONSyntaxError, checked
from workflows.parse.thinking import THINK_TAG, after_thinking, closes_thinking
from workflows.shape.kinds import shape_of

CALL_TAG = "<tool_call>"

_TAG = re.compile(rf"(?P<think>{THINK_TAG})|(?P<call>{CALL_TAG})|\}}\s*+</tool_call>")
_FILLER = re.compile(r"(?:[\s,]|```(?:json)?)*+")
_MENTION = re.compile(r"(?<=[^\n])<tool_call>[ `'\",.，。]++(?![\s{\[｛]|\Z|\w+\()")
_ARGUMENTS = ("arguments", "parameters")
_FORM = 'A call must be {"name": …, "arguments": {…}}'


@dataclass(frozen=True)
class ParsedCall:
    """A call that a reply holds. From `parse_tool_reply`, `arguments` is a dict that fits the tool."""

    name: str
    arguments: Any


Call = ParsedCall


@dataclass(frozen=True)
class ToolReply:
    """`text` is the reply without its think blocks and calls."""

    text: str
    calls: list[ParsedCall]


def parse_tool_reply(reply: str, tools: Iterable[Any]) -> ToolReply:
    """Raises ReplyError if any call is broken, or does not fit `tools`.

    A tool is a dict in OpenAI's form, or anything with `name` and `parameters` (a JSON Schema).
    """
    read, tools = read_calls(reply), list(tools)
    return ToolReply(read.text, [check_call(call.name, call.arguments, tools) for call in read.calls])


def read_calls(reply: str) -> ToolReply:
    """Each call's name and raw arguments, unchecked. Raises ReplyError if a call is cut off or unreadable."""
    text = checked(reply)
    parts: list[str] = []
    calls: list[ParsedCall] = []
    position = kept_from = 0
    while tag := _TAG.search(text, position):
        position = tag.end()
        if _MENTION.match(text, tag.start()):
            continue
        parts.append(text[kept_from : tag.start()])
        if tag["think"]:
            parts, calls = ([], []) if closes_thinking(tag) else (parts, calls)
            position = after_thinking(text, tag)
        elif tag["call"]:
            values, position = _block(text, position)
            calls += map(_call, values)
        else:
            raise ReplyError(f"A call has no opening {CALL_TAG} tag")
        kept_from = position
    if text.endswith(tuple(CALL_TAG[:end] for end in range(1 if calls else len("<tool"), len(CALL_TAG)))):
        raise ReplyError(f"The reply is cut off inside a {CALL_TAG} tag")
    rest = "".join([*parts, text[kept_from:]]).strip()
    if not calls and (untagged := _untagged(rest)):
        return ToolReply("", untagged)
    return ToolReply(rest, calls)


def check_call(name: str, arguments: Any, tools: Iterable[Any], *, source: str | None = None) -> ParsedCall:
    """The call with valid arguments, as a dict; or a ReplyError whose pointers lie inside the arguments.

    With `source`, verbatim arguments must be spans of it.
    """
    schemas = dict(map(_declaration, tools))
    if name not in schemas:
        raise ReplyError(f"There is no tool {pointer.to_json(name[:80])} (there are: {', '.join(schemas) or 'none'})")
    data, shape = read_arguments(arguments), shape_of(schemas[name] or {})
    unknown = min((undeclared(data, branch) for branch in shape.outline.at("")), key=len, default=[])
    errors = [FieldError(pointer.child("", key), f"is not an argument of {name}") for key in unknown]
    try:
        valid = shape.validate({key: data[key] for key in data.keys() - set(unknown)} if unknown else data, source)
    except ReplyError as error:
        errors += error.errors
    if errors:
        raise ReplyError(errors, data)
    return ParsedCall(name, shape.dump(valid))


def read_arguments(arguments: Any) -> dict[str, Any]:
    """Arguments as a dict, also where they are missing, or were encoded as a string once or more."""
    while isinstance(arguments, str) and (text := checked(arguments)):
        try:
            arguments, end = read_value(text, 0)
            if end < len(text):
                raise JSONSyntaxError("there is more after the arguments", end)
        except JSONSyntaxError as fault:
            raise fault.explain(text) from None
    if arguments is None or isinstance(arguments, str):
        return {}
    if not isinstance(arguments, dict):
        raise ReplyError("The arguments must be a JSON object")
    return arguments


def _block(text: str, position: int) -> tuple[list[Any], int]:
    """The values up to the closing tag, and the position after it."""
    values: list[Any] = []
    try:
        while not text.startswith("</tool_call>", position := _skip(text, position)):
            if values and position >= len(text):
                raise ReplyError("The reply is cut off before </tool_call>")
            value, position = read_value(text, position)
            values += value if isinstance(value, list) else [value]
    except JSONSyntaxError as fault:
        raise fault.explain(text) from None
    if not values:
        raise ReplyError(_FORM)
    return values, position + len("</tool_call>")


def _skip(text: str, position: int) -> int:
    filler = _FILLER.match(text, position)
    return filler.end() if filler else position


def _call(value: Any) -> ParsedCall:
    if isinstance(value, dict) and isinstance(value.get("function"), dict):
        value = value["function"]
    if not isinstance(value, dict) or not isinstance(value.get("name"), str):
        raise ReplyError(_FORM)
    others = [key for key in value if key not in ("name", "id", "type")]
    if len(others) > 1 or (others and others[0] not in _ARGUMENTS) or (not others and len(value) > 1):
        raise ReplyError(_FORM)
    return ParsedCall(value["name"], value[others[0]] if others else {})


def _untagged(text: str) -> list[ParsedCall]:
    """A reply that is nothing but a call whose tags were left out, or were stripped by a server."""
    try:
        value, end = read_value(text, _skip(text, 0))
    except JSONSyntaxError as fault:
        if re.match(r'\{\s*+"name":\s*+"[^"]*+",\s*+"arguments"', text):
            raise fault.explain(text) from None
        return []
    values = value if isinstance(value, list) else [value]
    forms = [{"name", key} for key in _ARGUMENTS]
    if _skip(text, end) == len(text) and all(isinstance(one, dict) and set(one) in forms for one in values):
        return list(map(_call, values))
    return []


def _declaration(tool: Any) -> tuple[str, Any]:
    if isinstance(tool, Mapping):
        tool = tool.get("function", tool)
        name, parameters = tool.get("name"), tool.get("parameters")
    else:
        name, parameters = getattr(tool, "name", None), getattr(tool, "parameters", None)
    if not isinstance(name, str):
        raise UsageError("A tool must have a name and parameters, as attributes or as a dict in OpenAI's form.")
    return name, parameters
