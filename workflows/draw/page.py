"""`draw`: a workflow, a run, a result or an error → one page."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from workflows import Workflow
from workflows.core.errors import TenonError, UsageError
from workflows.core.records import ExtractionRecord
from workflows.core.trace import Trace
from workflows.render.attempts import attempts_of_error
from workflows.render.comparison import MAX_CHANGES, compare_runs
from workflows.render.environment import render, write_page
from workflows.render.graph import graph_of
from workflows.render.summary import run_view
from workflows.runs.api import Location, load_run

_LINKED_RUNS = 10  # On each side.


def draw(
    subject: Workflow | type[Workflow] | Trace | str | ExtractionRecord | TenonError | Sequence[Trace | str],
    path: str | os.PathLike[str],
    *,
    store: "Location | None" = None,
) -> Path:
    """Write `subject` to `path` as one HTML page that needs no network, and return the path.

    `subject` is a workflow or its class; a recorded run or its id; or an Extraction or ExtractionError, which is
    drawn as its whole run if that was recorded. A list of two runs is drawn as their comparison. `store` says where to
    look for runs, also for the other parts of a turn that was resumed.
    """
    return write_page([page_of(subject, partial(load_run, store=store))], path)


def page_of(subject: Any, load: Callable[[str], Trace] = load_run) -> str:
    if isinstance(subject, list | tuple):
        return _comparison_of(subject, load)
    if isinstance(subject, str):
        subject = load(subject)
    elif isinstance(subject, ExtractionRecord | TenonError) and (run_id := getattr(subject, "run_id", None)):
        with suppress(TenonError):  # Not recorded: it is drawn from what it holds itself.
            subject = load(run_id)
    if isinstance(subject, Trace):
        return render("run.html", view=run_view(subject), others=[run_view(run) for run in _linked(subject, load)])
    if isinstance(subject, ExtractionRecord):
        return render("result.html", record=ExtractionRecord(**subject.model_dump(mode="json")))
    if isinstance(subject, TenonError):
        attempts = attempts_of_error(getattr(subject, "attempts", ()), getattr(subject, "best", None))
        return render("error.html", message=str(subject), text=getattr(subject, "text", ""), attempts=attempts)
    if isinstance(subject, Workflow) or (isinstance(subject, type) and issubclass(subject, Workflow)):
        return render("workflow.html", graph=graph_of(subject))
    name = subject.__name__ if isinstance(subject, type) else type(subject).__name__
    raise UsageError(f"Cannot draw a {name}. Give a Workflow, a recorded run or its id, or an extraction.")


def _comparison_of(subjects: Sequence[Any], load: Callable[[str], Trace]) -> str:
    if len(subjects) != 2:
        raise UsageError(f"A comparison takes two runs, not {len(subjects)}.")
    left, right = (_run_of(subject, load) for subject in subjects)
    comparison = compare_runs(left, right)
    return render(
        "comparison.html", left=run_view(left), right=run_view(right), comparison=comparison, most=MAX_CHANGES
    )


def _run_of(subject: Any, load: Callable[[str], Trace]) -> Trace:
    if isinstance(subject, Trace):
        return subject
    run_id = subject if isinstance(subject, str) else getattr(subject, "run_id", None)
    if run_id is None:
        raise UsageError(f"Cannot compare a {type(subject).__name__}. Give two recorded runs, or their ids.")
    return load(run_id)


def _linked(run: Trace, load: Callable[[str], Trace]) -> Iterator[Trace]:
    """The runs that `run` goes on from, and those that go on from it, as far as they are still kept."""
    for link in ("resumed_from", "resumed_as"):
        other = run
        with suppress(TenonError):
            for _ in range(_LINKED_RUNS):
                if (id := getattr(other, link)) is None:
                    break
                yield (other := load(id))
