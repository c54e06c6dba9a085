"""Which recorded steps, and which store, the running code belongs to."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, TypeVar

from workflows.core.trace import ActionRecord, ModelCall, StepRecord
from workflows.runs.journal.reuse import Reusable
from workflows.runs.run_record import RunRecord

if TYPE_CHECKING:
    from workflows.runs.store import Store

T = TypeVar("T")


@dataclass(frozen=True)
class ActiveStep:
    run: RunRecord
    step: StepRecord
    reusable: tuple[Reusable, ...] = ()


active_steps: ContextVar[tuple[ActiveStep, ...]] = ContextVar("recorded_steps", default=())
"""Outermost first: a step may run another workflow, and what that does is part of both."""

chosen_store: ContextVar["Store | None"] = ContextVar("store", default=None)

owner: ContextVar[str | None] = ContextVar("owner", default=None)
"""The user whose runs those are that start here, where one workflow serves many and its start event names none."""

current_job: ContextVar[str | None] = ContextVar("current_job", default=None)
"""The server's job that the runs which start here belong to. They are deleted with it."""

dry_run: ContextVar[bool] = ContextVar("dry_run", default=False)
"""Set in an evaluation. No guarded tool with a side effect runs, and the store's record of side effects is not used."""

NO_TEXT_TAG = "tenon.no_text"
"""The instrumentation tag on every span of a run that is recorded without its text."""

listeners: list[Callable[[ModelCall | ActionRecord], None]] = []
"""Each is told of every recorded model call and action as it ends."""


def notify_listeners(done: ModelCall | ActionRecord) -> None:
    for listener in listeners:
        listener(done)


def reuse(take: Callable[[Reusable], T | None]) -> tuple[T | None, tuple[ActiveStep, ...]]:
    """What `take` finds among the earlier work of the active steps, and the steps whose records still lack it."""
    where = active_steps.get()
    for depth, active in reversed(list(enumerate(where))):
        for reusable in active.reusable:
            if (found := take(reusable)) is not None:
                return found, where[depth + 1 :] if reusable.is_in_run else where
    return None, where


@contextmanager
def setting(variable: ContextVar[T], value: T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def current_store() -> "Store":
    """The store of the run that this step is recorded in, for its approvals, effects, cache and review items.

    Where nothing was asked to be written, or no text, it is one store in memory for the whole process.
    In a replay it is an empty one.
    """
    return chosen_store.get() or _process_store()


def current_run_id() -> str | None:
    """The id of the recorded run that this step belongs to."""
    return found[-1].run.id if (found := active_steps.get()) else None


@cache
def _process_store() -> "Store":
    from workflows.runs.store import memory_store

    return memory_store()
