"""Retries: what failed, which parts answer again, what they keep, what is banned, and when they sample."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pydantic_core import from_json

from workflows.core import pointer
from workflows.core.errors import FieldError
from workflows.core.records import Attempt
from workflows.extract.events import GenerationRequestedEvent, ValidationFailedEvent
from workflows.extract.job import ExtractionJob
from workflows.extract.result import ExtractionError, running_id
from workflows.extract.state import ExtractionState, Part, Progress
from workflows.llm.backend import ModelInfo, Reply, Request, Sampling
from workflows.shape.outline import types_of, values_of

RETRY_TEMPERATURE = 0.7


def record_failure(state: ExtractionState, ev: ValidationFailedEvent) -> None:
    """Add the attempt to those that an ExtractionError, or the result's `faults`, will show."""
    data = None
    if part := state.progress.whole:
        data = part.data
    else:
        with suppress(ValueError):
            data = from_json(ev.invalid_text)
    errors = GenerationRequestedEvent.after(ev).errors
    state.progress.failures.append(Attempt(number=state.attempts, text=ev.invalid_text, errors=errors, data=data))


def out_of_attempts(job: ExtractionJob, state: ExtractionState, text: str) -> ExtractionError:
    progress = state.progress
    error = ExtractionError.after(
        progress.failures,
        text=text,
        usage=progress.usage,
        model=progress.model,
        run_id=running_id(),
        escalated_from=progress.escalated_from,
    )
    error._schema = job.shape.json_schema
    return error


def hand_out_errors(job: ExtractionJob, progress: Progress, ev: GenerationRequestedEvent) -> None:
    """Give the event's errors to the parts that have to answer again, and ban the values that they name."""
    if part := progress.whole:
        part.reply = ev.last_reply  # A step of the user's may have changed the reply.
        part.errors = list(ev.errors)
    elif not any(part.errors for part in progress.parts):
        for error in ev.errors:
            _assign(job, progress, error)
    for part in progress.parts:
        if part.errors and part.data is not None:
            part.failed.append(part.data)
            for place, value in _named_leaves(part).items():
                part.rejected.setdefault(place, []).append(value)


def _assign(job: ExtractionJob, progress: Progress, error: FieldError) -> None:
    """Give an error of the merged value to the parts from which the value came."""
    sources = {
        origin.part: origin.pointer.removesuffix(place[len(error.pointer) :])
        for place, origin in progress.origins.items()
        if error.pointer and pointer.within(place, error.pointer)
    }
    found = {
        at: place for at, place in sources.items() if pointer.get(progress.parts[at].data, place) not in (None, [])
    }
    for index, place in found.items():
        progress.parts[index].errors.append(FieldError(place, error.message))
    # No part gave the value. Each may look again, and must choose a label, but none is made to invent a fact.
    branches = job.shape.outline.at(error.pointer)
    is_label = bool(branches) and all(values_of(one) or types_of(one) == ["boolean"] for one in branches)
    for part in [] if found else progress.parts:
        part.errors.append(error if is_label else FieldError("", str(error)))


def kept(part: Part) -> dict[str, Any]:
    """Every field that no error touches. An error about the whole value keeps nothing."""
    if not part.errors or part.data is None:
        return {}
    bad = {error.pointer for error in part.errors}
    above = {pointer.join(parts[:depth]) for parts in map(pointer.split, bad) for depth in range(len(parts))}
    return dict(_untouched(part.data, "", bad, above))


def _untouched(data: Any, place: str, bad: set[str], above: set[str]) -> Iterator[tuple[str, Any]]:
    if place in bad:
        return
    if place not in above:
        yield place, data
        return
    for part, item in pointer.children(data):
        yield from _untouched(item, pointer.child(place, part), bad, above)


def _named_leaves(part: Part) -> dict[str, Any]:
    """The leaves that the errors name. An object or a list with members is only decoded again."""
    leaves = dict(pointer.leaves(part.data)) if part.data is not None else {}
    return {error.pointer: leaves[error.pointer] for error in part.errors if error.pointer in leaves}


def sampling_for(part: Part, model: ModelInfo) -> Sampling:
    """The model's own settings, unless nothing would keep this attempt from repeating the last."""
    if part.reply is None:
        return model.sampling
    stuck = part.cut or part.reply in part.earlier or (model.constrained and not _named_leaves(part))
    if not stuck or model.sampling.temperature:
        return model.sampling
    return model.sampling.model_copy(update={"temperature": RETRY_TEMPERATURE, "seed": len(part.earlier) + 1})


def forcing_a_change(part: Part, request: Request, reply: Reply) -> Request | None:
    """If `reply` repeats one that failed, the request again with one leaf's failed values banned.

    An error that names no leaf bans nothing, and a model that is sure writes the same reply even when it samples.
    The least confident leaf is banned first, and the next on each further attempt.
    """
    if reply.text not in (part.reply, *part.earlier) or part.data is None:
        return None
    leaves = [place for place, _ in pointer.leaves(part.data) if not pointer.within_any(place, request.keep)]
    if not leaves:
        return None
    leaves.sort(key=lambda place: (one.confidence or 0.0) if (one := part.evidence.get(place)) else 0.0)
    place = leaves[(len(part.failed) - 1) % len(leaves)]
    failed = [value for data in part.failed for at, value in pointer.leaves(data) if at == place]
    return replace(request, reject=request.reject | {place: [*request.reject.get(place, []), *failed]})
