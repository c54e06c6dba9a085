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
from workflows.draw.batch import RowView, rows_of
from workflows.render.attempts import attempts_of_error
from workflows.render.environment import render
from workflows.render.graph import graph_of

_BATCH_ROWS = 10


def result_html(record: ExtractionRecord | Mapping[str, Any]) -> str:
    plain = record.model_dump(mode="json") if isinstance(record, ExtractionRecord) else record
    return render("notebook/result.html", record=ExtractionRecord.model_validate(plain))


def error_html(message: str, text: str, attempts: Sequence[Attempt | Mapping[str, Any]], best: object) -> str:
    views = attempts_of_error([Attempt.model_validate(attempt) for attempt in attempts], best)
    return render("notebook/error.html", message=message, text=text, attempts=views)


def show_raised(error: Any) -> list[str]:
    """For an ExtractionError's `_render_traceback_`: IPython shows its attempts in place of our own stack frames."""
    from IPython.display import display

    lines = [f"Attempt {one.number}: {one.text!r}\n  {'; '.join(map(str, one.errors))}" for one in error.attempts]
    html = error_html(str(error), error.text, error.attempts, error.best)
    display({"text/html": html, "text/plain": "\n".join(lines)}, raw=True)  # type: ignore[no-untyped-call]
    return [f"{type(error).__name__}: {error}"]


def batch_html(records: Iterable[Mapping[str, Any]]) -> str:
    """The counts, and the rows that most need a look."""
    counts: Counter[str] = Counter()

    def counted() -> Iterator[RowView]:
        for row in rows_of(records):
            counts[row.status] += 1
            yield row

    def urgency(row: RowView) -> tuple[bool, bool, float]:
        return row.status != "failed", row.status != "review", 2 if row.confidence is None else row.confidence

    rows = heapq.nsmallest(_BATCH_ROWS, counted(), key=urgency)
    return render("notebook/batch.html", rows=rows, counts=counts)


def workflow_html(workflow: Workflow | type[Workflow]) -> str:
    return render("notebook/workflow.html", graph=graph_of(workflow))
