"""The way of an agent's call to its tool: the guards, the stored approval, and earlier calls that are in doubt."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from workflows.agent.conversation.memory import Memory
from workflows.agent.guards.arguments import BlockedError, checked_arguments
from workflows.agent.guards.checks import CheckedCall, Guards
from workflows.agent.state import TurnState
from workflows.agent.tools.execution import ToolOutcome, Tries
from workflows.agent.tools.runner import ToolCaller, ToolRunner, review_status
from workflows.agent.tools.tool import canonical_arguments, shown_shape
from workflows.agent.turn import Action, blocked, is_effect, updated
from workflows.core.pointer import split
from workflows.parse.tool_reply import read_arguments
from workflows.runs.actions import perform
from workflows.runs.errors import NotFoundError
from workflows.runs.scope import dry_run
from workflows.shape.deadline import run_cancellable

if TYPE_CHECKING:
    from workflows.runs.store import Store


class ToolDispatcher:
    def __init__(self, memory: Memory, guards: Guards, agent_name: str) -> None:
        self._guards = guards
        self.runner = ToolRunner(lambda: memory.store, guards.toolbox, agent_name)

    async def check(self, state: TurnState, call: Action) -> Action:
        """The call with its risk and its validated arguments, or blocked."""
        checked = await self._guards.check(state, call)
        if isinstance(checked, Action):
            return checked
        if is_effect(checked.call) and await self._is_in_doubt(state, checked.call):
            return blocked(checked.call, "in_doubt")
        return checked.call

    def fallback(self, call: Action) -> Action | None:
        """A new call, to be guarded and approved like any other, in place of one that is known to have failed."""
        tool = self._guards.toolbox.named.get(call.name)
        if call.status != "failed" or call.cause == "error" or tool is None or tool.fallback is None:
            return None
        asked = read_arguments(call.asked) | call.edits
        converted = {split(leaf.pointer)[0] for leaf in shown_shape(tool).quotes(asked) if leaf.type.kind != "string"}
        asked |= {name: call.arguments[name] for name in converted if name in call.arguments}
        name, first = tool.fallback.name, call.fallback_for or call.id
        return Action(
            id=f"{call.id}_fallback", name=name, arguments=asked, asked=asked, by_model=False, fallback_for=first
        )

    async def read(self, state: TurnState, call: Action, tries: Tries) -> Action:
        tool = self._guards.toolbox.named.get(call.name)
        if tool is None or tool.risk != "read":
            return blocked(call, "changed")
        caller = ToolCaller(state.user, state.id, state.key(call))
        given, _ = await run_cancellable(lambda: checked_arguments(tool, call, state.source()))
        return await _recorded(call, lambda: self.runner.read(CheckedCall(call, tool, given), caller, tries))

    async def act(self, state: TurnState, call: Action) -> Action:
        """The only way to a side effect. It believes the store and the guards, and nothing that an event says."""
        if dry_run.get():
            return blocked(call, "dry_run")
        key = state.key(call)
        known = await perform(
            "check approval and intent",
            {"name": call.name, "id": call.id},
            lambda: self._stored_state(key),
            repeatable=True,
        )
        replaced = {name: known["call"][1].get(name) for name in known["edits"]}
        call = updated(call, edits=known["edits"], replaced=replaced, answered_by=known["by"])
        if known["status"] == "approved":
            call = updated(call, approval_reason=known["reason"])
        if known["begun"] is not None:
            call = updated(call, arguments=known["begun"])
            return await _recorded(call, lambda: self.runner.outcome_of(key))
        if known["status"] in ("refused", "expired"):
            return updated(call, status=known["status"], cause=known["status"], reason=known["reason"])
        checked = await self._guards.check(state, call)
        if isinstance(checked, Action):
            return checked
        if checked.tool.risk == "submit" and not _is_covered(state, checked, known):
            return blocked(checked.call, "changed")
        if await self._is_in_doubt(state, checked.call):
            return blocked(checked.call, "in_doubt")
        return await _recorded(checked.call, lambda: self._act(state, checked, key))

    async def _is_in_doubt(self, state: TurnState, call: Action) -> bool:
        """Whether the same call of another turn may have taken effect, and no person has looked into it yet."""

        canonical = partial(canonical_arguments, self._guards.toolbox.named[call.name])

        async def work() -> bool:
            for effect in await self.runner.with_store(lambda store: store.effects.unfinished(state.user.id)):
                is_same = effect.tool == call.name and canonical(effect.arguments) == canonical(call.arguments)
                if (
                    is_same
                    and effect.key != state.key(call)
                    and (await self.runner.outcome_of(effect.key)).status == "unknown"
                ):
                    return not await self.runner.with_store(lambda store: _close_if_reviewed(store, effect.key))  # noqa: B023
            return False

        return await perform(
            "check earlier intents", {"name": call.name, "arguments": call.arguments}, work, repeatable=True
        )

    async def _act(self, state: TurnState, checked: CheckedCall, key: str) -> ToolOutcome | None:
        """None if the approval has expired meanwhile."""
        if checked.tool.risk == "submit" and not await self.runner.with_store(lambda store: _use_approval(store, key)):
            return None
        return await self.runner.act(checked, ToolCaller(state.user, state.id, key)) or await self.runner.outcome_of(
            key
        )

    async def _stored_state(self, key: str) -> dict[str, Any]:
        def read(store: "Store") -> dict[str, Any]:
            effect = store.effects.get(key)
            known = {"begun": effect and (effect.arguments or {}), "status": None, "edits": {}, "by": None}
            try:
                approval = store.approvals.get(key)
            except NotFoundError:
                return known
            # Used with no intent: the process died between the two commits, and the intent is still the gate.
            status = "approved" if approval.status == "used" else approval.status
            return known | {
                "status": "expired" if approval.is_expired and status != "refused" else status,
                "call": [approval.tool, approval.arguments],
                "edits": approval.edited or {},
                "by": approval.decided_by,
                "reason": approval.reason or "",
            }

        return await self.runner.with_store(read)


async def _recorded(call: Action, work: Callable[[], Awaitable[ToolOutcome | None]]) -> Action:
    async def changes() -> dict[str, Any]:
        if (outcome := await work()) is None:
            return {"status": "expired", "cause": "expired"}
        return outcome.as_changes()

    return updated(call, **await perform(call.name, call.arguments, changes, repeatable=not is_effect(call)))


def _is_covered(state: TurnState, checked: CheckedCall, known: dict[str, Any]) -> bool:
    """Whether this call, before the approver's edits, is the one that they saw. The code may have changed since."""
    if not checked.tool.self_approval and known["by"] == state.user.id:
        return False
    try:
        _, shown = checked_arguments(checked.tool, updated(checked.call, edits={}), state.source())
    except BlockedError:
        return False
    return bool(known["status"] == "approved" and known["call"] == [checked.tool.name, shown])


def _use_approval(store: "Store", key: str) -> bool:
    return store.approvals.consume(key) is not None or store.approvals.get(key).status == "used"


def _close_if_reviewed(store: "Store", key: str) -> bool:
    status = review_status(store, key)
    if status in (None, "open"):
        return False
    store.effects.finish(key, {"review": status})
    return True
