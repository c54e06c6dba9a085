"""Running a call that passed its guards: a read through the cache, and a side effect at most once for its key."""

import asyncio
import logging
import threading
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from workflows.agent.guards.checks import CheckedCall
from workflows.agent.tools.execution import ToolOutcome, Tries, run_tool
from workflows.agent.tools.tool import Toolbox
from workflows.agent.turn import describe, digest
from workflows.agent.user import User
from workflows.runs.errors import NotFoundError, StoreError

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


@dataclass(frozen=True)
class ToolCaller:
    """Who makes a call, in which run, and under which key."""

    user: User
    run_id: str | None
    key: str


class ToolRunner:
    def __init__(self, store: Callable[[], "Store"], toolbox: Toolbox, cache_name: str) -> None:
        self._store = store
        self._toolbox = toolbox
        self._cache_name = cache_name

    async def read(self, checked: CheckedCall, caller: ToolCaller, tries: Tries | None = None) -> ToolOutcome:
        tool = checked.tool
        call = checked.call
        user = caller.user
        if tool.cache:
            origin = [getattr(tool.function, name, "") for name in ("__module__", "__qualname__")]
            token = await self.with_store(_cache_token)
            place = digest(token, self._cache_name, origin, tool.name, call.arguments, sorted(user.roles))
            if (kept := await self.with_store(lambda store: store.cache.get(place, user=user.id))) is not None:
                return ToolOutcome(**kept | {"cached": True, "tries": 0, "seconds": 0.0})
        outcome = await run_tool(tool, checked.given, user, caller.key, tries)
        if tool.cache and outcome.status == "done":
            self._store().cache.put(
                place, outcome.model_dump(), user=user.id, expires_in=tool.cache, run_id=caller.run_id
            )
        elif outcome.status == "failed" and outcome.cause != "declined" and tool.fallback is None:
            await self._review(caller.key, call.name, call.arguments, user.id, caller.run_id, outcome)
        return outcome

    async def act(self, checked: CheckedCall, caller: ToolCaller, *, after_failure: bool = False) -> ToolOutcome | None:
        """Commit the intent, run the tool, and commit the outcome. None if the key is taken, and nothing ran.

        With `after_failure`, a key whose call is known to have changed nothing can be taken again.
        """
        tool = checked.tool
        call = checked.call
        key = caller.key
        intent = {"tool": call.name, "arguments": call.arguments, "user": caller.user.id, "run_id": caller.run_id}
        if await self.with_store(lambda store: store.effects.begin(key, **intent, after_failure=after_failure)):
            return None
        outcome = await run_tool(tool, checked.given, caller.user, key)
        try:
            await self.with_store(lambda store: store.cache.clear(user=_TOKEN_OWNER))
            if outcome.status != "unknown":
                kept = outcome.model_dump() | {"fingerprints": call.fingerprints}
                await self.with_store(lambda store: store.effects.finish(key, kept))
            if outcome.status != "done" and (tool.risk == "submit" or outcome.cause != "declined"):
                # The key's own item is kept for a doubt, which a later try may yet raise.
                item = digest(key, "failed") if outcome.status == "failed" and after_failure else key
                await self._review(item, call.name, call.arguments, caller.user.id, caller.run_id, outcome)
        except StoreError as error:
            # What happened is known here and must be told. The open intent keeps the call from being repeated.
            logger.error("The outcome of %s (%s) could not be saved: %s", call.name, outcome.status, error)
        return outcome

    async def outcome_of(self, key: str) -> ToolOutcome:
        """What came of an intent that another run committed. That run may still be at it, so it gets its time."""
        while (effect := await self.with_store(lambda store: store.effects.get(key))) and effect.finished_at is None:
            in_review = await self.with_store(lambda store: review_status(store, key))
            if in_review or time.time() > self._deadline(effect):
                outcome = ToolOutcome(status="unknown", cause="interrupted", detail="its process ended")
                await self.with_store(lambda store: store.cache.clear(user=_TOKEN_OWNER))
                await self._review(key, effect.tool, effect.arguments, effect.user, effect.run_id, outcome)
                return outcome
            await asyncio.sleep(_POLL)
        if effect is None or not isinstance(effect.outcome, dict) or "tries" not in effect.outcome:
            return ToolOutcome(status="unknown", cause="interrupted", detail="a person has settled it")
        return ToolOutcome(**effect.outcome)

    async def review_abandoned(self) -> None:
        """Put before a person each intent of these tools whose process has not reported in time."""
        for effect in await self.with_store(lambda store: store.effects.unfinished()):
            if self._toolbox.named.get(effect.tool) and time.time() > self._deadline(effect):
                await self.outcome_of(effect.key)

    async def with_store(self, work: Callable[["Store"], T]) -> T:
        return await asyncio.to_thread(lambda: work(self._store()))

    def _deadline(self, effect: "Effect") -> float:
        tool = self._toolbox.named.get(effect.tool)
        if tool is None:
            return effect.started_at
        longest = tool.tries * tool.timeout + tool.backoff * 2**tool.tries if tool.idempotent else tool.timeout
        return effect.started_at + longest + _SECONDS_TO_COMMIT

    async def _review(
        self, key: str, name: str, arguments: Any, user: str | None, run_id: str | None, outcome: ToolOutcome
    ) -> None:
        in_doubt = outcome.status == "unknown"
        what = "may or may not have taken effect" if in_doubt else "failed"
        payload = {"tool": name, "arguments": arguments, "key": key, "outcome": outcome.model_dump()}
        reason = f"{describe(name, arguments)[:200]} {what} ({outcome.cause}: {outcome.detail[:200]})"
        kind = "effect" if in_doubt else "tool"
        await self.with_store(
            lambda store: store.review.add(kind, payload, reason=reason, user=user, run_id=run_id, id=key)
        )


def review_status(store: "Store", key: str) -> str | None:
    try:
        return store.review.get(key).status
    except NotFoundError:
        return None


def _cache_token(store: "Store") -> str:
    with _making_token:
        if (token := store.cache.get("token", user=_TOKEN_OWNER)) is None:
            token = uuid.uuid4().hex
            store.cache.put("token", token, user=_TOKEN_OWNER, expires_in=365 * 24 * 3600)
        return str(token)
