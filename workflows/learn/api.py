"""learn and alearn: one call from examples to an adapter."""

import asyncio
import os
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, Unpack

from tqdm.auto import tqdm

from workflows.core.sync import run_sync
from workflows.extract.batch.summary import shows_progress
from workflows.learn.dataset import Sources
from workflows.learn.events import LearningProgressEvent
from workflows.learn.job import LearningOptions
from workflows.learn.report import LearningReport
from workflows.learn.workflow import LearningWorkflow

NewBar = Callable[[str, int, str], Any]
"""Makes a progress bar from a stage, its total and its unit."""


def learn(
    examples: Sources,
    schema: Any,
    *,
    out: str | os.PathLike[str],
    progress: bool | None = None,
    **options: Unpack[LearningOptions],
) -> LearningReport:
    """Train an adapter for `schema`, and write it to the folder `out`, which then works as `llm=`.

    `examples` is a JSONL, CSV or XLSX file, a DataFrame, or a list of files or of {"text", "expected"}.

    Options:
        llm: the model to train: a name in models.yaml, a hub id or a folder.
        instructions: words for the learnt prompt.
        teacher: a model that labels the texts that have no label. With one, documents and strings are examples too.
        teacher_confidence: the least that the teacher's result needs, in every field, to be kept.
        from_review: also learn what the review queue has settled. True, or a store's URL.
        column, sheet, encoding: how tables are read.
        epochs: passes over the examples. Unless given, it follows from their number.
        hold_back: the share of examples to score on, 0.15 unless given.
        precision: what the suggested threshold should reach, 0.95 unless given.
        seed: the same seed holds back the same examples and gives the same adapter.
        overwrite: replace an adapter that is already in `out`.
        progress: bars on stderr. Unless given, only in a terminal or a notebook.
    """
    return run_sync(alearn(examples, schema, out=out, progress=progress, **options))


async def alearn(
    examples: Sources,
    schema: Any,
    *,
    out: str | os.PathLike[str],
    progress: bool | None = None,
    **options: Unpack[LearningOptions],
) -> LearningReport:
    """`learn`, for async code. Cancelling it stops the training and writes nothing."""
    shown = shows_progress(progress)

    def bar(stage: str, total: int, unit: str) -> Any:
        return tqdm(desc=stage, total=total, unit=unit, smoothing=0.02, leave=False, disable=not shown)

    return await run_with_progress(LearningWorkflow(schema, out=out, **options), examples, bar)


async def run_with_progress(workflow: LearningWorkflow, examples: Sources, new_bar: NewBar) -> LearningReport:
    handler = workflow.run(examples=examples)
    try:
        with ExitStack() as bars:
            async for event in handler.stream_events():
                if isinstance(event, LearningProgressEvent) and event.done == 0:
                    bars.close()
                    unit = "step" if event.stage == "training" else "text"
                    bar = bars.enter_context(new_bar(event.stage, event.total, unit))
                elif isinstance(event, LearningProgressEvent):
                    bar.update()
        report: LearningReport = await asyncio.shield(handler)
    except asyncio.CancelledError:
        await handler.cancel_run()
        raise
    return report
