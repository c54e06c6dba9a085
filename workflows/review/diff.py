"""Where a replay differs from its record."""

import difflib
from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any, Literal

from workflows.agent.turn import Action, Turn
from workflows.ask.answer import Answer, Quote
from workflows.ask.index.clause import Citation
from workflows.core import pointer
from workflows.core.records import ExtractionRecord
from workflows.core.span import Span
from workflows.core.trace import ModelCall, StepRecord
from workflows.review.recorded_backend import NotRecordedError, RecordedBackend
from workflows.runs.run_record import RunRecord
from workflows.runs.text import brief, field_error

_SHOWN = 8
_TIMINGS = {"seconds", "elapsed_seconds"}
_FROM_THE_FILE = {"page", "rectangles"}  # Of a Span. A replay has only the file's text.
# A key that one of Tenon's own records has gained since the run is no difference. A key in a user's value is one.
_OWN_RECORDS = [
    {field.name for field in fields(Span)},
    *(set(kind.model_fields) for kind in (ExtractionRecord, Action, Turn, Answer, Quote, Citation)),
]


@dataclass(frozen=True)
class Difference:
    kind: Literal["prompt", "step", "record", "result"]
    where: str
    details: tuple[str, ...] = ()

    def __str__(self) -> str:
        return "\n".join([self.where, *(f"    {line}" for line in self.details)])


def has_ended(run: RunRecord) -> bool:
    """Whether it came to its own end. An agent's run that returned a paused or stopped turn did."""
    return run.status in ("done", "failed") or run.result is not None


def differences(recorded: RunRecord, replayed: RunRecord, backend: RecordedBackend) -> list[Difference]:
    """Of a run that never came to its own end, only the part that was recorded is compared."""
    is_whole = has_ended(recorded)
    found = [*_prompts(backend), *_steps(recorded, replayed, is_whole)]
    if is_whole:
        found += [Difference("record", f"The replay {what}.") for what in backend.missing]
        if backend.calls:
            found.append(
                Difference("record", f"Recorded replies that the replay never asks for: {len(backend.calls)}.")
            )
        found += [
            Difference("record", f"The replay skips {brief(one.name)} {brief(one.arguments)}.")
            for one in backend.actions
        ]
        if details := _changes(_ending(recorded), _ending(replayed), {replayed.id: recorded.id}):
            found.append(Difference("result", "The outcome differs:", details))
    return found


def _prompts(backend: RecordedBackend) -> Iterator[Difference]:
    seen = set()
    for number, (asked, recorded) in enumerate(backend.answered, 1):
        lines = difflib.unified_diff(_prompt_lines(recorded), _prompt_lines(asked), n=0, lineterm="")
        changed = [line for line in list(lines)[2:] if not line.startswith("@@")]
        if new := [line for line in changed if line not in seen]:  # A changed instruction is in every prompt.
            shown = [f"{'was' if line[0] == '-' else 'now'}: {brief(line[1:])}" for line in new]
            yield Difference("prompt", f"The prompt of model call {number} differs:", _some(shown))
            seen.update(new)


def _prompt_lines(call: ModelCall) -> list[str]:
    lines = [line for one in call.messages for line in (f"[{one.role}]", *one.content.splitlines())]
    return lines + [f"tool: {name}" for name in call.tools]


def _steps(recorded: RunRecord, replayed: RunRecord, is_whole: bool) -> Iterator[Difference]:
    """Parallel steps begin in any order, so they are paired by name and, if possible, by input."""
    left = {number: step for number, step in enumerate(recorded.steps, 1) if _counts(step, recorded)}
    seen = set()  # In a loop, the same difference comes round again.
    for number, step in enumerate(replayed.steps, 1):
        if not _counts(step, replayed):
            continue
        named = [key for key, one in left.items() if one.name == step.name]
        key = next((key for key in named if left[key].input.data == step.input.data), named[0] if named else None)
        if key is None:
            if is_whole:
                why = () if _is_past_record(step) else _given(step)
                yield Difference("step", f"Step {number}, {step.name}, did not run in the record.", why)
            continue
        before = left.pop(key)
        if _events(before) != _events(step):
            if is_whole or not _is_past_record(step):
                where = f"Step {number}, {step.name}, gives {_events(step)}; in the record it gave {_events(before)}."
                yield Difference("step", where, _given(step))
        elif (details := _changes(_data(before), _data(step), {replayed.id: recorded.id})) and details not in seen:
            seen.add(details)
            yield Difference("step", f"Step {number}, {step.name}, gives other data:", details)
    if left:
        names = _some([f"{number}. {step.name}" for number, step in left.items()])
        yield Difference("step", "Recorded steps that the replay does not reach:", names)


def _is_past_record(step: StepRecord) -> bool:
    return step.error is not None and step.error.type == NotRecordedError.__name__


def _counts(step: StepRecord, run: RunRecord) -> bool:
    """Waiting, being stopped and merely taking in a person's answer depend on timing, not on the code."""
    only_listens = not step.outputs and any(event.name == step.input.name for event in run.received)
    return step.status in ("done", "failed") and not only_listens


def _events(step: StepRecord) -> str:
    return step.error.type if step.error else ", ".join(event.name for event in step.outputs) or "nothing"


def _data(step: StepRecord) -> dict[str, Any]:
    """A StopEvent's result is compared as the run's outcome."""
    return {
        f"{event.name}{f' {n + 1}' if n else ''}": event.data
        for n, event in enumerate(step.outputs)
        if event.name != "StopEvent"
    }


def _given(step: StepRecord) -> tuple[str, ...]:
    listed = [event.data.get("errors") for event in step.outputs]
    errors = [field_error(error) for some in listed if isinstance(some, list) for error in some]
    return _some([brief(step.error.message)] if step.error else errors)


def _ending(run: RunRecord) -> dict[str, Any]:
    return {
        "status": run.status if run.result is None else "done",
        "result": run.result,
        "error": run.error and str(run.error),
    }


def _changes(old: Any, new: Any, renamed: dict[str, str]) -> tuple[str, ...]:
    return _some(list(_walk(old, new, "", renamed)))


def _walk(old: Any, new: Any, place: str, renamed: dict[str, str]) -> Iterator[str]:
    if type(old) is type(new) and isinstance(old, dict | list):
        before, after = dict(pointer.children(old)), dict(pointer.children(new))
        gained = after.keys() - before.keys() if after.keys() in _OWN_RECORDS else ()
        ignored = {*_TIMINGS, *gained, *(_FROM_THE_FILE if after.keys() == _OWN_RECORDS[0] else ())}
        for key in (key for key in before | after if key not in ignored):
            at = pointer.child(place, key)
            if key in before and key in after:
                yield from _walk(before[key], after[key], at, renamed)
            else:
                yield f"{brief(at)}: {brief((before | after)[key], 80)} is {'gone' if key in before else 'new'}"
    elif old != (renamed.get(new, new) if isinstance(new, str) else new):
        texts = [pointer.to_json(old), pointer.to_json(new)]
        parting = next((at for at, (one, other) in enumerate(zip(*texts, strict=False)) if one != other), 0)
        start = max(parting - 60, 0)
        yield f"{brief(place)}: " + " → ".join(brief("…" * bool(start) + text[start:], 120) for text in texts)


def _some(lines: list[str]) -> tuple[str, ...]:
    return (*lines[:_SHOWN], *([f"and {len(lines) - _SHOWN} more"] if len(lines) > _SHOWN else []))
