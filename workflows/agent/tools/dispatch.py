"""Running calls that passed the guards: reads through the cache, and side effects at most once."""

import asyncio
import logging
import threading
import time
import uuid
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, TypeVar

from workflows.agent.conversation.memory import Memory
from workflows.agent.guards.arguments import BlockedError, checked_arguments
from workflows.agent.guards.checks import CheckedCall, Guards
from workflows.agent.state import TurnState
from workflows.agent.tools.execution import ToolOutcome, Tries, run_tool
from workflows.agent.turn import Action, describe, digest
from workflows.core.pointer import split
from workflows.parse.tool_reply import read_arguments
from workflows.runs.actions import perform
from workflows.runs.errors import NotFoundError, StoreError
from workflows.shape.deadline import run_cancellable

if TYPE_CHECKING:
    from workflows.runs.store import Store
    from workflows.runs.store.effects import Effect

T = TypeVar("T")

logger = logging.getLogger(__name__)
_POLL = 0.1
_SECONDS_TO_COMMIT = 1.0
# Every cache key holds a token that is filed under this name. Dropping it empties the cache for all users at once,
# results of reads that are still under way included.
_TOKEN_OWNER = "tenon:tools"
_making_token = threading.Lock()


class ToolDispatcher:
    def __init__(self, memory: Memory, guards: Guards, agent_name: str) -> None:
        self._memory, self._guards, self._agent_name = memory, guards, agent_name

    async def check(self, state: TurnState, call: Action) -> Action:
        """The call with its risk and its validated arguments, or blocked."""
        checked = await self._guards.check(state, call)
        if isinstance(checked, Action):
            return checked
        if checked.call.is_effect and await self._is_in_doubt(state, checked.call):
            return checked.call.blocked("in_doubt")
        return checked.call

    def fallback(self, call: Action) -> Action | None:
        """A new call, to be guarded and approved like any other, in place of one that is known to have failed."""
        tool = self._guards.toolbox.named.get(call.name)
        if call.status != "failed" or call.cause == "error" or tool is None or tool.fallback is None:
            return None
        asked = read_arguments(call.asked) | call.edits
        converted = {split(leaf.pointer)[0] for leaf in tool.shown.quotes(asked) if leaf.type.kind != "string"}
        asked |= {name: call.arguments[name] for name in converted if name in call.arguments}
        name, first = tool.fallback.name, call.fallback_for or call.id
        return Action(
            id=f"{call.id}_fallback", name=name, arguments=asked, asked=asked, by_model=False, fallback_for=first
        )

    async def read(self, state: TurnState, call: Action, tries: Tries) -> Action:
        tool = self._guards.toolbox.named.get(call.name)
        if tool is None or tool.risk != "read":
            return call.blocked("changed")
        given, _ = await run_cancellable(lambda: checked_arguments(tool, call, state.source()))
        return await _recorded(call, lambda: self._read(state, CheckedCall(call, tool, given), tries))

    async def act(self, state: TurnState, call: Action) -> Action:
        """The only way to a side effect. It believes the store and the guards, and nothing that an event says."""
        key = state.key(call)
        known = await perform(
            "check approval and intent", {"name": call.name, "id": call.id}, lambda: self._stored_state(key)
        )
        replaced = {name: known["call"][1].get(name) for name in known["edits"]}
        call = call.with_(edits=known["edits"], replaced=replaced, answered_by=known["by"])
        if known["begun"] is not None:
            call = call.with_(arguments=known["begun"])
            return await _recorded(call, lambda: self._outcome_of(key))
        if known["status"] in ("refused", "expired"):
            return call.with_(status=known["status"], cause=known["status"], reason=known["reason"])
        checked = await self._guards.check(state, call)
        if isinstance(checked, Action):
            return checked
        if checked.tool.risk == "submit" and not _is_covered(state, checked, known):
            return checked.call.blocked("changed")
        if await self._is_in_doubt(state, checked.call):
            return checked.call.blocked("in_doubt")
        return await _recorded(checked.call, lambda: self._act(state, checked, key))

    async def _is_in_doubt(self, state: TurnState, call: Action) -> bool:
        """Whether the same call of another turn may have taken effect, and no person has looked into it yet."""

        canonical = self._guards.toolbox.named[call.name].canonical

        async def work() -> bool:
            for effect in await self._with_store(lambda store: store.effects.unfinished(state.user.id)):
                is_same = effect.tool == call.name and canonical(effect.arguments) == canonical(call.arguments)
                if (
                    is_same
                    and effect.key != state.key(call)
                    and (await self._outcome_of(effect.key)).status == "unknown"
                ):
                    return not await self._with_store(lambda store: _close_if_reviewed(store, effect.key))  # noqa: B023
            return False

        return await perform("check earlier intents", {"name": call.name, "arguments": call.arguments}, work)

    async def review_abandoned(self) -> None:
        """Put before a person each intent of these tools whose process has not reported in time."""
        for effect in await self._with_store(lambda store: store.effects.unfinished()):
            if self._guards.toolbox.named.get(effect.tool) and time.time() > self._deadline(effect):
                await self._outcome_of(effect.key)

    async def _read(self, state: TurnState, checked: CheckedCall, tries: Tries) -> ToolOutcome:
        tool, call, user = checked.tool, checked.call, state.user
        if tool.cache:
            origin = [getattr(tool.function, name, "") for name in ("__module__", "__qualname__")]
            token = await self._with_store(_cache_token)
            place = digest(token, self._agent_name, origin, tool.name, call.arguments, sorted(user.roles))
            if (kept := await self._with_store(lambda store: store.cache.get(place, user=user.id))) is not None:
                return ToolOutcome(**kept | {"cached": True, "tries": 0, "seconds": 0.0})
        outcome = await run_tool(tool, checked.given, user, state.key(call), tries)
        if tool.cache and outcome.status == "done":
            self._memory.store.cache.put(
                place, outcome.model_dump(), user=user.id, expires_in=tool.cache, run_id=state.id
            )
        elif outcome.status == "failed" and outcome.cause != "declined" and tool.fallback is None:
            await self._review(state.key(call), call.name, call.arguments, user.id, state.id, outcome)
        return outcome

    async def _act(self, state: TurnState, checked: CheckedCall, key: str) -> ToolOutcome | None:
        """None if the approval has expired meanwhile."""
        tool, call = checked.tool, checked.call
        if tool.risk == "submit" and not await self._with_store(lambda store: _use_approval(store, key)):
            return None
        intent = {"tool": call.name, "arguments": call.arguments, "user": state.user.id, "run_id": state.id}
        if await self._with_store(lambda store: store.effects.begin(key, **intent)) is not None:
            return await self._outcome_of(key)
        outcome = await run_tool(tool, checked.given, state.user, key)
        try:
            await self._with_store(lambda store: store.cache.clear(user=_TOKEN_OWNER))
            if outcome.status != "unknown":
                await self._with_store(lambda store: store.effects.finish(key, outcome.model_dump()))
            if outcome.status != "done" and (tool.risk == "submit" or outcome.cause != "declined"):
                await self._review(key, call.name, call.arguments, state.user.id, state.id, outcome)
        except StoreError as error:
            # What happened is known here and must be told. The open intent keeps the call from being repeated.
            logger.error("The outcome of %s (%s) could not be saved: %s", call.name, outcome.status, error)
        return outcome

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

        return await self._with_store(read)

    async def _outcome_of(self, key: str) -> ToolOutcome:
        """What came of an intent that another run committed. That run may still be at it, so it gets its time."""
        while (effect := await self._with_store(lambda store: store.effects.get(key))) and effect.finished_at is None:
            in_review = await self._with_store(lambda store: _review_status(store, key))
            if in_review or time.time() > self._deadline(effect):
                outcome = ToolOutcome(status="unknown", cause="interrupted", detail="its process ended")
                await self._with_store(lambda store: store.cache.clear(user=_TOKEN_OWNER))
                await self._review(key, effect.tool, effect.arguments, effect.user, effect.run_id, outcome)
                return outcome
            await asyncio.sleep(_POLL)
        if effect is None or not isinstance(effect.outcome, dict) or "tries" not in effect.outcome:
            return ToolOutcome(status="unknown", cause="interrupted", detail="a person has settled it")
        return ToolOutcome(**effect.outcome)

    def _deadline(self, effect: "Effect") -> float:
        tool = self._guards.toolbox.named.get(effect.tool)
        if tool is None:
            return effect.started_at
        longest = tool.tries * tool.timeout + tool.backoff * 2**tool.tries if tool.idempotent else tool.timeout
        return effect.started_at + longest + _SECONDS_TO_COMMIT

    async def _review(
        self, key: str, name: str, arguments: Any, user: str | None, turn: str | None, outcome: ToolOutcome
    ) -> None:
        in_doubt = outcome.status == "unknown"
        what = "may or may not have taken effect" if in_doubt else "failed"
        payload = {"tool": name, "arguments": arguments, "key": key, "outcome": outcome.model_dump()}
        reason = f"{describe(name, arguments)[:200]} {what} ({outcome.cause}: {outcome.detail[:200]})"
        kind = "effect" if in_doubt else "tool"
        await self._with_store(
            lambda store: store.review.add(kind, payload, reason=reason, user=user, run_id=turn, id=key)
        )

    async def _with_store(self, work: Callable[["Store"], T]) -> T:
        return await asyncio.to_thread(lambda: work(self._memory.store))


