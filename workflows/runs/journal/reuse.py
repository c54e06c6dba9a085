"""Model calls and actions that have been made once, and answer in place of making them again."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from workflows.core.errors import TenonError
from workflows.core.pointer import to_json
from workflows.core.trace import ActionRecord, ModelCall, StepRecord, Trace

_REQUEST = ("messages", "tools", "keep", "reject", "sampling")


class InterruptedActionError(TenonError):
    """An action was cut off in an earlier run, so nobody knows whether it took effect."""


@dataclass
class Reusable:
    calls: list[ModelCall]
    actions: list[ActionRecord]
    is_in_run: bool
    """Whether the run's record holds them already. If so, they are not recorded a second time."""

    def take_call(self, asked: ModelCall) -> ModelCall | None:
        for index, call in enumerate(self.calls):
            if all(getattr(call, name) == getattr(asked, name) for name in _REQUEST):
                return self.calls.pop(index)
        return None

    def take_action(self, name: str, arguments: Any) -> ActionRecord | None:
        for index, action in enumerate(self.actions):
            if action.name == name and action.arguments == arguments:
                return self.actions.pop(index)
        return None


def before_waiting(steps: Sequence[StepRecord]) -> Reusable:
    """What these executions of a step did before they waited for an event."""
    actions = [action for action in _actions_of(steps) if not _was_left_to_wait(action)]
    return Reusable(_answered(steps), actions, is_in_run=True)


def before_rerun(run: Trace, repeated: Sequence[StepRecord], relatives: Iterable[Trace]) -> Reusable:
    """The replies that the `repeated` steps got, and the side effects that `relatives` have had and `run` has not.

    An action that raised an error is left out, since its code may have been mended.
    """
    known = Counter(map(_identity, _effects_of(run)))
    actions = []
    for relative in relatives:
        seen: Counter[str] = Counter()
        for action in _effects_of(relative):
            identity = _identity(action)
            seen[identity] += 1
            if seen[identity] > known[identity]:
                known[identity] += 1
                actions.append(action)
    return Reusable(_answered(repeated), actions, is_in_run=False)


def was_interrupted(action: ActionRecord) -> bool:
    if action.error is None:
        return not action.seconds
    return action.error.type in ("CancelledError", "KeyboardInterrupt", InterruptedActionError.__name__)


def _was_left_to_wait(action: ActionRecord) -> bool:
    return action.error is not None and action.error.type == "WaitingForEvent"


def _effects_of(run: Trace) -> Iterator[ActionRecord]:
    return (action for action in _actions_of(run.steps) if action.error is None or was_interrupted(action))


def _actions_of(steps: Sequence[StepRecord]) -> Iterator[ActionRecord]:
    return (action for step in steps for action in step.actions)


def _answered(steps: Sequence[StepRecord]) -> list[ModelCall]:
    return [call for step in steps for call in step.calls if call.finish is not None and not call.direct]


def _identity(action: ActionRecord) -> str:
    return to_json([action.name, action.arguments])
