"""A larger model's confident results, as examples."""

import logging
import statistics
from typing import Any

from workflows.batch.item import Record
from workflows.core.errors import ModelError
from workflows.learn.dataset import Dataset, TrainingExample
from workflows.shape.quoted import ValueSource
from workflows.shape.shape import Shape

log = logging.getLogger(__name__)

CONFIDENT = 0.5


def confident_examples(records: list[Record], shape: Shape[Any], least: float | None) -> Dataset:
    """A result is as confident as its weakest field. Without `least`, the surer half is kept, and any over 0.5."""
    if all(record["error"] for record in records):
        raise ModelError(f"The teacher gave no valid result. The first error: {records[0]['error']}")
    valid = [record for record in records if not record["needs_review"]]
    weakest = [min((one for one in record["confidence"].values() if one is not None), default=None) for record in valid]
    known = [one for one in weakest if one is not None]
    if least is None:
        least = min(CONFIDENT, statistics.median(known or [CONFIDENT]))
    if valid and not known:
        log.warning("The teacher gives no probabilities, so every valid result is kept.")
    kept = [record for record, sure in zip(valid, weakest, strict=True) if not known or (sure or 0) >= least]
    cut = f", those with a confidence of at least {least:.2g}" if known else ""
    log.info("Kept %d of the teacher's %d results%s.", len(kept), len(records), cut)
    return [
        TrainingExample(
            text=record["text"],
            expected=(expected := shape.outline.as_written(record["value"])),
            reply=shape.with_words(expected, ValueSource(record["text"])),
            where=f"The teacher's result {record['id'] + 1}",
            labelled_by=record["model"],
        )
        for record in kept
    ]
