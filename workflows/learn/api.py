"""learn and alearn: one call from examples to a learnt model."""

import logging
import os
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, Unpack

from tqdm.auto import tqdm

from workflows.batch.summary import shows_progress
from workflows.core.sync import run_sync
from workflows.events import Event
from workflows.extract.api import outcome_of
from workflows.learn.dataset import Sources
from workflows.learn.events import LearningProgressEvent, ModelDownloadEvent
from workflows.learn.options import LearningOptions
from workflows.learn.report import LearningReport
from workflows.learn.workflow import LearningWorkflow

log = logging.getLogger(__name__)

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
    """Train a small model for `schema`, and write it to the folder `out`, which then works as `llm=`.

    `examples` is a JSONL file, a table, a DataFrame, or a list of those or of {"text", "expected"}. A row may
    name a document as its "file" in place of a "text".
    `progress` shows bars on stderr. By default they appear only in a terminal or a notebook.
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
    """Do what `learn` does, in async code. Cancelling it stops the training and writes nothing."""
    shown = shows_progress(progress)

    def bar(stage: str, total: int, unit: str) -> Any:
        return tqdm(desc=stage, total=total, unit=unit, smoothing=0.02, leave=False, disable=not shown)

    return await run_with_progress(LearningWorkflow(schema, out=out, **options), examples, bar)


async def run_with_progress(workflow: LearningWorkflow, examples: Sources, new_bar: NewBar) -> LearningReport:
    bar: Any = None

    def show(event: Event) -> None:
        nonlocal bar
        if isinstance(event, LearningProgressEvent) and event.done == 0:
            bars.close()
            unit = "step" if event.stage == "training" else "text"
            bar = bars.enter_context(new_bar(event.stage, event.total, unit))
        elif isinstance(event, LearningProgressEvent):
            bar.update()
        elif isinstance(event, ModelDownloadEvent):
            log.warning("Downloading the pretrained model %s (%d MB), once.", event.model, event.megabytes)

    with ExitStack() as bars:
        report: LearningReport = await outcome_of(workflow.run(examples=examples), show)
    return report
