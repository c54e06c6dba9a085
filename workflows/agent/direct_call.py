"""call_tool: a guarded call that a workflow's own step makes, with no model."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any

from llama_index_instrumentation.dispatcher import active_instrument_tags
from pydantic_core import PydanticSerializationError, to_jsonable_python

from workflows import Context
from workflows.agent.events import ApprovalRequiredEvent, ApprovalResponseEvent, ResponseRejectedEvent
from workflows.agent.guards.arguments import BlockedError
from workflows.agent.guards.checks import CheckedCall, check_call
from workflows.agent.tools.execution import ToolOutcome
from workflows.agent.tools.runner import ToolCaller, ToolRunner
from workflows.agent.tools.tool import Tool, Toolbox
from workflows.agent.turn import Action, blocked, digest, updated, why_blocked
from workflows.agent.user import ANONYMOUS, User
from workflows.core.errors import UsageError, one_line
from workflows.runs.actions import perform
from workflows.runs.errors import ApprovalError
from workflows.runs.scope import chosen_store, dry_run
from workflows.runtime.types.results import StepWorkerStateContextVar

if TYPE_CHECKING:
    from workflows.runs.store import Store

logger = logging.getLogger(__name__)
_NEVER = datetime(9999, 1, 1, tzinfo=UTC)


async def call_tool(
    tool: Any,
    arguments: Mapping[str, Any] | None = None,
    *,
    ctx: Context[Any],
    user: User = ANONYMOUS,
    key: str | None = None,
) -> Action:
    """Call a tool from a step, with its roles, validation, approval, retries and fallback. Read the Action's `status`.

    A tool that needs approval makes the step wait for a person, and the step then runs again from its top.

    Args:
        key: Names the side effect, such as by a supplier and an invoice number. It then happens once, in whichever
            run or process asks first, and later calls get its outcome. With no key, the same call happens once a run.
    """
    if StepWorkerStateContextVar.get(None) is None:
        raise UsageError("call_tool works only inside a workflow's step. Pass it that step's ctx.")
    if not isinstance(user, User):
        raise UsageError("user must be a User, such as User(id='ana', roles=['agent']).")
    if key is not None and not (isinstance(key, str) and key.strip()):
        raise UsageError(f"key must be a text that is not empty, such as an invoice's number, not {key!r}.")
    toolbox = Toolbox([tool])
    tools = list(toolbox.named.values())
    given = _plain_arguments(tools[0], arguments)
    call = _DirectCall(ToolRunner(_store, toolbox, "call_tool"), tools, given, ctx, user, key)
    return await call.run()


@dataclass
class _DirectCall:
    runner: ToolRunner
    tools: list[Tool]
    """The tool, and then its fallbacks."""
    given: dict[str, Any]
    ctx: Context[Any]
    user: User
    key: str | None

    async def run(self) -> Action:
        name = self.key or await self._name_in_this_run()
        edits: dict[str, Any] = {}
        for index, tool in enumerate(self.tools):
            call = Action(id=f"call_{index + 1}", name=tool.name, arguments=self.given, asked=self.given, edits=edits)
            call = updated(call, by_model=False, fallback_for="call_1" if index else None)
            call = await self._attempt(tool, call, name)
            if call.status != "failed":
                break
            edits = call.edits
        return call

    async def _attempt(self, tool: Tool, call: Action, name: str) -> Action:
        try:
            checked = await check_call(tool, call, self.user)
        except BlockedError as block:
            return blocked(updated(call, risk=tool.risk), block.cause, block.detail)
        call = checked.call
        caller = ToolCaller(self.user, self._run_id, _effect_key(tool, name))

        async def read() -> dict[str, Any]:
            return (await self.runner.read(checked, caller)).as_changes()

        async def act() -> dict[str, Any]:
            outcome = await self.runner.act(checked, caller, after_failure=True)
            if outcome is not None:
                return outcome.as_changes()
            return await self._earlier(call, caller) or (await self.runner.outcome_of(caller.key)).as_changes()

        if tool.risk == "read":
            return updated(call, **await perform(call.name, call.arguments, read, repeatable="in_reruns"))
        about = {"name": call.name, "arguments": call.arguments, "key": caller.key}
        if not dry_run.get():
            found = await perform("check the key", about, lambda: self._any_earlier(call, name), repeatable="in_reruns")
            if found is not None:
                return updated(call, **found)
        if tool.risk == "submit":
            checked = await self._approval(checked, caller)
            call = checked.call
        if call.status == "refused":
            return call
        if dry_run.get():
            return blocked(call, "dry_run")
        # In a rerun it is the key that keeps the act from repeating, so that one which failed can be tried again.
        return updated(call, **await perform(call.name, call.arguments, act, repeatable="in_reruns"))

    async def _name_in_this_run(self) -> str:
        """Through the record, so that a run that is resumed or run again under another id arrives at the same."""

        async def work() -> str:
            return digest(self._run_id, self.given)

        if all(tool.risk == "read" for tool in self.tools):
            return await work()
        return await perform("make a key", {"name": self.tools[0].name, "arguments": self.given}, work)

    async def _any_earlier(self, call: Action, name: str) -> dict[str, Any] | None:
        """If a fallback has done the work, the tool that failed before it must not do it again."""
        for tool in self.tools:
            caller = ToolCaller(self.user, self._run_id, _effect_key(tool, name))
            if tool.risk != "read" and (found := await self._earlier(call, caller)):
                return found | {"name": tool.name}
        return None

    async def _earlier(self, call: Action, caller: ToolCaller) -> dict[str, Any] | None:
        """What the key's earlier call makes of this one. None if there was none, or it changed nothing."""
        effect = await self.runner.with_store(lambda store: store.effects.get(caller.key))
        if effect is not None and effect.finished_at is None:
            await self.runner.outcome_of(caller.key)  # Waits for a call that is under way.
            effect = await self.runner.with_store(lambda store: store.effects.get(caller.key))
        if effect is None or effect.has_failed:
            return None
        if effect.finished_at is not None and effect.outcome is None:
            return await self._hold(call, caller, "outcome_deleted")
        kept = effect.outcome or {}
        if "tries" not in kept:
            return {"status": "blocked", "cause": "in_doubt", "reason": why_blocked("in_doubt", "")}
        if not await self._is_same(call, effect.tool, kept["fingerprints"]):
            return await self._hold(call, caller, "key_reused")
        return ToolOutcome(**kept).as_changes() | {"arguments": effect.arguments, "cached": True, "tries": 0}

    async def _is_same(self, call: Action, name: str, fingerprints: list[str]) -> bool:
        """Whether the call is the earlier one, as that was asked for or as its approver changed it."""
        tool = next(one for one in self.tools if one.name == name)
        try:
            checked = await check_call(tool, updated(call, name=name, fingerprints=[]), self.user)
        except BlockedError:
            return False
        return not set(fingerprints).isdisjoint([*checked.call.fingerprints, *call.fingerprints])

    async def _hold(self, call: Action, caller: ToolCaller, cause: str) -> dict[str, Any]:
        """Put the call before a person in place of running it."""
        reason = why_blocked(cause, "")
        payload = {"tool": call.name, "arguments": call.arguments, "key": caller.key, "outcome": {"cause": cause}}
        item: dict[str, Any] = {
            "id": digest(caller.key, call.fingerprints),
            "reason": f"{str(call)[:200]} was not run. {reason}",
            "user": caller.user.id,
            "run_id": caller.run_id,
        }
        await self.runner.with_store(lambda store: store.review.add("tool", payload, **item))
        return {"status": "blocked", "cause": cause, "reason": reason}

    async def _approval(self, checked: CheckedCall, caller: ToolCaller) -> CheckedCall:
        """Wait until somebody who may decide has done so. After any other answer, the request is made again."""
        call = checked.call
        request = ApprovalRequiredEvent(
            approval_id=digest(call.fingerprints, caller.user.id, self.key),
            name=call.name,
            arguments=call.arguments,
            user=caller.user.id,
            approvers=list(checked.tool.approvers or ()),
            expires_at=_NEVER,
            turn=self._run_id,
        )
        work_item = StepWorkerStateContextVar.get().state.work_item_id
        rejection = None
        answers = 0
        while True:
            waiter = f"approval {request.approval_id} {work_item} {answers}"
            if rejection is not None and not _is_waiter(waiter):
                logger.warning("An answer to a request for approval was not taken. %s", rejection)
                self.ctx.write_event_to_stream(ResponseRejectedEvent(approval_id=request.approval_id, reason=rejection))
            response = await self.ctx.wait_for_event(
                ApprovalResponseEvent, request, waiter, {"approval_id": request.approval_id}, timeout=None
            )
            try:
                return await self._decided(checked, response)
            except ApprovalError as error:
                rejection = str(error)
                answers += 1

    async def _decided(self, checked: CheckedCall, response: ApprovalResponseEvent) -> CheckedCall:
        tool = checked.tool
        _check_approver(tool, self.user, response.by)
        call = updated(checked.call, approval_id=response.approval_id, answered_by=response.by.id)
        if not response.approved:
            return replace(
                checked, call=updated(call, status="refused", cause="refused", reason=response.reason[:2000])
            )
        edits = response.model_dump(mode="json")["edits"]
        replaced = {name: call.arguments.get(name) for name in edits}
        call = updated(call, edits=call.edits | edits, replaced=replaced, approval_reason=response.reason[:2000])
        try:
            return await check_call(tool, call, self.user)
        except BlockedError as block:
            raise ApprovalError(f"That edit cannot be used. {why_blocked(block.cause, block.detail)}") from None

    @cached_property
    def _run_id(self) -> str:
        return str(active_instrument_tags.get()["llamaindex.run_id"])


