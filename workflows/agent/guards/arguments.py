"""Checking a call's arguments: their types, their allowed values, and that quoted ones were really said."""

import copy
from collections.abc import Iterator
from typing import Any

from workflows.agent.conversation.source import AmbiguousError, ConversationSource
from workflows.agent.tools.tool import Tool, shown_shape
from workflows.agent.turn import Action
from workflows.core import pointer
from workflows.core.errors import FieldError, ReplyError, one_line
from workflows.parse.tool_reply import read_arguments
from workflows.shape.quoted import QuoteError, QuoteType
from workflows.shape.shape import QuotedLeaf


class BlockedError(Exception):
    def __init__(self, cause: str, detail: str = "") -> None:
        super().__init__(cause, detail)
        self.cause, self.detail = cause, detail


def checked_arguments(
    tool: Tool, call: Action, source: ConversationSource | None
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The arguments as given, with any edits and with quoted words converted; and the same as validated.

    A call that code made has no `source`, since no model could have invented its values.
    """
    try:
        given = copy.deepcopy({**read_arguments(call.asked), **call.edits})
        if errors := list(_undeclared(tool, given)):
            raise ReplyError(errors)
        unsaid = [] if source is None else _convert_quotes(tool, given, call.edits, source)
        valid = tool.signature.shape.check(given)
        if valid.warnings:  # Nobody reviews a call's arguments after it has run.
            raise ReplyError(valid.warnings)
        arguments = tool.signature.plain_arguments(valid.value)
    except ReplyError as error:
        raise BlockedError("invalid", one_line(error, 600)) from None
    for name, values in tool.allowed.items():
        value = arguments.get(name)
        for item in value if isinstance(value, list) else [value]:
            if item is not None and (item, type(item) is bool) not in [(one, type(one) is bool) for one in values]:
                raise BlockedError("not_allowed", f"{name}: {pointer.to_json(list(values))[:600]}")
    if unsaid:
        raise BlockedError("not_said", ", ".join(unsaid))
    return given, arguments


def _undeclared(tool: Tool, given: dict[str, Any]) -> Iterator[FieldError]:
    branches = shown_shape(tool).outline.at("")
    is_open = any(branch.get("additionalProperties") or "patternProperties" in branch for branch in branches)
    for key in () if is_open else given:
        if not any(key in branch.get("properties", {}) for branch in branches):
            yield FieldError(pointer.child("", key[:80]), f"is not an argument of {tool.name}")


def _convert_quotes(tool: Tool, given: dict[str, Any], edits: dict[str, Any], source: ConversationSource) -> list[str]:
    """Put each quote's value in its place, and name the strings that were not said.

    A number or a date that cannot be converted blocks the call at once, since its words cannot be validated.
    """
    unsaid = []
    for leaf in _quotes(tool, given):
        name, is_string = pointer.split(leaf.pointer)[0], leaf.type.kind == "string"
        if name in edits and name not in tool.verbatim and not is_string:
            continue  # An approver may set an amount of their own.
        words = leaf.written if isinstance(leaf.written, str) else pointer.to_json(leaf.written).removesuffix(".0")
        argument = f"{leaf.pointer[1:]}={pointer.to_json(words[:80])}"
        try:
            value = source.match(words if is_string else leaf.written, leaf.type).value
        except AmbiguousError as error:
            raise BlockedError("ambiguous", f"{argument} ({' | '.join(map(str, error.readings))})") from None
        except QuoteError as error:
            if is_string:
                unsaid.append(argument)
            elif source.find(words):
                raise ReplyError([FieldError(leaf.pointer, str(error))]) from None
            else:
                raise BlockedError("not_said", argument) from None
        else:
            if isinstance(leaf.written, str):
                pointer.put(given, leaf.pointer, value)
    return unsaid


def _quotes(tool: Tool, given: dict[str, Any]) -> list[QuotedLeaf]:
    """`verbatim=` covers everything below an argument, whatever its type."""
    found = {
        place: QuotedLeaf(place, value, QuoteType("string"))
        for name in tool.verbatim
        for place, value in pointer.leaves(given.get(name), pointer.child("", name))
        if isinstance(value, str | int | float)
    }
    return list((found | {leaf.pointer: leaf for leaf in shown_shape(tool).quotes(given)}).values())
