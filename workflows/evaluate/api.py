"""evaluate and aevaluate: one call from labelled cases to their scores."""

import asyncio
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from tqdm.auto import tqdm

from workflows.batch.inputs import ReadOptions
from workflows.batch.summary import shows_progress
from workflows.core.errors import ModelError, UsageError, checked_count
from workflows.core.sync import run_sync
from workflows.evaluate import extraction
from workflows.evaluate.evaluation import Evaluation
from workflows.evaluate.kinds import EXTRACTION
from workflows.evaluate.runner import labelled_configs, read_one
from workflows.evaluate.scorer import EvalConfig
from workflows.extract.options import ExtractionOptions
from workflows.learn.dataset import Sources
from workflows.llm.registry import LLMLike


class EvaluationOptions(ExtractionOptions, total=False):
    workflow: Any
    """A workflow of your own to score. None of its side effects runs, and a wait counts as a review."""
    baseline: LLMLike
    """Another model to score on the same cases, and to compare `llm` with."""
    loose: bool
    """Compare strings without letter case, spaces or punctuation."""
    precision: float
    """The precision for which a `min_confidence` is suggested. The default is 0.95."""
    limit: int | None
    """Use only the first cases."""
    column: str | None
    """A table's column that holds the text. The default is `text`."""
    sheet: str | None
    """A workbook's sheet. The default is the first that has the column."""
    encoding: str | None
    """The encoding of text files. By default it is detected."""
    progress: bool | None
    """Show a progress bar on stderr. By default it appears only in a terminal or a notebook."""


def evaluate(cases: Sources, schema: Any = None, **options: Unpack[EvaluationOptions]) -> Evaluation:
    """Extract from each labelled case, and score the results. Raises ModelError if the model's server fails.

    `cases` is what `learn` takes: a JSONL file, a corrected table, a DataFrame, or a list of files or of
    {"text", "expected"}. It can also be a set's folder. `schema` is not needed for a set or for a learnt model.
    """
    return run_sync(aevaluate(cases, schema, **options))


async def aevaluate(cases: Sources, schema: Any = None, **options: Unpack[EvaluationOptions]) -> Evaluation:
    """Do what `evaluate` does, in async code. Cancelling it stops every case."""
    given: dict[str, Any] = dict(options)
    limit = given.pop("limit", None)
    shown = shows_progress(given.pop("progress", None))
    if limit is not None:
        checked_count("limit", limit)
    configs = _configs(schema, given)
    source = Path(cases) if isinstance(cases, str | os.PathLike) else cases
    read = (await asyncio.to_thread(read_one, "input", source, EXTRACTION, configs[-1:], limit)).cases
    evaluations: list[Evaluation] = []
    with tqdm(total=len(read) * len(configs), unit="case", smoothing=0.02, leave=False, disable=not shown) as bar:
        for config in configs:
            score = await extraction.run(source, read, replace(config, on_case=lambda record: bar.update()))
            if score.faults:
                raise ModelError(f"The model gave no answer in {len(score.faults):,} of the cases: {score.faults[0]}")
            evaluations.append(score.details)
    evaluations[-1].baseline = evaluations[0] if evaluations[1:] else None
    return evaluations[-1]


def _configs(schema: Any, options: Any) -> list[EvalConfig]:
    """The baseline's, if there is one, and then the model's. Only the model escalates."""
    precision, examples, baseline = (options.pop(name, None) for name in ("precision", "examples", "baseline"))
    if precision is not None and not (isinstance(precision, int | float) and 0 <= precision <= 1):
        raise UsageError(f"precision must lie between 0 and 1, not {precision!r}.")
    config = EvalConfig(
        model=options.pop("llm", None),
        workflow=options.pop("workflow", None),
        prompts=options.pop("prompts", None),
        examples=False if examples is None else list(examples) if isinstance(examples, Iterator) else examples,
        schema=schema,
        reading=ReadOptions(*(options.pop(name, None) for name in ("column", "sheet", "encoding"))),
        loose=options.pop("loose", False),
        precision=EvalConfig.precision if precision is None else precision,
        options=options,
    )
    first = [] if baseline is None else [replace(config, model=baseline, options=options | {"escalate_to": None})]
    return labelled_configs([*first, config])
