"""LearningWorkflow: check the examples, train, evaluate, save."""

import asyncio
import itertools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, Unpack

from workflows import Context, Workflow, step
from workflows.events import StartEvent, StopEvent
from workflows.learn import folder
from workflows.learn.dataset import hold_back
from workflows.learn.events import (
    AdapterEvaluatedEvent,
    AdapterTrainedEvent,
    ExamplesCheckedEvent,
    LearningProgressEvent,
    TextsReadEvent,
)
from workflows.learn.job import LearningJob, LearningOptions, StartProgress
from workflows.shape.kinds import shape_of


class LearningWorkflow(Workflow):
    """Examples in, an adapter's folder out: `await workflow.run(examples=...)` gives a LearningReport.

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
        self._job = LearningJob(shape_of(schema), Path(out).expanduser().resolve(), **own)

    @step
    async def check_examples(self, ev: StartEvent) -> ExamplesCheckedEvent | TextsReadEvent:
        """Read the examples, and report each one that breaks the schema or quotes what its text does not hold."""
        examples, texts = await asyncio.to_thread(self._job.read, ev.get("examples"))
        return TextsReadEvent(texts=texts, labelled=examples) if texts else ExamplesCheckedEvent(examples=examples)

    @step
    async def label(self, ctx: Context, ev: TextsReadEvent) -> ExamplesCheckedEvent:
        """Have the teacher extract from the plain texts, and keep its confident results."""
        return ExamplesCheckedEvent(examples=await self._job.label(ev.texts, ev.labelled, _progress(ctx, "labelling")))

    @step
    async def train(self, ctx: Context, ev: ExamplesCheckedEvent) -> AdapterTrainedEvent:
        """Hold some examples back, and train a LoRA adapter on the rest."""
        examples, held_back = hold_back(ev.examples, self._job.hold_back, self._job.seed)
        with folder.discarded_on_error(folder.new_draft(self._job.out)) as draft:
            folder.write_labels(draft, ev.examples)
            used = await self._job.train(examples, draft, _progress(ctx, "training"))
        return AdapterTrainedEvent(draft=str(draft), trained_on=used, held_back=held_back)

    @step
    async def evaluate(self, ctx: Context, ev: AdapterTrainedEvent) -> AdapterEvaluatedEvent:
        """Score the adapter, and its base with examples in the prompt, on what was held back. Calibrate on it too."""
        with folder.discarded_on_error(ev.draft) as draft:
            scores, calibration = await self._job.score(draft, ev.trained_on, ev.held_back, _progress(ctx, "scoring"))
        return AdapterEvaluatedEvent(draft=ev.draft, scores=scores, calibration=calibration)

    @step
    async def save(self, ev: AdapterEvaluatedEvent) -> StopEvent:
        """Move the whole folder to its place."""
        return StopEvent(result=await asyncio.to_thread(self._job.save, Path(ev.draft), ev.scores, ev.calibration))

    def _repr_html_(self) -> str:
        from workflows.draw.notebook import workflow_html

        return workflow_html(self)


def _progress(ctx: Context, stage: Literal["labelling", "training", "scoring"]) -> StartProgress:
    loop = asyncio.get_running_loop()

    def begin(total: int) -> Callable[[], None]:
        done = itertools.count()

        def tick() -> None:
            event = LearningProgressEvent(stage=stage, done=next(done), total=total)
            loop.call_soon_threadsafe(ctx.write_event_to_stream, event)

        tick()
        return tick

    return begin
