"""A larger model's confident results, as examples."""

import logging
import statistics
from typing import Any

from workflows.batch.row import BatchRow
from workflows.core.errors import ModelError
from workflows.core.records import lowest_confidence
from workflows.learn.dataset import Dataset, TrainingExample
from workflows.shape.quoted import ValueSource
from workflows.shape.shape import Shape

log = logging.getLogger(__name__)

CONFIDENT = 0.5


def confident_examples(rows: list[BatchRow], shape: Shape[Any], least: float | None) -> Dataset:
    """A result is as confident as its weakest field. Without `least`, the surer half is kept, and any over 0.5."""
    if all(row.error for row in rows):
        raise ModelError(f"The teacher gave no valid result. The first error: {rows[0].error}")
    valid = [row for row in rows if not row.needs_review]
    weakest = [lowest_confidence(row) for row in valid]
    known = [one for one in weakest if one is not None]
    if least is None:
        least = min(CONFIDENT, statistics.median(known or [CONFIDENT]))
    if valid and not known:
        log.warning("The teacher gives no probabilities, so every valid result is kept.")
    kept = [row for row, sure in zip(valid, weakest, strict=True) if not known or (sure or 0) >= least]
    cut = f", those with a confidence of at least {least:.2g}" if known else ""
    log.info("Kept %d of the teacher's %d results%s.", len(kept), len(rows), cut)
    return [
        TrainingExample(
            text=row.text,
            expected=(expected := shape.outline.as_written(row.value)),
            reply=shape.with_words(expected, ValueSource(row.text)),
            where=f"The teacher's result {row.id + 1}",
            labelled_by=row.model,
        )
        for row in kept
    ]