async def _recorded(call: Action, work: Callable[[], Awaitable[ToolOutcome | None]]) -> Action:
    async def changes() -> dict[str, Any]:
        if (outcome := await work()) is None:
            return {"status": "expired", "cause": "expired"}
        return outcome.model_dump(exclude={"detail"}) | {"reason": outcome.detail}

    return call.with_(**await perform(call.name, call.arguments, changes))


def _is_covered(state: TurnState, checked: CheckedCall, known: dict[str, Any]) -> bool:
    """Whether this call, before the approver's edits, is the one that they saw. The code may have changed since."""
    if not checked.tool.self_approval and known["by"] == state.user.id:
        return False
    try:
        _, shown = checked_arguments(checked.tool, checked.call.with_(edits={}), state.source())
    except BlockedError:
        return False
    return bool(known["status"] == "approved" and known["call"] == [checked.tool.name, shown])


def _use_approval(store: "Store", key: str) -> bool:
    return store.approvals.consume(key) is not None or store.approvals.get(key).status == "used"


def _review_status(store: "Store", key: str) -> str | None:
    try:
        return store.review.get(key).status
    except NotFoundError:
        return None


def _close_if_reviewed(store: "Store", key: str) -> bool:
    status = _review_status(store, key)
    if status in (None, "open"):
        return False
    store.effects.finish(key, {"review": status})
    return True


def _cache_token(store: "Store") -> str:
    with _making_token:
        if (token := store.cache.get("token", user=_TOKEN_OWNER)) is None:
            token = uuid.uuid4().hex
            store.cache.put("token", token, user=_TOKEN_OWNER, expires_in=365 * 24 * 3600)
        return str(token)
