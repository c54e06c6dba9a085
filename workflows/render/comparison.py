"""Two runs side by side: their steps in pairs, and what differs in each pair."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Any

from workflows.core import pointer
from workflows.core.trace import EventRecord, ModelCall, StepRecord, Trace, step_labels
from workflows.render.words import phrase

MAX_CHANGES = 60
"""How many changes of one prompt, event or result are shown."""

_MAX_WORDS = 2_000  # Above it a changed line is marked whole, since matching words takes quadratic time.
_WORD = re.compile(r"[A-Za-z0-9]+|.", re.DOTALL)
_NEW_IN_EVERY_RUN = ("run_id", "seconds", "elapsed_seconds", "failed_at", "expires_at", "cached_tokens")

Piece = tuple[str, bool]
"""A stretch of text, and whether the other side lacks it."""


@dataclass(frozen=True)
class ChangedValue:
    """A side is None if it has nothing at this place."""

    place: str
    left: list[Piece] | None
    right: list[Piece] | None


@dataclass(frozen=True)
class ChangedPart:
    title: str
    changes: list[ChangedValue]


@dataclass(frozen=True)
class StepPair:
    label: str
    left: StepRecord | None
    right: StepRecord | None
    parts: list[ChangedPart]

    @property
    def is_same(self) -> bool:
        return self.left is not None and self.right is not None and not self.parts


@dataclass(frozen=True)
class RunComparison:
    pairs: list[StepPair]
    outcome: list[ChangedValue]

    @property
    def first_difference(self) -> StepPair | None:
        return next((pair for pair in self.pairs if not pair.is_same), None)

    @property
    def parting(self) -> StepPair | None:
        """The first step that only one of the runs took."""
        return next((pair for pair in self.pairs if pair.left is None or pair.right is None), None)


def compare_runs(left: Trace, right: Trace) -> RunComparison:
    pairs = []
    left_labels = step_labels(left)
    right_labels = step_labels(right)
    for one, other in _paired_steps(left.steps, right.steps):
        if one is None:
            assert other is not None
            pairs.append(StepPair(right_labels[other], None, right.steps[other], []))
        elif other is None:
            pairs.append(StepPair(left_labels[one], left.steps[one], None, []))
        else:
            parts = [part for part in _parts(left.steps[one], right.steps[other]) if part.changes]
            label = max(left_labels[one], right_labels[other], key=len)
            pairs.append(StepPair(label, left.steps[one], right.steps[other], parts))
    return RunComparison(pairs, _changed_data(_outcome(left), _outcome(right)))


def _paired_steps(left: Sequence[StepRecord], right: Sequence[StepRecord]) -> Iterator[tuple[int | None, int | None]]:
    """Branches of a fan-out begin in any order, so steps with equal events pair first, and the rest by name."""
    partners: dict[int, int] = {}
    for with_event in (True, False):
        taken = set(partners.values())
        free: dict[str, list[int]] = {}
        for index in reversed(range(len(right))):
            if index not in taken:
                free.setdefault(_key(right[index], with_event), []).append(index)
        for index, step in enumerate(left):
            if index not in partners and (candidates := free.get(_key(step, with_event))):
                partners[index] = candidates.pop()
    taken = set(partners.values())
    alone = [index for index in reversed(range(len(right))) if index not in taken]
    for index in range(len(left)):
        partner = partners.get(index)
        while partner is not None and alone and alone[-1] < partner:
            yield None, alone.pop()
        yield index, partner
    yield from ((None, index) for index in reversed(alone))


def _key(step: StepRecord, with_event: bool) -> str:
    return pointer.to_json([step.name, step.input.data]) if with_event else step.name


def _parts(left: StepRecord, right: StepRecord) -> Iterator[ChangedPart]:
    yield ChangedPart(phrase("Event taken"), _changed_data(_events([left.input]), _events([right.input])))
    for number, (one, other) in enumerate(zip_longest(left.calls, right.calls, fillvalue=ModelCall()), 1):
        yield ChangedPart(phrase("Model of call {n}", n=number), _changed_data(_settings(one), _settings(other)))
        yield ChangedPart(phrase("Prompt {n}", n=number), _changed_lines(_prompt(one), _prompt(other)))
        yield ChangedPart(phrase("Reply {n}", n=number), _changed_lines(_reply(one), _reply(other)))
    yield ChangedPart(phrase("Actions"), _changed_data(_actions(left), _actions(right)))
    yield ChangedPart(phrase("Events sent"), _changed_data(_events(left.outputs), _events(right.outputs)))
    yield ChangedPart(phrase("Ending"), _changed_data(_ending(left), _ending(right)))


def _events(events: Sequence[EventRecord]) -> dict[str, Any]:
    """A StopEvent's result is compared as the run's outcome."""
    return _by_name([(event.name, {} if event.name == "StopEvent" else event.data) for event in events])


def _actions(step: StepRecord) -> dict[str, Any]:
    return _by_name([(one.name, {"arguments": one.arguments, "result": one.result}) for one in step.actions])


def _by_name(items: Sequence[tuple[str, Any]]) -> dict[str, Any]:
    grouped: dict[str, list[Any]] = {}
    for name, data in items:
        grouped.setdefault(name, []).append(data)
    return {name: group[0] if len(group) == 1 else group for name, group in grouped.items()}


def _settings(call: ModelCall) -> dict[str, Any]:
    return {"model": call.model, "tools": call.tools, **call.sampling} if call.messages else {}


def _prompt(call: ModelCall) -> list[str]:
    return [line for message in call.messages for line in (f"[{message.role}]", *message.content.splitlines())]


def _reply(call: ModelCall) -> list[str]:
    return [*call.reply.splitlines(), *map(pointer.to_json, call.tool_calls)]


def _ending(ended: StepRecord | Trace) -> dict[str, Any]:
    if ended.error is None:
        return {"status": ended.status}
    return {"status": ended.status, "error": str(ended.error)}


def _outcome(run: Trace) -> dict[str, Any]:
    if run.result is None:
        return _ending(run)
    return _ending(run) | {"result": run.result}


def _changed_data(left: dict[str, Any], right: dict[str, Any]) -> list[ChangedValue]:
    before = _leaves(left)
    after = _leaves(right)
    places = [place for place in before | after if before.get(place) != after.get(place)]
    return [_change(_named(place), before.get(place), after.get(place)) for place in places]


def _named(place: str) -> str:
    return " › ".join(pointer.split(place))


def _leaves(data: dict[str, Any]) -> dict[str, str]:
    leaves = {}
    for place, leaf in pointer.leaves(data):
        is_noise = place.rpartition("/")[2] in _NEW_IN_EVERY_RUN and "/value/" not in place
        if place and not is_noise:
            leaves[place] = pointer.to_json(leaf)
    return leaves


def _changed_lines(left: list[str], right: list[str]) -> list[ChangedValue]:
    changes = []
    for kind, start, end, other_start, other_end in SequenceMatcher(None, left, right).get_opcodes():
        if kind != "equal":
            before = "\n".join(left[start:end]) if end > start else None
            after = "\n".join(right[other_start:other_end]) if other_end > other_start else None
            changes.append(_change(phrase("line {n}", n=start + 1), before, after))
    return changes


def _change(place: str, left: str | None, right: str | None) -> ChangedValue:
    if left is None or right is None:
        return ChangedValue(place, None if left is None else [(left, True)], None if right is None else [(right, True)])
    before = _WORD.findall(left)
    after = _WORD.findall(right)
    if max(len(before), len(after)) > _MAX_WORDS:
        return ChangedValue(place, [(left, True)], [(right, True)])
    left_pieces = []
    right_pieces = []
    for kind, start, end, other_start, other_end in SequenceMatcher(None, before, after).get_opcodes():
        left_pieces.append(("".join(before[start:end]), kind != "equal"))
        right_pieces.append(("".join(after[other_start:other_end]), kind != "equal"))
    return ChangedValue(place, left_pieces, right_pieces)
