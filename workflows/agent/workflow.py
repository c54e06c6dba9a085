"""GuardedAgent: think → guard → approve → run tools → think → answer."""

import asyncio
import copy
import inspect
import logging
from collections.abc import Iterable, Sequence
from os import PathLike
from typing import Any, Self, cast
from weakref import WeakValueDictionary

from llama_index_instrumentation.dispatcher import active_instrument_tags

from workflows import Context, Workflow, catch_error, step
from workflows.agent.conversation.memory import Memory, StoreLike
from workflows.agent.ending import error_kind, outcome_of, remarks, report, status_of
from workflows.agent.events import (
    ActEvent,
    ApprovalNeededEvent,
    ApprovalRequiredEvent,
    ApprovalResponseEvent,
    MessageEvent,
    ReadEvent,
    RepliedEvent,
    ResponseRejectedEvent,
    TextEvent,
    ThinkEvent,
    ToolCallEvent,
    ToolResultEvent,
    TurnEndedEvent,
)
from workflows.agent.generation import MAX_CALLS, Instructions, ReplyGenerator
from workflows.agent.guards.approvals import ApprovalRequests, Approver
from workflows.agent.guards.checks import Guard, Guards
from workflows.agent.handler import TurnHandler
from workflows.agent.state import TurnEnding, TurnState, editing, read_state, write_state
from workflows.agent.tools.dispatch import ToolDispatcher
from workflows.agent.tools.execution import Tries
from workflows.agent.tools.tool import Tool, Toolbox, spec_of, tool
from workflows.agent.turn import Action, Turn, blocked, has_run, is_effect, updated
from workflows.agent.user import ANONYMOUS, User
from workflows.core.clock import working
from workflows.core.errors import TenonError, UsageError, one_line
from workflows.core.privacy import hide_addresses
from workflows.core.prompts import Prompts
from workflows.core.records import Usage
from workflows.draw.notebook import workflow_html
from workflows.events import HumanResponseEvent, StartEvent, StepFailedEvent, StopEvent
from workflows.llm.registry import LLMLike, backend_for
from workflows.runs.notes import note_outcome
from workflows.shape.kinds import shape_of

logger = logging.getLogger(__name__)


