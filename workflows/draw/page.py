"""`draw`: a workflow, a run, a result or an error → one page."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from workflows import Workflow
from workflows.core.errors import TenonError, UsageError
from workflows.core.records import ExtractionRecord
from workflows.core.trace import Trace
from workflows.render.attempts import attempts_of_error
from workflows.render.environment import render, write_page
from workflows.render.graph import graph_of
from workflows.render.summary import run_view
from workflows.runs.api import load_run


def draw(
    subject: Workflow | type[Workflow] | Trace | str | ExtractionRecord | TenonError, path: str | os.PathLike[str]
) -> Path:
    """Write `subject` to `path` as one HTML page that needs no network, and return the path.

    `subject` is a workflow or its class; a recorded run or its id; or an Extraction or ExtractionError, which is
    drawn as its whole run if that was recorded.
    """
    return write_page([page_of(subject)], path)


def page_of(subject: Any) -> str:
    if isinstance(subject, str):
        subject = load_run(subject)
    elif isinstance(subject, ExtractionRecord | TenonError) and (run_id := getattr(subject, "run_id", None)):
        with suppress(TenonError):  # Not recorded: it is drawn from what it holds itself.
            subject = load_run(run_id)
    if isinstance(subject, Trace):
        return render("run.html", view=run_view(subject))
    if isinstance(subject, ExtractionRecord):
        return render("result.html", record=ExtractionRecord(**subject.model_dump(mode="json")))
    if isinstance(subject, TenonError):
        attempts = attempts_of_error(getattr(subject, "attempts", ()), getattr(subject, "best", None))
        return render("error.html", message=str(subject), text=getattr(subject, "text", ""), attempts=attempts)
    if isinstance(subject, Workflow) or (isinstance(subject, type) and issubclass(subject, Workflow)):
        return render("workflow.html", graph=graph_of(subject))
    name = subject.__name__ if isinstance(subject, type) else type(subject).__name__
    raise UsageError(f"Cannot draw a {name}. Give a Workflow, a recorded run or its id, or an extraction.")
