"""The checks that stand between a model's call and a tool. They hold whatever the model is, and they fail closed."""

import asyncio
import copy
import inspect
import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from workflows.agent.state import TurnState
from workflows.agent.tools.errors import ToolError
from workflows.agent.tools.execution import call_detached
from workflows.agent.tools.tool import Tool, Toolbox
from workflows.agent.turn import Action, Call, digest
from workflows.core import pointer
from workflows.core.errors import FieldError, ReplyError, one_line
from workflows.core.quotes import Source
from workflows.parse.tool_reply import read_arguments

Guard = Callable[[Call], Any]
"""Sync or async. It passes a call by returning None or True, and blocks it with a reason, returned or raised."""

GUARD_SECONDS = 60.0

logger = logging.getLogger(__name__)


class BlockedError(Exception):
    def __init__(self, cause: str, detail: str = "") -> None:
        super().__init__(cause, detail)
        self.cause, self.detail = cause, detail


@dataclass(frozen=True)
class CheckedCall:
    """A call that has passed every guard. `given` is what its tool's arguments are built from."""

    call: Action
    tool: Tool
    given: dict[str, Any]


class Guards:
    def __init__(self, toolbox: Toolbox, own: Sequence[Guard]) -> None:
        self.toolbox, self.own = toolbox, list(own)

    async def check(self, state: TurnState, call: Action) -> CheckedCall | Action:
        """The checked call, or the same call blocked."""
        try:
            tool = self.toolbox.named.get(call.name)
            if tool is None or (call.by_model and tool not in self.toolbox.listed):
                raise BlockedError("no_such_tool", ", ".join(one.name for one in self.toolbox.permitted(state.user)))
            call = call.with_(risk=tool.risk)
            if not tool.permits(state.user):
                raise BlockedError("forbidden")
            given, arguments = checked_arguments(tool, call, state.source())
            prints = list(dict.fromkeys([*call.fingerprints[:1], digest(tool.name, arguments)]))
            call = call.with_(arguments=arguments, fingerprints=prints)
            _check_repeats(state, call)
            for guard in self.own:
                await _run_guard(guard, state, call, tool)
        except BlockedError as block:
            return call.blocked(block.cause, block.detail)
        return CheckedCall(call, tool, given)


def checked_arguments(tool: Tool, call: Action, source: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """The arguments as given, with any edits, and as validated."""
    try:
        given = copy.deepcopy({**read_arguments(call.asked), **call.edits})
        if errors := list(_undeclared(tool, given)):
            raise ReplyError(errors)
        unsaid = _quote(tool, given, source)
        arguments = tool.signature.plain_arguments(tool.signature.shape.validate(given))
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
    branches = tool.shown.outline.at("")
    is_open = any(branch.get("additionalProperties") or "patternProperties" in branch for branch in branches)
    for key in () if is_open else given:
        if not any(key in branch.get("properties", {}) for branch in branches):
            yield FieldError(pointer.child("", key[:80]), f"is not an argument of {tool.name}")


def _quote(tool: Tool, given: dict[str, Any], text: str) -> list[str]:
    """Put each verbatim value into the source's own characters, and name those that are not in it."""
    marked: dict[str, Any] = dict(tool.shown.verbatim_values(given))
    for name in tool.verbatim:
        below = pointer.leaves(given.get(name), pointer.child("", name))
        marked |= {place: value for place, value in below if isinstance(value, str | int | float)}
    source, unsaid = Source(text), []
    for place, value in marked.items():
        written = value if isinstance(value, str) else pointer.to_json(value).removesuffix(".0")
        if not (places := source.find(written)):
            unsaid.append(f"{place[1:]}={pointer.to_json(written[:80])}")
        elif isinstance(value, str):
            pointer.put(given, place, text[slice(*places[0])])
    return unsaid


def _check_repeats(state: TurnState, call: Action) -> None:
    """No call runs twice in a turn, which also ends any loop. A read may, once an effect has come between."""
    earlier = state.calls[: [one.id for one in state.calls].index(call.id)]
    later = [one for one in state.calls[len(earlier) + 1 :] if one.ran]
    stale = False
    for other in (*reversed(earlier), *later):
        if call.fingerprints[-1] in other.fingerprints and (other.status != "blocked" or other.approval_id):
            if other.status not in ("done", "pending", "waiting") and other.cause != "already_requested":
                raise BlockedError("repeat_failed", other.id)
            if call.is_effect or not stale:
                raise BlockedError("repeat", other.id)
        stale = stale or (other.is_effect and other.status in ("done", "unknown"))


async def _run_guard(guard: Guard, state: TurnState, call: Action, tool: Tool) -> None:
    question = Call(
        name=call.name,
        arguments=call.arguments,
        risk=tool.risk,
        user=state.user,
        message=state.message,
        actions=[one for one in state.conversation_calls if one.ran],
    ).model_copy(deep=True)
    name = getattr(guard, "__name__", type(guard).__name__)
    try:
        async with asyncio.timeout(GUARD_SECONDS):
            answer = await call_detached(lambda: guard(question), inspect.iscoroutinefunction(guard))
    except (ToolError, ValueError, PermissionError) as error:
        raise BlockedError("guard", one_line(error, 600)) from None
    except Exception as error:
        logger.warning("The guard %s raised %s, so it blocks the call: %s", name, type(error).__name__, one_line(error))
        raise BlockedError("guard", name) from None
    if answer is not None and answer is not True:
        raise BlockedError("guard", answer if isinstance(answer, str) and answer else name)
