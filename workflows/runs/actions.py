"""Side effects and lookups, which are recorded so that a replay does not repeat them."""

import time
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import Any, Literal, TypeVar, cast

from workflows.core.trace import ActionRecord
from workflows.runs.journal.reuse import InterruptedActionError, was_interrupted
from workflows.runs.plain import error_record, plain, recorded_exception
from workflows.runs.scope import active_steps, notify_listeners, reuse, setting

T = TypeVar("T")

_TICK = 1e-6  # An action of no seconds is one that never ended, and some clocks are coarse.

recorded_actions: ContextVar[Callable[[str, Any], Awaitable[Any]] | None] = ContextVar("recorded_actions", default=None)
"""In a replay: gives the recorded result of an action, or raises its recorded error."""


async def perform(
    name: str, arguments: Any, work: Callable[[], Awaitable[T]], *, repeatable: bool | Literal["in_reruns"] = False
) -> T:
    """Run `work` and record its result. A replay does not run `work`, and returns the recorded result instead.

    Use it for whatever a replay must not do, or could not repeat exactly: a tool call, a lookup, a person's answer
    to a callback, a read of the store or the clock. `name` and `arguments` tell one action from another, so keep
    random ids out of them. Return plain data, since that is what a replay gets. Model calls and actions
    inside `work` are part of this one, and are not recorded apart.

    A rerun, and a step that runs again after a wait, also get the recorded result. Pass `repeatable=True` for
    a read that they should make again, because it changes nothing and its answer may have changed. With
    `"in_reruns"`, only a rerun makes it again.
    """
    answer = recorded_actions.get()
    where = active_steps.get()
    if answer is None and not where:
        return await work()
    arguments = plain(arguments)
    earlier = None
    if not repeatable:
        earlier, where = reuse(lambda reusable: reusable.take_action(name, arguments))
    elif repeatable == "in_reruns":
        earlier, where = reuse(lambda reusable: reusable.take_action(name, arguments) if reusable.is_in_run else None)
    started = time.time()
    records = [(active.run.has_text, ActionRecord(name=name, started_at=started)) for active in where]
    for active, (text, record) in zip(where, records, strict=True):
        record.arguments = arguments if text else None
        active.step.actions.append(record)
    try:
        with setting(active_steps, ()):
            if earlier is not None:
                result = cast(T, _outcome_of(earlier))
            elif answer is not None:
                result = cast(T, await answer(name, arguments))
            else:
                result = await work()
    except BaseException as error:
        for text, record in records:
            record.error = error_record(error, text)
        raise
    else:
        for text, record in records:
            record.result = plain(result) if text else None
        return result
    finally:
        for _, record in records:
            record.seconds = max(time.time() - started, _TICK)
        if records:
            notify_listeners(min(records, key=lambda one: one[0])[1])  # Without text, if any enclosing run is.


def _outcome_of(action: ActionRecord) -> Any:
    if was_interrupted(action):
        raise InterruptedActionError(
            f"The action {action.name} was cut off in the earlier run, and may have taken effect. It is not repeated. "
            "Check whether it did, and start a new run if it did not."
        )
    if action.error is not None:
        raise recorded_exception(action.error)
    return plain(action.result)


def replaying() -> bool:
    """Whether this is a replay, in which there is no point in waiting before another try."""
    return recorded_actions.get() is not None