class GuardedAgent(Workflow):
    """An agent that runs a tool only if the user may use it, only with any approval it needs, and only once.

    One instance serves many runs at once. `timeout` counts the time that the model and reads take.
    Waiting for a person does not count.
    """

    def __init__(
        self,
        tools: Iterable[Any] = (),
        *,
        llm: LLMLike = None,
        instructions: Instructions = None,
        guards: Sequence[Guard] = (),
        max_steps: int = 8,
        approver: Approver | None = None,
        approval_timeout: float = 3600.0,
        output: Any = None,
        output_to: Any = None,
        history_tokens: int | None = None,
        max_tokens: int | None = None,
        store: StoreLike = None,
        prompts: str | PathLike[str] | None = None,
        timeout: float | None = None,
        **options: Any,
    ) -> None:
        tools = [tool(one) for one in tools]
        self._arguments = {name: value for name, value in locals().items() if name in _ARGUMENTS} | options
        super().__init__(timeout=None, **options)
        if max_steps < 1 or approval_timeout <= 0:
            raise UsageError("max_steps must be at least 1, and approval_timeout above 0.")
        if output_to is not None and output is None:
            raise UsageError("output_to needs output, the schema of what it is given.")
        self.llm, self.max_steps, self._time_limit = llm, max_steps, timeout
        self._output = None if output is None else shape_of(output)
        self._output_to = None if output_to is None else tool(output_to)
        self._toolbox = Toolbox(tools, filter(None, [self._output_to]))
        self._prompts, self._memory = Prompts(prompts), Memory(store)
        self._guards = Guards(self._toolbox, guards)
        self._generator = ReplyGenerator(self._toolbox, self._prompts, instructions, history_tokens, max_tokens)
        self._approvals = ApprovalRequests(self._memory, self._toolbox, approver, approval_timeout)
        self._tool_dispatcher = ToolDispatcher(self._memory, self._guards, self.workflow_name)
        self._handlers: WeakValueDictionary[str, TurnHandler] = WeakValueDictionary()

    @property
    def tools(self) -> dict[str, Tool]:
        """The agent's tools by name, including their fallbacks."""
        return dict(self._toolbox.named)

    def replace(self, **changes: Any) -> Self:
        """Return a copy of the agent with some of its constructor's arguments changed, such as `llm`."""
        other = copy.copy(self)
        current: dict[str, Any] = {"llm": self.llm, "max_steps": self.max_steps}
        GuardedAgent.__init__(other, **self._arguments | current | changes)
        return other

    def run(self, ctx: Context[Any] | None = None, start_event: StartEvent | None = None, **kwargs: Any) -> TurnHandler:
        """Begin a turn with `message=`, `user=`, `conversation=` and `wait=`. Await the handler for its Turn."""
        if strange := kwargs.keys() - {*MessageEvent.model_fields, "run_id"}:
            raise UsageError(f"run() takes message, user, conversation and wait, not {min(strange)}.")
        if kwargs.get("user", ANONYMOUS) is None:
            del kwargs["user"]
        if not isinstance(kwargs.get("user", ANONYMOUS), User | dict):
            raise UsageError("user must be a User, such as User(id='ana', roles=['agent']).")
        is_restored = ctx is not None and ctx.is_running
        handler = cast(TurnHandler, super().run(ctx, start_event, **kwargs))
        handler.__class__ = TurnHandler  # The library has no hook for a handler's class.
        handler.is_watched = is_restored
        self._handlers[handler.run_id] = handler
        return handler

    def resume(self, turn: str, *, user: User | str = ANONYMOUS, wait: bool | None = None) -> TurnHandler:
        """Continue a turn that was paused or killed, in any process.

        If `user` is only an id, the user keeps the roles that they had when the turn began.
        """
        if isinstance(user, str):
            return self.run(resume=turn, user=User(id=user), keep_roles=True, wait=wait)
        return self.run(resume=turn, user=user, wait=wait)

    async def pending(self, by: User) -> list[ApprovalRequiredEvent]:
        """Return the requests that this person may answer, oldest first."""
        await self._tool_dispatcher.runner.review_abandoned()
        return await self._approvals.pending(by)

    async def respond(self, response: ApprovalResponseEvent) -> None:
        """Answer a request by its id, from any process. Raises ApprovalError if the answer is not taken."""
        await self._approvals.answer(response)

    @step
    async def begin(self, ctx: Context, ev: MessageEvent) -> ThinkEvent | ToolCallEvent | None:
        """Load the conversation, or the paused turn."""
        state = await self._memory.begin(ev, _run_id())
        await write_state(ctx, state)
        if ev.resume is None:
            return ThinkEvent(step=1)
        _send_calls(ctx, [call for call in state.rounds[-1].calls if call.id not in state.rounds[-1].gathered])
        return None

    @step
    async def think(
        self, ctx: Context, ev: ThinkEvent
    ) -> ToolCallEvent | ThinkEvent | RepliedEvent | TurnEndedEvent | None:
        """Ask the model for calls or an answer. A reply that is unusable, or claims what did not happen, goes back."""
        if ev.step > self.max_steps:
            return TurnEndedEvent(ending="max_steps")
        state = await read_state(ctx)
        state.rounds, state.answer = state.rounds[: ev.step - 1], ""
        async with working(ctx, self._time_limit):
            reply = await self._generator.reply(backend_for(self.llm), state, ctx.write_event_to_stream)
        state.rounds.append(reply)
        state.answer, state.steps = "" if reply.calls or reply.fault else reply.text, ev.step
        await write_state(ctx, state)
        if reply.calls:
            _send_calls(ctx, reply.calls)
            return None
        if sum(one.fault == "false_claim" for one in state.rounds) > 1:
            return TurnEndedEvent(ending="false_claim")
        if reply.fault:
            return ThinkEvent(step=ev.step + 1)
        return TurnEndedEvent(ending="answered") if self._output is None else RepliedEvent()

    @step(num_workers=1)
    async def guard(
        self, ctx: Context, ev: ToolCallEvent
    ) -> ReadEvent | ApprovalNeededEvent | ActEvent | ToolResultEvent:
        """Check permission, arguments, repeats and your own guards."""
        state, call = await read_state(ctx), ev.call
        # A side effect of a resumed turn may have happened already. `act` finds out, and checks it again if not.
        if call.is_open and not (is_effect(call) and call.fingerprints):
            async with working(ctx, self._time_limit):
                call = await self._tool_dispatcher.check(state, call)
            await _save_call(ctx, call)
        if not call.is_open:
            return ToolResultEvent(call=call)
        if call.risk == "submit":
            return ApprovalNeededEvent(call=call)
        return ReadEvent(call=call) if call.risk == "read" else ActEvent(call=call)

    @step(num_workers=1)
    async def approve(
        self, ctx: Context, ev: ApprovalNeededEvent
    ) -> ApprovalRequiredEvent | ActEvent | ToolResultEvent:
        """Save the turn and ask for this one call's approval, of the callback first if there is one."""
        async with editing(ctx) as state:
            call = updated(ev.call, status="waiting", approval_id=state.key(ev.call))
            state.put(call)
            await self._memory.save(state)
        request = await self._approvals.ask(state, call)
        if request is not None and request.turn != state.id:
            repeat = updated(blocked(call, "already_requested", request.turn), approval_id=request.approval_id)
            await _save_call(ctx, repeat)
            return ToolResultEvent(call=repeat)
        return request or ActEvent(call=call)

    @step(num_workers=2 * MAX_CALLS)
    async def wait_for_person(self, ctx: Context, ev: ApprovalRequiredEvent) -> ActEvent | ToolResultEvent:
        """Wait for the answer or the expiry. With nobody there to answer, leave the call waiting."""
        state, handler = await read_state(ctx), self._handlers.get(_run_id())
        call = next(call for call in reversed(state.calls) if call.approval_id == ev.approval_id and call.is_open)
        if state.wait is None and handler is not None:
            answered = await self._approvals.wait(ev, lambda: handler.is_attended)
        else:
            answered = await self._approvals.wait(ev, lambda: state.wait is not False)
        return ActEvent(call=call) if answered else ToolResultEvent(call=call)

    @step(num_workers=1, skip_graph_checks=["dead_end"])
    async def take_response(self, ctx: Context, ev: ApprovalResponseEvent | HumanResponseEvent) -> None:
        """Commit a person's answer, if it is theirs to give and belongs to this turn."""
        approval_id = getattr(ev, "approval_id", None)
        try:
            if not isinstance(ev, ApprovalResponseEvent):
                raise UsageError("An answer must say who gave it: send the request's approve(), edit() or refuse().")
            calls = (await read_state(ctx)).calls if await ctx.store.get("turn", default=None) else []
            if approval_id not in [call.approval_id for call in calls]:
                raise UsageError("This turn has asked for no such approval.")
            await self._approvals.answer(ev)
            self._approvals.notify(ev.approval_id)
        except Exception as error:
            logger.warning("An answer to a request for approval was not taken. %s", one_line(error))
            ctx.write_event_to_stream(ResponseRejectedEvent(approval_id=approval_id, reason=one_line(error)))

    @step(num_workers=MAX_CALLS)
    async def read(self, ctx: Context, ev: ReadEvent) -> ToolResultEvent:
        """Run a tool that changes nothing, beside any others, or take its result from the cache."""
        tries = Tries()
        try:
            async with working(ctx, self._time_limit):
                return ToolResultEvent(call=await self._tool_dispatcher.read(await read_state(ctx), ev.call, tries))
        except Exception:
            await _save_call(ctx, updated(ev.call, tries=tries.count, seconds=tries.seconds))
            raise

    @step(num_workers=1)
    async def act(self, ctx: Context, ev: ActEvent) -> ToolResultEvent:
        """One side effect at a time: run the guards again, use up the approval, commit the intent, and run it."""
        async with editing(ctx) as state:
            await self._memory.save(state)
        call = await self._tool_dispatcher.act(state, ev.call)
        await _save_call(ctx, call)
        return ToolResultEvent(call=call)

    @step(num_workers=1)
    async def gather(self, ctx: Context, ev: ToolResultEvent) -> ThinkEvent | ToolCallEvent | TurnEndedEvent | None:
        """Send a failed call to its fallback, and go on once every call of the reply is back."""
        fallback = self._tool_dispatcher.fallback(ev.call)
        async with editing(ctx) as state:
            last = state.rounds[-1]
            last.gathered = list(dict.fromkeys([*last.gathered, ev.call.id]))
            for call in filter(None, (ev.call, fallback)):
                state.put(call)
        if not ev.call.is_open:
            ctx.write_event_to_stream(ev)
        if fallback or len(last.gathered) < len(last.calls):
            _send_calls(ctx, [fallback] if fallback else [])
            return None
        if any(call.is_open for call in last.calls):
            return TurnEndedEvent(ending="waiting")
        if broken := [call.reason for call in last.calls if call.cause == "error"]:
            return TurnEndedEvent(ending="error", detail=broken[0])
        return TurnEndedEvent(ending="answered") if state.answer else ThinkEvent(step=state.steps + 1)

    @step
    async def fill_output(self, ctx: Context, ev: RepliedEvent) -> ToolCallEvent | TurnEndedEvent | None:
        """Ask for the typed answer, and hand it to the `output_to` tool if there is one."""
        assert self._output is not None
        state = await read_state(ctx)
        state.rounds = state.rounds[: state.steps]
        async with working(ctx, self._time_limit):
            reply = await self._generator.output(backend_for(self.llm), state, self._output)
        reply.calls = _output_call(state, self._output_to)
        state.rounds.append(reply)
        await write_state(ctx, state)
        if reply.calls:
            _send_calls(ctx, reply.calls)
            return None
        return TurnEndedEvent(ending="no_output" if reply.fault else "answered", detail=reply.detail)

    @step
    async def answer(self, ctx: Context, ev: TurnEndedEvent) -> StopEvent:
        """Work out the status from what ran, add what the model left unsaid, and remember the turn."""
        state = await read_state(ctx)
        facts = report(state, ev.ending, ev.detail, self._prompts)
        instructions = self._generator.instructions_in(state.language)
        doubts = await asyncio.to_thread(remarks, state, self._toolbox.first_choices, instructions, self._prompts)
        text = "\n\n".join(filter(None, [state.answer, doubts, facts]))
        status, reason = status_of(state, ev.ending)
        cause = state.error if reason == "error" and state.error else reason
        ending = TurnEnding(status=status, reason=cause, report=facts)
        await self._memory.close(state, text, ending, paused=ev.ending == "waiting")
        note_outcome(outcome_of(state, ending))
        if added := text.removeprefix(state.answer):
            ctx.write_event_to_stream(TextEvent(delta=added))
        turn = Turn(
            text=text,
            status=status,
            reason=reason,
            actions=[call for call in state.calls if has_run(call)],
            calls=state.calls,
            value=self._output.validate(state.value) if self._output and state.value is not None else None,
            steps=state.steps,
            usage=sum((one.usage for one in state.rounds), Usage()),
            model=state.model,
            conversation=state.conversation,
            id=state.id,
            run_id=_run_id(),
        )
        return StopEvent(result=turn)

    @catch_error(for_steps=["think", "fill_output", "gather"])
    async def on_turn_error(self, ctx: Context, ev: StepFailedEvent) -> TurnEndedEvent:
        """The model failed or time ran out: end the turn with an account of what had run."""
        if isinstance(ev.exception, UsageError) and not (await read_state(ctx)).calls:
            raise ev.exception  # No message could succeed, as with a model that does not exist.
        async with editing(ctx) as state:
            state.error = error_kind(ev.exception)
        return TurnEndedEvent(ending="error", detail=_logged(ev))

    @catch_error(for_steps=["guard", "approve", "wait_for_person", "read", "act"], max_recoveries=MAX_CALLS)
    async def on_call_error(self, ctx: Context, ev: StepFailedEvent) -> ToolResultEvent:
        """The store or the agent itself failed on one call: let the others finish, and then end the turn."""
        source: Any = ev.input_event
        async with editing(ctx) as state:
            state.error = error_kind(ev.exception)
        if isinstance(source, ApprovalRequiredEvent):
            call = next(one for one in reversed(state.calls) if one.approval_id == source.approval_id)
        elif isinstance(source, ReadEvent):
            call = next(one for one in state.calls if one.id == source.call.id)
        else:
            call = source.call
        status = "failed" if call.tries else "blocked"
        if ev.step_name == "act" and not isinstance(ev.exception, TenonError):
            status = "unknown"
        return ToolResultEvent(call=updated(call, status=status, cause="error", reason=_logged(ev)))

    _repr_html_ = workflow_html


