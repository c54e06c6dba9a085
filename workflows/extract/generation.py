"""One attempt's generation: the model reads each part of the text that has no good reply yet."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any

from workflows import Context, Workflow
from workflows.core import pointer
from workflows.core.errors import FieldError, ModelError, ReplyError, TooLongError
from workflows.core.prompts import language_of
from workflows.core.sync import map_concurrently
from workflows.extract import retry
from workflows.extract.chunks.merging import Merger
from workflows.extract.chunks.planning import first_parts, further_parts
from workflows.extract.events import GenerationRequestedEvent, PartialValueEvent
from workflows.extract.evidence.confidence import score_reply
from workflows.extract.evidence.doubts import learnt_thresholds
from workflows.extract.job import ExtractionJob, PromptBuilder
from workflows.extract.state import ExtractionState, Part, paged_document
from workflows.extract.sums.second_try import second_request
from workflows.extract.validation import parse_part
from workflows.llm.backend import Backend, Reply, Request, complete, why_cut
from workflows.llm.registry import backend_for
from workflows.parse.preview import PartialParser
from workflows.shape.deadline import run_cancellable
from workflows.shape.quoted import ValueSource

_PARTS_AT_ONCE = 16

Preview = Callable[[Any, int], None]
"""Called with a partial value and its part's number."""

unwatched: ContextVar[Workflow | None] = ContextVar("unwatched", default=None)
"""A workflow whose stream nobody will read. Its runs make no previews, which cost time at every token."""


def previews_for(workflow: Workflow, ctx: Context[ExtractionState], attempt: int) -> Preview | None:
    if unwatched.get() is workflow:
        return None
    return lambda value, part: ctx.write_event_to_stream(PartialValueEvent(value=value, attempt=attempt, part=part))


async def generate_reply(
    job: ExtractionJob, state: ExtractionState, ev: GenerationRequestedEvent, preview: Preview | None
) -> str:
    """The reply as the model wrote it. For several parts, their values merged, or else the first invalid reply."""
    text = ev.source_text
    progress = state.progress
    if ev.errors:
        retry.hand_out_errors(job, progress, ev)
    else:
        progress.parts = []
    backend = backend_for(job.llm)
    source = job.source(text)
    model = await backend.info()
    language = language_of(text[:20_000])
    progress.model = model.name
    progress.is_learnt = model.learnt_folder is not None
    progress.learnt_thresholds = learnt_thresholds(model, job.min_confidence)
    limit = (await job.prompt(language, model)).text_tokens
    progress.parts = progress.parts or first_parts(source, limit, model, job.ranker, job.passages)
    due = [index for index, part in enumerate(progress.parts) if part.reply is None or part.errors]
    while due:
        prompt = await job.prompt(language, model, in_parts=not progress.whole)
        await map_concurrently(_Generator(job, backend, prompt, source, state, preview).generate, due, _PARTS_AT_ONCE)
        progress.parts = further_parts(source, limit, model, job.ranker, progress.parts)
        due = [index for index, part in enumerate(progress.parts) if part.reply is None]
    if answered := progress.whole or next((part for part in progress.parts if part.errors), None):
        return answered.reply or ""
    merger = Merger(job.shape.outline, text, progress.parts)
    merged = merger.merge()
    progress.origins = merger.origins
    progress.conflicts = merger.conflicts
    progress.merge_doubts = merger.doubts
    return pointer.to_json(merged)


@dataclass
class _Generator:
    job: ExtractionJob
    backend: Backend
    prompt: PromptBuilder
    source: ValueSource
    state: ExtractionState
    preview: Preview | None

    async def generate(self, index: int) -> None:
        part = self.state.progress.parts[index]
        request = self._request(part)
        if unbalanced := self.state.progress.unbalanced:
            request = second_request(request, part, unbalanced, self.prompt.model)
            reply = await self._complete_if_possible(request, index)
        else:
            reply = await self._complete(request, index)
            if self.prompt.model.constrained and (changed := retry.forcing_a_change(part, request, reply)):
                request = changed
                reply = await self._complete(changed, index)
        await self._take(part, request, reply)
        # A whole text's reply is parsed by the next step. A part's must be valid before it is merged.
        if not (self.state.progress.whole or part.cut):
            shape, source = self.job.part_shape, self.source.excerpt(request.source or "")
            try:
                await run_cancellable(lambda: parse_part(part, reply.text, shape, source), len(reply.text))
            except ReplyError as error:
                part.errors = error.errors

    def _request(self, part: Part) -> Request:
        shown = part.shown(self.source.text)
        guesses = self.prompt.tagger.guess(shown)
        unwanted = [name for name in self.job.ranker.fields if name not in part.fields] if part.fields else []
        return Request(
            self.prompt.messages(shown, guesses, part),
            shape=self.prompt.shape,
            source=shown,
            document=paged_document(self.state, shown),
            context=self.job.context,
            keep=retry.kept(part) | {pointer.child("", name): None for name in unwanted},
            reject={place: values.copy() for place, values in part.rejected.items()},
            sampling=retry.sampling_for(part, self.prompt.model),
            hints=guesses,
            hint_weights=self.prompt.hint_weights(shown, guesses),
            baseline=self.prompt.baseline(),
        )

    async def _complete(self, request: Request, index: int) -> Reply:
        parser = PartialParser()

        def on_delta(piece: str) -> None:
            if self.preview and (value := parser.feed(piece)):
                self.preview(value, index)

        reply = await complete(self.backend, request, on_delta)
        self.state.progress.usage += reply.usage
        return reply

    async def _complete_if_possible(self, request: Request, index: int) -> Reply:
        """A failure of the model must not cost the valid result that is in hand. An empty reply lets that one stand."""
        try:
            return await self._complete(request, index)
        except (ModelError, TooLongError):
            return Reply(text="")

    async def _take(self, part: Part, request: Request, reply: Reply) -> None:
        model, is_first = self.prompt.model, part.reply is None
        part.earlier += [] if part.reply is None else [part.reply]
        part.reply, part.cut, part.data = reply.text, reply.finish != "stop", None
        part.errors = [FieldError("", why_cut(reply))] if part.cut else []
        part.overflowed = reply.finish == "length"
        score = partial(score_reply, reply, request, self.prompt, part.evidence)
        part.scores = {} if part.cut else await run_cancellable(score, len(reply.text) if reply.logprobs else 0)
        # What a correction asks for is not taken away, and what was adjusted in a kept field stays adjusted.
        part.rules = list(model.adjustments) if is_first and model.constrained else []
        standing = [one for one in part.adjustments if pointer.within_any(one.pointer, request.keep)]
        part.decoded = standing + [
            one.model_copy(update={"old_confidence": self.prompt.calibrated(one.old_confidence or 0.0)})
            for one in reply.adjustments
        ]
