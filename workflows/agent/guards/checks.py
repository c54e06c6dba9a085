"""The checks that stand between a model's call and a tool. They hold whatever the model is, and they fail closed."""

import asyncio
import inspect
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from workflows.agent.conversation.source import ConversationSource
from workflows.agent.guards.arguments import BlockedError, checked_arguments
from workflows.agent.state import TurnState
from workflows.agent.tools.errors import ToolError
from workflows.agent.tools.execution import call_detached
from workflows.agent.tools.tool import Tool, Toolbox, canonical_arguments, permits
from workflows.agent.turn import Action, Call, blocked, digest, has_run, is_effect, updated
from workflows.agent.user import User
from workflows.core.errors import one_line
from workflows.shape.deadline import run_cancellable

Guard = Callable[[Call], Any]
"""Sync or async. It passes a call by returning None or True, and blocks it with a reason, returned or raised."""

GUARD_SECONDS = 60.0

logger = logging.getLogger(__name__)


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
            call = updated(call, risk=tool.risk)
            checked = await check_call(tool, call, state.user, state.source())
            call = checked.call
            _check_repeats(state, call)
            for guard in self.own:
                await _run_guard(guard, state, call, tool)
        except BlockedError as block:
            return blocked(call, block.cause, block.detail)
        return checked


async def check_call(tool: Tool, call: Action, user: User, source: ConversationSource | None = None) -> CheckedCall:
    """The checks of a tool's own roles and arguments. Raises BlockedError."""
    if not permits(tool, user):
        raise BlockedError("forbidden")
    given, arguments = await run_cancellable(partial(checked_arguments, tool, call, source))
    prints = list(dict.fromkeys([*call.fingerprints[:1], digest(tool.name, canonical_arguments(tool, arguments))]))
    return CheckedCall(updated(call, risk=tool.risk, arguments=arguments, fingerprints=prints), tool, given)


def _check_repeats(state: TurnState, call: Action) -> None:
    """No call runs twice in a turn, which also ends any loop. A read may, once an effect has come between."""
    earlier = state.calls[: [one.id for one in state.calls].index(call.id)]
    later = [one for one in state.calls[len(earlier) + 1 :] if has_run(one)]
    stale = False
    for other in (*reversed(earlier), *later):
        if call.fingerprints[-1] in other.fingerprints and (other.status != "blocked" or other.approval_id):
            if other.status not in ("done", "pending", "waiting") and other.cause != "already_requested":
                raise BlockedError("repeat_failed", other.id)
            if is_effect(call) or not stale:
                raise BlockedError("repeat", other.id)
        stale = stale or (is_effect(other) and other.status in ("done", "unknown"))


async def _run_guard(guard: Guard, state: TurnState, call: Action, tool: Tool) -> None:
    question = Call(
        name=call.name,
        arguments=call.arguments,
        risk=tool.risk,
        user=state.user,
        message=state.message,
        actions=[one for one in state.conversation_calls if has_run(one)],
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
