"""A turn of the agent. One that needs an approval pauses, and a sleeping task goes on with it after the decision."""

import asyncio
from typing import Any

from workflows.agent import events
from workflows.agent.conversation.memory import FORMAT_VERSION
from workflows.agent.ending import status_of
from workflows.agent.state import Exchange, TurnState
from workflows.agent.turn import Action, Turn
from workflows.agent.user import User
from workflows.agent.workflow import GuardedAgent
from workflows.events import Event
from workflows.llm.registry import wrapping_backends
from workflows.runs.api import record
from workflows.runs.plain import plain
from workflows.runs.scope import setting
from workflows.runs.store import Store
from workflows.serve.http import bodies
from workflows.serve.http.errors import Refusal
from workflows.serve.metrics import Metrics
from workflows.serve.model import Model
from workflows.serve.tasks.cancellation import Leash, LeashedBackend, leash, still_ours
from workflows.serve.tasks.durable import Durable
from workflows.serve.tasks.progress import Live, conversation_of
from workflows.serve.tasks.running import follow
from workflows.serve.tasks.task import Outcome, Task, new_id

_RESUME = "resume."
_SECONDS_PAST_EXPIRY = 5.0  # Replicas' clocks differ.


class TakenOver(Exception):
    """Another replica has adopted this turn."""


class Chatting:
    def __init__(self, agent: GuardedAgent, store: Store, durable: Durable, model: Model, metrics: Metrics) -> None:
        guards = [*agent._arguments["guards"], still_ours]
        self.agent = record(agent.replace(store=store, guards=guards), store=store)
        self._store, self._durable, self._model, self._metrics = store, durable, model, metrics

    @property
    def roles(self) -> set[str]:
        """Every role that a tool names."""
        return {role for tool in self.agent.tools.values() for role in (*(tool.roles or ()), *(tool.approvers or ()))}

    async def run(self, live: Live) -> Outcome:
        task = live.task
        id, conversation = task.body.get("turn", task.run_id), conversation_of(task)
        saved = None if live.is_fresh else await asyncio.to_thread(self._saved, id, task.user)
        past = [] if live.is_fresh else await asyncio.to_thread(self.exchanges, conversation, task.user)
        if saved is not None:  # The message only names the run in a list.
            turn = await self._turn(live, resume=id, message=saved["message"], keep_roles=True, run_id=new_id())
        elif ended := next((exchange for exchange in past if exchange.id == id), None):
            turn = _as_it_ended(ended, conversation, task.user)
        elif task.kind == "resume":
            raise Refusal(404, "The turn has been deleted.")
        else:
            start = {"message": task.body["message"], "conversation": conversation, "turn": id}
            turn = await self._turn(live, **start, run_id=id if live.is_fresh else new_id())
        for call in turn.waiting:
            live.emit("approval", **await asyncio.to_thread(self._go_on_later, turn, call, task.user))
        return Outcome(body=bodies.TurnResult(**plain(dict(turn))).model_dump(mode="json"))

    def exchanges(self, conversation: str, user: User) -> list[Exchange]:
        turns = self._store.conversations.load(conversation, user=user.id, version=FORMAT_VERSION)
        return [Exchange.model_validate(turn) for turn in turns or []]

    def approval(self, id: str) -> bodies.Approval:
        found = self._store.approvals.get(id)
        parameters = self.agent.tools[found.tool].spec.parameters
        return bodies.Approval(**found.model_dump(), name=found.tool, parameters=parameters)

    def wake(self, approval_id: str) -> str:
        """Go on with its turn now. Returns the id of the task that does."""
        self._durable.wake(_RESUME + approval_id)
        return _RESUME + approval_id

    def wake_decided(self) -> None:
        """For decisions made by the command, or by a replica that died before it could wake the turn."""
        if asleep := {id.removeprefix(_RESUME) for id in self._durable.asleep()}:
            for id in asleep - {approval.id for approval in self._store.approvals.pending()}:
                if self._store.approvals.is_closed(id):
                    self.wake(id)

    async def _turn(self, live: Live, **start: Any) -> Turn:
        def pass_on(event: Event) -> None:
            if isinstance(event, events.TextEvent):
                live.emit("token", content=event.delta)
            elif isinstance(event, events.TextWithdrawnEvent):
                live.emit("withdraw", content=event.text)
            elif isinstance(event, events.ToolCallEvent):
                live.emit("tool_call", **event.call.model_dump(mode="json", include={"id", "name", "arguments"}))
            elif isinstance(event, events.ToolResultEvent):
                self._metrics.note_call(event.call)
                live.emit("tool_result", **event.call.model_dump(mode="json", include=set(bodies.Call.model_fields)))

        held = Leash(live, self._durable)
        with setting(leash, held), wrapping_backends(LeashedBackend):
            handler = self.agent.run(user=live.task.user, wait=False, **start)
        try:
            turn: Turn = await follow(handler, self._metrics, held.lost, pass_on)
        except Refusal:
            raise TakenOver from None
        if held.model_is_gone:
            self._model.note_lost()
        return turn

    def _saved(self, id: str, user: User) -> Any:
        return self._store.paused.load(id, user=user.id, version=FORMAT_VERSION)

    def _go_on_later(self, turn: Turn, call: Action, user: User) -> dict[str, Any]:
        approval = self.approval(str(call.approval_id))
        task = Task(kind="resume", user=user, body={"turn": turn.id, "conversation": turn.conversation})
        at = approval.expires_at.timestamp() + _SECONDS_PAST_EXPIRY
        self._durable.queue_later(_RESUME + approval.id, task, turn.id, at)
        return approval.model_dump(mode="json")


def _as_it_ended(exchange: Exchange, conversation: str, user: User) -> Turn:
    """A turn that ended before its task could say so, or that an earlier decision's task has finished."""
    state = TurnState(**dict(exchange), user=user, language="en")
    status, reason = status_of(state, "answered")
    calls = [call.with_(status="expired", cause="expired") if call.is_open else call for call in exchange.calls]
    return Turn(text=exchange.answer, status=status, reason=reason, calls=calls, conversation=conversation, id=state.id)
