"""Fragments for `_repr_html_`.

They hold no script. A notebook that is not trusted also loses their <style>, so they are plain tables, marks and
<details> with the tints inline, and a diagram is an image.
"""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from workflows import Workflow
from workflows.core.records import Attempt, ExtractionRecord
from workflows.core.trace import RunRecord
from workflows.draw.batch import Row, rows_of
from workflows.draw.graph import graph_of
from workflows.draw.render import render
from workflows.draw.story import story_of
from workflows.draw.tries import tries_of_error

_BATCH_ROWS = 10


def result_html(record: ExtractionRecord | Mapping[str, Any]) -> str:
    checked = record if isinstance(record, ExtractionRecord) else ExtractionRecord.model_validate(record)
    return render("notebook/result.html", record=checked)


def error_html(message: str, text: str, attempts: Sequence[Attempt | Mapping[str, Any]], best: object) -> str:
    tries = tries_of_error([Attempt.model_validate(attempt) for attempt in attempts], best)
    return render("notebook/error.html", message=message, text=text, tries=tries)


def batch_html(records: Iterable[Mapping[str, Any]]) -> str:
    """The counts, and the rows that most need a look."""
    counts: Counter[str] = Counter()

    def counted() -> Iterator[Row]:
        for row in rows_of(records):
            counts[row.status] += 1
            yield row

    def urgency(row: Row) -> tuple[bool, bool, float]:
        return row.status != "failed", row.status != "review", 2 if row.confidence is None else row.confidence

    rows = heapq.nsmallest(_BATCH_ROWS, counted(), key=urgency)
    return render("notebook/batch.html", rows=rows, counts=counts)


def workflow_html(workflow: Workflow | type[Workflow]) -> str:
    return render("notebook/workflow.html", graph=graph_of(workflow))


def run_html(run: RunRecord) -> str:
    return render("notebook/run.html", story=story_of(run))
