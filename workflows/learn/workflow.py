"""LearningWorkflow: check the examples, choose a method, train, evaluate, save."""

import asyncio
import itertools
import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, Unpack

from workflows import Context, Workflow, step
from workflows.draw.notebook import workflow_html
from workflows.events import StartEvent, StopEvent
from workflows.learn import folder
from workflows.learn.calibration import score
from workflows.learn.dataset import hold_back
from workflows.learn.events import (
    AdapterEvaluatedEvent,
    AdapterTrainedEvent,
    ExamplesCheckedEvent,
    LearningProgressEvent,
    LoraChosenEvent,
    ModelDownloadEvent,
    ModelTrainedEvent,
    TaggerChosenEvent,
    TextsReadEvent,
)
from workflows.learn.job import LearningJob
from workflows.learn.methods.pretrained import OnDownload
from workflows.learn.options import CheckedOptions, LearningOptions, StartProgress
from workflows.learn.report import with_training
from workflows.shape.kinds import shape_of


class LearningWorkflow(Workflow):
    """Examples in, a learnt model's folder out: `await workflow.run(examples=...)` gives a LearningReport.

    The arguments are those of `learn`.
    """

    def __init__(
        self,
        schema: Any,
        *,
        out: str | os.PathLike[str],
        timeout: float | None = None,
        **options: Unpack[LearningOptions],
    ) -> None:
        given: dict[str, Any] = dict(options)
        own = {name: given.pop(name) for name in options if name in LearningOptions.__annotations__}
        super().__init__(timeout=timeout, **given)
        self._job = LearningJob(shape_of(schema), Path(out).expanduser().resolve(), CheckedOptions(**own))

    @step
    async def check_examples(self, ctx: Context, ev: StartEvent) -> ExamplesCheckedEvent | TextsReadEvent:
        """Read the examples and their files, find each value in its text, and report those that break the schema."""
        examples, texts, matching = await asyncio.to_thread(
            self._job.read, ev.get("examples"), _progress(ctx, "reading")
        )
        await ctx.store.set("matching", matching)
        return TextsReadEvent(texts=texts, labelled=examples) if texts else ExamplesCheckedEvent(examples=examples)

    @step
    async def label(self, ctx: Context, ev: TextsReadEvent) -> ExamplesCheckedEvent:
        """Have the teacher extract from the plain texts, and keep its confident results."""
        return ExamplesCheckedEvent(examples=await self._job.label(ev.texts, ev.labelled, _progress(ctx, "labelling")))

    @step
    async def choose_method(self, ctx: Context, ev: ExamplesCheckedEvent) -> TaggerChosenEvent | LoraChosenEvent:
        """A tagger can learn fields that stand in the text or are choices. Anything else needs a language model."""
        if not isinstance(plan := await asyncio.to_thread(self._job.plan, ev.examples), str):
            return TaggerChosenEvent(examples=ev.examples, fields=plan)
        base = await asyncio.to_thread(self._job.base_for, ev.examples, _on_download(ctx))
        return LoraChosenEvent(examples=ev.examples, base=base, reason=plan)

    @step
    async def train_tagger(self, ctx: Context, ev: TaggerChosenEvent) -> ModelTrainedEvent:
        """Cross-validate the CRF with and without an encoder, and train the better one on all the examples."""
        with folder.discarded_on_error(folder.new_draft(self._job.out)) as draft:
            folder.write_labels(draft, ev.examples)
            scores, calibration = await self._job.train_tagger(
                ev.fields, ev.examples, draft, _progress(ctx, "training"), _on_download(ctx)
            )
        return ModelTrainedEvent(draft=str(draft), scores=scores, calibration=calibration)

    @step
    async def train(self, ctx: Context, ev: LoraChosenEvent) -> AdapterTrainedEvent:
        """Hold some examples back, and train a LoRA adapter on the rest."""
        examples, held_back = hold_back(ev.examples, self._job.options.hold_back, self._job.options.seed)
        with folder.discarded_on_error(folder.new_draft(self._job.out)) as draft:
            folder.write_labels(draft, ev.examples)
            used = await self._job.train_adapter(ev.base, examples, draft, _progress(ctx, "training"))
        return AdapterTrainedEvent(
            base=ev.base, reason=ev.reason, draft=str(draft), trained_on=used, held_back=held_back
        )

    @step
    async def evaluate(self, ctx: Context, ev: AdapterTrainedEvent) -> AdapterEvaluatedEvent:
        """Score the adapter, and its base with examples in the prompt, on what was held back. Calibrate on it too."""
        with folder.discarded_on_error(ev.draft) as draft:
            results = await self._job.adapter(ev.base).results(
                draft, ev.trained_on, ev.held_back, _progress(ctx, "scoring")
            )
            scores, calibration = score(self._job.shape, ev.held_back, *results, self._job.options)
        scores.base, scores.reason, examples = ev.base, ev.reason, ev.trained_on + ev.held_back
        return AdapterEvaluatedEvent(
            examples=examples, base=ev.base, draft=ev.draft, scores=scores, calibration=calibration
        )

    @step
    async def train_on_all(self, ctx: Context, ev: AdapterEvaluatedEvent) -> ModelTrainedEvent:
        """Train the adapter again, now with the examples that were held back."""
        with folder.discarded_on_error(ev.draft) as draft:
            used = await self._job.train_adapter(ev.base, ev.examples, draft, _progress(ctx, "training"))
        return ModelTrainedEvent(draft=ev.draft, scores=with_training(ev.scores, used), calibration=ev.calibration)

    @step
    async def save(self, ctx: Context, ev: ModelTrainedEvent) -> StopEvent:
        """Move the whole folder to its place."""
        scores = ev.scores.model_copy(update={"matching": await ctx.store.get("matching")})
        return StopEvent(result=await asyncio.to_thread(self._job.save, Path(ev.draft), scores, ev.calibration))

    _repr_html_ = workflow_html


def _on_download(ctx: Context) -> OnDownload:
    loop = asyncio.get_running_loop()

    def announce(model: str, size: int) -> None:
        event = ModelDownloadEvent(model=model, megabytes=math.ceil(size / 2**20))
        loop.call_soon_threadsafe(ctx.write_event_to_stream, event)

    return announce


def _progress(ctx: Context, stage: Literal["reading", "labelling", "training", "scoring"]) -> StartProgress:
    loop = asyncio.get_running_loop()

    def begin(total: int) -> Callable[[], None]:
        done = itertools.count()

        def tick() -> None:
            event = LearningProgressEvent(stage=stage, done=next(done), total=total)
            loop.call_soon_threadsafe(ctx.write_event_to_stream, event)

        tick()
        return tick

    return begin
