"""parse_tool_reply: a reply's text and its tool calls."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from workflows.core import pointer
from workflows.core.errors import FieldError, ReplyError, UsageError
from workflows.parse.lenient import read_value
from workflows.parse.reply import undeclared
from workflows.parse.syntax import JSONSyntaxError, checked
from workflows.parse.thinking import THINK_TAG, after_thinking, closes_thinking
from workflows.parse.tool_formats import HERMES, TOOL_FORMATS, ToolFormat
from workflows.shape.kinds import shape_of

_FILLER = re.compile(r"(?:[\s,]|```(?:json)?)*+")
_ANOTHER_CALL = re.compile(r"[\s,;]*+(?=\{)")
_AFTER_A_MENTION = re.compile(r"[ `'\",.，。]++(?![\s{\[｛]|\Z|\w+\()")
_ARGUMENTS = ("arguments", "parameters")
_FORM = 'A call must be {"name": …, "arguments": {…}}'


@dataclass(frozen=True)
class ParsedCall:
    """A call that a reply holds. From `parse_tool_reply`, `arguments` is a dict that fits the tool."""

    name: str
    arguments: Any


@dataclass(frozen=True)
class ToolReply:
    """A reply split into its `calls` and its `text`, which is the rest without any think blocks."""

    text: str
    calls: list[ParsedCall]


def parse_tool_reply(reply: str, tools: Iterable[Any], *, tool_format: str = "hermes") -> ToolReply:
    """Split a reply into its text and its tool calls. Raises ReplyError if a call is broken or does not fit `tools`.

    A tool is a dict in OpenAI's form, or anything with `name` and `parameters` (a JSON Schema).
    `tool_format` is "hermes" (also for Qwen and Granite 4), "granite3", "llama3" or "mistral".
    """
    if tool_format not in TOOL_FORMATS:
        raise UsageError(f'There is no tool format "{tool_format}" (there are: {", ".join(TOOL_FORMATS)}).')
    read, tools = read_calls(reply, TOOL_FORMATS[tool_format]), list(tools)
    return ToolReply(read.text, [check_call(call.name, call.arguments, tools) for call in read.calls])


def read_calls(reply: str, tool_format: ToolFormat = HERMES) -> ToolReply:
    """Each call's name and raw arguments, unchecked. Raises ReplyError if a call is cut off or unreadable."""
    text, tags, opening = checked(reply), _tags(tool_format), tool_format.openings[0]
    if tool_format.layout == "single" and (bare := _untagged(text, tool_format)):  # A tag in its strings is text.
        return ToolReply("", bare)
    parts: list[str] = []
    calls: list[ParsedCall] = []
    position = kept_from = 0
    while tag := tags.search(text, position):
        position = tag.end()
        if tag["call"] and text[tag.start() - 1 : tag.start()].strip("\n") and _AFTER_A_MENTION.match(text, position):
            continue
        parts.append(text[kept_from : tag.start()])
        if tag["think"]:
            parts, calls = ([], []) if closes_thinking(tag) else (parts, calls)
            position = after_thinking(text, tag)
        elif tag["call"]:
            values, position = _after_opening(text, position, tool_format)
            calls += map(_call, values)
        else:
            raise ReplyError(f"A call has no opening {opening} tag")
        kept_from = position
    if text.endswith(tool_format.cut_openings(1) if calls else tool_format.cut_openings()):
        raise ReplyError(f"The reply is cut off inside a {opening} tag")
    rest = "".join([*parts, text[kept_from:]]).strip()
    if not calls and (untagged := _untagged(rest, tool_format)):
        return ToolReply("", untagged)
    return ToolReply(rest, calls)


def check_call(name: str, arguments: Any, tools: Iterable[Any], *, source: str | None = None) -> ParsedCall:
    """The call with valid arguments, as a dict; or a ReplyError whose pointers lie inside the arguments.

    With `source`, verbatim arguments must be spans of it.
    """
    schemas = dict(map(_declaration, tools))
    if name not in schemas:
        raise ReplyError(f"There is no tool {pointer.to_json(name[:80])} (there are: {', '.join(schemas) or 'none'})")
    shape = shape_of(schemas[name] or {})
    data = shape.respelled(read_arguments(arguments))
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


@cache
def _tags(tool_format: ToolFormat) -> re.Pattern[str]:
    openings = "|".join(map(re.escape, tool_format.openings))
    stray_closing = rf"|\}}\s*+{re.escape(tool_format.closing)}" if tool_format.closing else ""
    return re.compile(f"(?P<think>{THINK_TAG})|(?P<call>{openings}){stray_closing}")


def _after_opening(text: str, position: int, tool_format: ToolFormat) -> tuple[list[Any], int]:
    """The values after an opening tag, and the position after them and their closing tag."""
    try:
        values, position = (_up_to_closing if tool_format.closing else _run_of_values)(text, position, tool_format)
    except JSONSyntaxError as fault:
        raise fault.explain(text) from None
    if not values:
        raise ReplyError(_FORM)
    return values, position


def _up_to_closing(text: str, position: int, tool_format: ToolFormat) -> tuple[list[Any], int]:
    closing, values = tool_format.closing, list[Any]()
    while not text.startswith(closing, position := _skip(text, position)):
        if values and position >= len(text):
            raise ReplyError(f"The reply is cut off before {closing}")
        value, position = read_value(text, position)
        values += _listed(value)
    return values, position + len(closing)


def _run_of_values(text: str, position: int, tool_format: ToolFormat) -> tuple[list[Any], int]:
    """One call or a list of them. A format that has no list may put one call after another."""
    value, position = read_value(text, _skip(text, position))
    values = _listed(value)
    while tool_format.layout == "single" and (another := _ANOTHER_CALL.match(text, position)):
        value, position = read_value(text, another.end())
        values.append(value)
    return values, position


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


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


def _untagged(text: str, tool_format: ToolFormat) -> list[ParsedCall]:
    """A reply that is nothing but calls: their format has no tags, or they were left out, or a server took them."""
    try:
        values, end = _run_of_values(text, 0, tool_format)
    except JSONSyntaxError as fault:
        begun = text.removeprefix("[") if tool_format.layout == "list" else text
        if re.match(rf'\{{\s*+"name":\s*+"[^"]*+",\s*+"(arguments|{tool_format.arguments_key})"', begun):
            raise fault.explain(text) from None
        return []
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
