"""A turn of the agent. One that needs an approval pauses, and a delayed task resumes it after the decision."""

import asyncio
from contextlib import suppress
from typing import Any

from workflows.agent import events
from workflows.agent.conversation.memory import FORMAT_VERSION
from workflows.agent.ending import ERROR_KINDS
from workflows.agent.state import Exchange
from workflows.agent.tools.tool import shown_shape
from workflows.agent.turn import Action, Call, Turn, updated
from workflows.agent.user import User
from workflows.agent.workflow import GuardedAgent
from workflows.core.privacy import hide_addresses
from workflows.events import Event
from workflows.extract.api import outcome_of
from workflows.llm.registry import wrapping_backends
from workflows.runs.api import record
from workflows.runs.errors import NotFoundError
from workflows.runs.plain import plain
from workflows.runs.scope import setting
from workflows.runs.store import Store
from workflows.runs.store.keys import REVOKED, current_key
from workflows.serve.conversations import ending_of, exchanges_in
from workflows.serve.http import bodies
from workflows.serve.http.errors import ApiError
from workflows.serve.metrics import Metrics
from workflows.serve.model import ServedModel
from workflows.serve.tasks.cancellation import CancellableBackend, CancelScope, cancel_scope, require_ownership
from workflows.serve.tasks.durable import DurableTasks
from workflows.serve.tasks.progress import TaskProgress, conversation_of
from workflows.serve.tasks.running import follow
from workflows.serve.tasks.task import Task, TaskOutcome, new_id

_RESUME = "resume."
_SECONDS_PAST_EXPIRY = 5.0  # Replicas' clocks differ.


class TakenOverError(Exception):
    """Another replica has adopted this turn."""


class ChatWorker:
    def __init__(
        self, agent: GuardedAgent, store: Store, durable: DurableTasks, model: ServedModel, metrics: Metrics
    ) -> None:
        guards = [*agent._arguments["guards"], self._require_valid_key, require_ownership]
        self.agent = record(agent.replace(store=store, guards=guards), store=store)
        self._store, self._durable, self._model, self._metrics = store, durable, model, metrics

    @property
    def roles(self) -> set[str]:
        """Every role that a tool names."""
        return {role for tool in self.agent.tools.values() for role in (*(tool.roles or ()), *(tool.approvers or ()))}

    async def run(self, progress: TaskProgress) -> TaskOutcome:
        task = progress.task
        id, conversation = task.body.get("turn", task.run_id), conversation_of(task)
        saved = None if progress.is_fresh else await asyncio.to_thread(self._saved, id, task.user)
        past = [] if progress.is_fresh else await asyncio.to_thread(self.exchanges, conversation, task.user)
        if saved is not None:
            turn = await self._turn(progress, resume=id, keep_roles=True, run_id=new_id())
        elif ended := next((exchange for exchange in past if exchange.id == id), None):
            turn = _as_it_ended(ended, conversation)
        elif task.kind == "resume":
            raise ApiError(404, "The turn has been deleted.")
        else:
            start = {"message": task.body["message"], "conversation": conversation, "turn": id}
            turn = await self._turn(progress, **start, run_id=id if progress.is_fresh else new_id())
        for call in turn.waiting:
            progress.emit("approval", **await asyncio.to_thread(self._schedule_resume, turn, call, task.user))
        turn.model = turn.model and hide_addresses(turn.model)
        return TaskOutcome(body=bodies.TurnResponse(**plain(dict(turn))).model_dump(mode="json"))

    def exchanges(self, conversation: str, user: User) -> list[Exchange]:
        return exchanges_in(self._store.conversations.load(conversation, user=user.id, version=FORMAT_VERSION))

    def approval(self, id: str) -> bodies.ApprovalResponse:
        found = self._store.approvals.get(id)
        tool = self.agent.tools[found.tool]
        rules: dict[str, Any] = {"parameters": shown_shape(tool).json_schema, "self_approval": tool.self_approval}
        return bodies.ApprovalResponse(**found.model_dump(), name=found.tool, **rules)

    def approvals_of(self, turn: Exchange) -> list[bodies.ApprovalResponse]:
        """Those that its calls wait for, unless they were deleted or their tool is gone."""
        found = []
        for call in turn.calls:
            if call.status == "waiting" and call.name in self.agent.tools:
                with suppress(NotFoundError):
                    found.append(self.approval(str(call.approval_id)))
        return found

    def wake(self, approval_id: str) -> str:
        """Go on with its turn now. Returns the id of the task that does."""
        self._durable.wake(_RESUME + approval_id)
        return _RESUME + approval_id

    def wake_decided(self) -> None:
        """For decisions made by the command, or by a replica that died before it could wake the turn."""
        if delayed := {id.removeprefix(_RESUME) for id in self._durable.delayed()}:
            for id in delayed - {approval.id for approval in self._store.approvals.pending()}:
                if self._store.approvals.is_closed(id):
                    self.wake(id)

    async def _turn(self, progress: TaskProgress, **start: Any) -> Turn:
        def forward(event: Event) -> None:
            if isinstance(event, events.TextEvent):
                progress.emit("token", content=event.delta)
            elif isinstance(event, events.TextWithdrawnEvent):
                progress.emit("withdraw", content=event.text)
            elif isinstance(event, events.ToolCallEvent):
                progress.emit("tool_call", **event.call.model_dump(mode="json", include={"id", "name", "arguments"}))
            elif isinstance(event, events.ToolResultEvent):
                self._metrics.observe_call(event.call)
                progress.emit(
                    "tool_result",
                    **event.call.model_dump(mode="json", include=set(bodies.ToolCallResponse.model_fields)),
                )

        scope = CancelScope(progress, self._durable)
        with setting(cancel_scope, scope), wrapping_backends(CancellableBackend):
            handler = self.agent.run(user=progress.task.user, wait=False, **start)
        try:
            turn: Turn = await follow(outcome_of(handler, forward), handler.run_id, self._metrics, scope.lost)
        except ApiError:
            raise TakenOverError from None
        if scope.model_unavailable:
            self._model.mark_unavailable()
        return turn

    def _require_valid_key(self, call: Call) -> str | None:
        """A guard. A turn may go on long after its request was let in."""
        key = current_key.get()
        if key is not None and self._store.keys.is_revoked(key):
            return REVOKED
        return None

    def _saved(self, id: str, user: User) -> Any:
        return self._store.paused.load(id, user=user.id, version=FORMAT_VERSION)

    def _schedule_resume(self, turn: Turn, call: Action, user: User) -> dict[str, Any]:
        approval = self.approval(str(call.approval_id))
        task = Task(kind="resume", user=user, body={"turn": turn.id, "conversation": turn.conversation})
        at = approval.expires_at.timestamp() + _SECONDS_PAST_EXPIRY
        self._durable.queue_later(_RESUME + approval.id, task, turn.id, at)
        return approval.model_dump(mode="json")


def _as_it_ended(exchange: Exchange, conversation: str) -> Turn:
    """A turn that ended before its task could say so, or that an earlier decision's task has finished."""
    ending = ending_of(exchange)
    status, reason = ending.status, "error" if ending.reason in ERROR_KINDS else ending.reason
    calls = [updated(call, status="expired", cause="expired") if call.is_open else call for call in exchange.calls]
    return Turn(
        text=exchange.answer, status=status, reason=reason, calls=calls, conversation=conversation, id=exchange.id
    )
