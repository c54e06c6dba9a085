"""One attempt: the model reads each part of the text that has no good reply yet."""

import asyncio
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from pydantic_core import from_json

from workflows.core import pointer
from workflows.core.errors import FieldError, InputError, ReplyError
from workflows.core.prompts import language_of
from workflows.extract import retry
from workflows.extract.chunks.merging import Merger
from workflows.extract.chunks.splitting import split
from workflows.extract.evidence.adjustments import without_echoes
from workflows.extract.evidence.confidence import confidences, with_support
from workflows.extract.options import Job, Talk
from workflows.extract.state import Evidence, Part, Progress
from workflows.llm.backend import Backend, Reply, Request, complete
from workflows.llm.registry import backend_for
from workflows.parse import parse_reply
from workflows.shape.outline import types_of, values_of

MAX_CHARACTERS = 5_000_000
_PARTS_AT_ONCE = 16

Preview = Callable[[Any, int], None]
"""Called with a partial value and its part's number."""


def checked_text(text: Any) -> str:
    if not isinstance(text, str | None):
        raise InputError(f"The input must be a string, not a {type(text).__name__}.")
    if text is None or not re.search(r"[^\s\u200b\ufeff]", text):
        raise InputError("The input is empty: there is no text to extract from.")
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"The text has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}. Split it.")
    return text


async def read(job: Job, text: str, progress: Progress, preview: Preview) -> str:
    """The reply; for several parts, their values merged, or else the first reply that is not valid."""
    backend = backend_for(job.llm)
    model, language = await backend.info(), language_of(text[:20_000])
    progress.model = model.name
    if not progress.parts:
        progress.parts = split(text, (await job.conversation(language, model)).text_tokens, model.count)
    conversation = await job.conversation(language, model, in_parts=len(progress.parts) > 1)
    due = iter([index for index, part in enumerate(progress.parts) if part.reply is None or part.errors])

    async def work() -> None:
        for index in due:
            await _read_part(job, backend, conversation, text, progress, index, preview)

    workers = [asyncio.ensure_future(work()) for _ in progress.parts[:_PARTS_AT_ONCE]]
    try:
        await asyncio.gather(*workers)
    finally:
        for worker in workers:
            worker.cancel()
    if len(progress.parts) == 1:
        return progress.parts[0].reply or ""
    if failed := [part for part in progress.parts if part.errors]:
        return failed[0].reply or ""
    merger = Merger(job.shape.outline, text, progress.parts)
    merged = merger.merge()
    progress.origins, progress.conflicts = merger.origins, merger.conflicts
    return pointer.to_json(merged)


async def _read_part(
    job: Job, backend: Backend, conversation: Talk, text: str, progress: Progress, index: int, preview: Preview
) -> None:
    part, whole = progress.parts[index], len(progress.parts) == 1
    source = text[part.start : part.end]
    for place, value in retry.newly_rejected(part).items():
        part.rejected.setdefault(place, []).append(value)
    guesses = conversation.tagger.guess(source)
    request = Request(
        conversation.messages(source, guesses, part),
        shape=job.shape if whole else job.part_shape,
        source=source,
        keep=retry.kept(part),
        reject={place: values.copy() for place, values in part.rejected.items()},
        sampling=retry.sampling_for(part, conversation.model),
        hints=guesses,
        hint_weights=conversation.hint_weights(source, guesses),
        baseline=conversation.baseline(),
    )
    reply = await complete(backend, request, _previewer(lambda value: preview(value, index)))
    progress.usage += reply.usage
    _note(part, request, reply, conversation, report=not whole)


def _note(part: Part, request: Request, reply: Reply, conversation: Talk, report: bool) -> None:
    """Take in a reply. A whole text's is judged by the next step; a part's must be valid before it is merged."""
    part.earlier += [] if part.reply is None else [part.reply]
    part.reply, part.cut, part.errors, part.data = reply.text, reply.finish != "stop", [], None
    if part.cut:
        part.errors = [FieldError("", reply.why_cut)]
        return
    # Only the JSON Schema, where the step will validate again: users' validators run once an attempt.
    shape = request.shape and (request.shape if report else request.shape.plain)
    try:
        part.data = parse_reply(reply.text, shape, source=request.source).data
    except ReplyError as error:
        part.data, part.errors = error.data, error.errors if report else []
    if part.data is None:
        return
    source, constrained = request.source or "", conversation.model.constrained
    before, scores = part.evidence, confidences(reply, part.data)
    kept = {place for root, value in request.keep.items() for place, _ in pointer.leaves(value, root)}
    if shape is not None and constrained and not part.earlier:  # What a correction asks for is not taken away.
        written = part.data
        part.data, scores = without_echoes(shape, written, scores, source, conversation.has_examples)
        part.reply = reply.text if part.data is written else pointer.to_json(part.data)
    scores = with_support(scores, conversation.tagger.support(source, dict(pointer.leaves(part.data))))
    scores = {place: None if score is None else conversation.calibrated(score) for place, score in scores.items()}
    part.evidence = {}
    for place, value in pointer.leaves(part.data):
        # With the last reply in its prompt, a model is sure of whatever it copies from there.
        if place in before and before[place].value == value and place in kept:
            part.evidence[place] = before[place]
        else:
            strained = constrained and any(pointer.within(place, banned) for banned in request.reject)
            part.evidence[place] = Evidence(value=value, confidence=scores[place], strained=strained)


def _previewer(show: Callable[[Any], None]) -> Callable[[str], None]:
    written, shown = "", None

    def on_delta(delta: str) -> None:
        nonlocal written, shown
        written += delta
        if opening := re.search(r"[\[{]", written):
            with suppress(ValueError):
                value = from_json(written[opening.start() :], allow_partial="trailing-strings", allow_inf_nan=False)
                if value != shown and value:
                    show(shown := value)

    return on_delta


def blame(job: Job, progress: Progress, reply: str, errors: list[FieldError]) -> None:
    """Hand the errors of the whole value to the parts that have to answer again."""
    if len(progress.parts) == 1:
        part = progress.parts[0]
        if reply != part.reply:  # A step of the user's changed it.
            part.reply, part.data = reply, None
        part.errors = errors
        return
    if any(part.errors for part in progress.parts):
        return
    for error in errors:
        sources = {
            origin.part: origin.pointer.removesuffix(place[len(error.pointer) :])
            for place, origin in progress.origins.items()
            if error.pointer and pointer.within(place, error.pointer)
        }
        found = {index: place for index, place in sources.items() if _holds(progress.parts[index], place)}
        for index, place in found.items():
            progress.parts[index].errors.append(FieldError(place, error.message))
        # No part gave the value. Each may look again, and must choose a label, but none is made to invent a fact.
        branches = job.shape.outline.at(error.pointer)
        is_label = bool(branches) and all(values_of(one) or types_of(one) == ["boolean"] for one in branches)
        for part in [] if found else progress.parts:
            part.errors.append(error if is_label else FieldError("", str(error)))


def data_in(progress: Progress, reply: str) -> Any:
    """The JSON that an attempt came to, if it came to any."""
    if len(progress.parts) == 1:
        return progress.parts[0].data
    with suppress(ValueError):
        return from_json(reply)
    return None


def _holds(part: Part, place: str) -> bool:
    return pointer.get(part.data, place) not in (None, [])