def _effect_key(tool: Tool, name: str) -> str:
    """A digest, because a key outlives the deletion of its run, and users make keys of names and numbers."""
    return digest("call_tool", tool.name, name)


def _check_approver(tool: Tool, caller: User, by: User) -> None:
    if not tool.self_approval and by.id == caller.id:
        raise ApprovalError(f"You asked for this call to {tool.name}, so somebody else must decide on it.")
    if tool.approvers and set(tool.approvers).isdisjoint(by.roles):
        raise ApprovalError(f"Only {' or '.join(tool.approvers)} may decide on this call to {tool.name}.")
    if not tool.approvers and by.id != caller.id and "reviewer" not in by.roles:
        raise ApprovalError(f"Only the user who asked, or a reviewer, may decide on this call to {tool.name}.")


def _is_waiter(waiter_id: str) -> bool:
    return any(one.waiter_id == waiter_id for one in StepWorkerStateContextVar.get().state.collected_waiters)


def _plain_arguments(tool: Tool, arguments: Mapping[str, Any] | None) -> dict[str, Any]:
    if not isinstance(arguments, Mapping | None):
        raise UsageError(f"The arguments for {tool.name} must be a dict, not a {type(arguments).__name__}.")
    try:
        return dict(to_jsonable_python(dict(arguments or {})))
    except PydanticSerializationError as error:
        raise UsageError(f"The arguments for {tool.name} cannot be written as JSON: {one_line(error)}") from None


def _store() -> "Store":
    """The run's store, or else the default one. A store in memory would forget what has been done."""
    from workflows.runs.store import open_store

    chosen = chosen_store.get()
    if chosen is not None and (chosen.database.file or not chosen.database.is_sqlite):
        return chosen
    return open_store()
