"""Asking a person about one call. The store holds the only decision that counts; events and callbacks write to it."""

import asyncio
import inspect
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from workflows.agent.conversation.memory import Memory
from workflows.agent.events import ApprovalRequiredEvent, ApprovalResponseEvent
from workflows.agent.guards.arguments import BlockedError, checked_arguments
from workflows.agent.state import TurnState
from workflows.agent.tools.execution import call_detached
from workflows.agent.tools.tool import Toolbox, canonical_arguments
from workflows.agent.turn import Action, updated, why_blocked
from workflows.agent.user import User
from workflows.core.errors import one_line
from workflows.runs.actions import perform
from workflows.runs.errors import ApprovalError, NotFoundError

if TYPE_CHECKING:
    from workflows.runs.store.approvals import Approval

Approver = Callable[[ApprovalRequiredEvent], Any]
"""Sync or async. It returns a response; True or False to answer as the caller; or None to leave the call waiting."""

logger = logging.getLogger(__name__)
_FIRST_POLL, _LAST_POLL = 0.05, 2.0
_SECONDS_BEFORE_A_REMINDER = 30.0


class ApprovalRequests:
    def __init__(self, memory: Memory, toolbox: Toolbox, approver: Approver | None, expires_in: float) -> None:
        self._memory, self._toolbox, self._approver, self._expires_in = memory, toolbox, approver, expires_in
        self._wakeups: WeakValueDictionary[str, asyncio.Event] = WeakValueDictionary()

    async def ask(self, state: TurnState, call: Action) -> ApprovalRequiredEvent | None:
        """Commit the request and put it to the callback. It comes back if it still needs an answer.

        If an earlier turn has requested the same call, that turn's request comes back, and nobody is asked again.
        """
        waiting = [one for exchange in state.history for one in exchange.calls if one.status == "waiting"]
        tool = self._toolbox.named.get(call.name)

        async def work() -> dict[str, Any] | None:
            if tool is None:
                return None  # The turn was paused by other code; the guards will block the call.
            approval = await asyncio.to_thread(
                self._memory.store.approvals.create,
                id=call.approval_id,
                tool=call.name,
                arguments=call.arguments,
                user=state.user.id,
                approvers=tool.approvers or (),
                expires_in=self._expires_in,
                run_id=state.id,
                canonical=partial(canonical_arguments, tool),
                seen=[one.approval_id for one in waiting if one.approval_id],
            )
            if approval.id != call.approval_id:
                return _request(approval).model_dump(mode="json")
            if approval.is_open and self._approver is not None:
                await self._call_back(self._approver, approval, state.user)
                approval = await self._get(approval.id)
            return _request(approval).model_dump(mode="json") if approval.is_open else None

        request = await perform(
            "ask for approval", {"name": call.name, "arguments": call.arguments}, work, repeatable=True
        )
        return None if request is None else ApprovalRequiredEvent(**request)

    async def wait(self, request: ApprovalRequiredEvent, is_attended: Callable[[], bool]) -> bool:
        """Wait until the request is answered, here or in another process, or expires. False if nobody is there."""

        async def work() -> bool:
            wakeup = self._wakeups.setdefault(request.approval_id, asyncio.Event())
            pause, remind_at = _FIRST_POLL, time.monotonic() + _SECONDS_BEFORE_A_REMINDER
            while (approval := await self._get(request.approval_id)).is_open:
                if not is_attended():
                    return False
                if time.monotonic() > remind_at:
                    remind_at = float("inf")
                    until = request.expires_at.astimezone().strftime("%c")
                    logger.warning("%s waits for approval %s, until %s.", request.name, request.approval_id, until)
                with suppress(TimeoutError):
                    await asyncio.wait_for(wakeup.wait(), min(pause, approval.expires_at - time.time()))
                wakeup.clear()
                pause = min(pause * 1.5, _LAST_POLL)
            return True

        return await perform(
            "wait for approval", {"name": request.name, "arguments": request.arguments}, work, repeatable=True
        )

    def notify(self, approval_id: str) -> None:
        """End the wait between two looks at the store. Call it on the run's own loop."""
        if (wakeup := self._wakeups.get(approval_id)) is not None:
            wakeup.set()

    async def answer(self, response: ApprovalResponseEvent) -> None:
        """Commit a decision, or raise ApprovalError or NotFoundError and leave the approval as it was."""
        await asyncio.to_thread(self._decide, response)

    async def pending(self, by: User) -> list[ApprovalRequiredEvent]:
        found = await asyncio.to_thread(lambda: self._memory.store.approvals.pending(by.id, by.roles))
        return [
            _request(approval)
            for approval in found
            if approval.tool in self._toolbox.named and not self._is_own(approval, by)
        ]

    def _is_own(self, approval: "Approval", by: User) -> bool:
        """Whether `by` asked for this call, and its tool wants somebody else to decide."""
        tool = self._toolbox.named.get(approval.tool)
        return tool is not None and not tool.self_approval and by.id == approval.user

    def _decide(self, response: ApprovalResponseEvent) -> None:
        approvals, by = self._memory.store.approvals, response.by
        edits = response.model_dump(mode="json")["edits"] if response.approved else {}
        approval = approvals.get(response.approval_id)
        if self._is_own(approval, by):
            raise ApprovalError(f"You asked for this call to {approval.tool}, so somebody else must decide on it.")
        if edits and approval.is_open and approval.may_decide(by.id, by.roles):
            self._check_edits(approval, edits)
        reason = response.reason[:2000] or None
        approvals.decide(
            approval.id, approved=response.approved, by=by.id, roles=by.roles, edited=edits or None, reason=reason
        )

    def _check_edits(self, approval: "Approval", edits: dict[str, Any]) -> None:
        """Tell the person now of a slip that they can mend. Every guard runs again before the call does."""
        state = self._memory.load(approval.run_id or "", approval.user or "")
        tool = self._toolbox.named.get(approval.tool)
        call = next((call for call in reversed(state.calls) if call.approval_id == approval.id), None)
        if tool is None or call is None:
            raise ApprovalError(f"This agent cannot check an edit of this call to {approval.tool}.")
        try:
            checked_arguments(tool, updated(call, edits=edits), state.source())
        except BlockedError as block:
            raise ApprovalError(f"That edit cannot be used. {why_blocked(block.cause, block.detail)}") from None

    async def _call_back(self, approver: Approver, approval: "Approval", caller: User) -> None:
        request = _request(approval.model_copy(deep=True))
        try:
            async with asyncio.timeout(approval.expires_at - time.time()):
                response = await call_detached(lambda: approver(request), inspect.iscoroutinefunction(approver))
        except Exception as error:
            if not approval.is_expired:
                logger.warning("The approver raised %s: %s", type(error).__name__, one_line(error))
            return
        if isinstance(response, bool):
            response = ApprovalResponseEvent(approval_id=approval.id, approved=response, by=caller)
        try:
            if isinstance(response, ApprovalResponseEvent) and response.approval_id == approval.id:
                await self.answer(response)
            elif response is not None:
                raise ApprovalError("It must be True, False, None, or this request's approve(), edit() or refuse().")
        except (ApprovalError, NotFoundError) as error:
            logger.warning("The approver's answer was not taken. %s", error)

    async def _get(self, approval_id: str) -> "Approval":
        return await asyncio.to_thread(lambda: self._memory.store.approvals.get(approval_id))


def _request(approval: "Approval") -> ApprovalRequiredEvent:
    return ApprovalRequiredEvent(
        approval_id=approval.id,
        name=approval.tool,
        arguments=approval.arguments,
        user=approval.user or "",
        approvers=approval.approvers,
        expires_at=datetime.fromtimestamp(approval.expires_at, UTC),
        turn=approval.run_id or "",
    )