_ARGUMENTS = inspect.signature(GuardedAgent).parameters.keys() - {"options"}


def _run_id() -> str:
    return str(active_instrument_tags.get()["llamaindex.run_id"])


def _send_calls(ctx: Context[Any], calls: list[Action]) -> None:
    for call in calls:
        ctx.write_event_to_stream(ToolCallEvent(call=call))
        ctx.send_event(ToolCallEvent(call=call))


def _output_call(state: TurnState, to: Tool | None) -> list[Action]:
    """The call that gives the typed answer to its tool, unless an earlier turn has given it the same."""
    if to is None or not isinstance(state.value, dict):
        return []
    given = {key: item for key, item in state.value.items() if key in spec_of(to).parameters["properties"]}
    if any((call.name, call.asked, call.status) == (to.name, given, "done") for call in state.conversation_calls):
        return []
    return [Action(id=state.next_id(), name=to.name, arguments=given, asked=given, by_model=False)]


async def _save_call(ctx: Context[Any], call: Action) -> None:
    async with editing(ctx) as state:
        state.put(call)


def _logged(ev: StepFailedEvent) -> str:
    """The error as the user may read it. The log has all of it."""
    logger.warning("The step %s failed: %s", ev.step_name, one_line(ev.exception))
    logger.debug("Its traceback:", exc_info=ev.exception)
    return hide_addresses(one_line(ev.exception))
