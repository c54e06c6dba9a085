"""Fragments for `_repr_html_`.

They hold no script. A notebook that is not trusted also loses their <style>, so they are plain tables, marks and
<details> with the tints inline, and a diagram is an image.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from workflows import Workflow
from workflows.core.records import Attempt, ExtractionRecord
from workflows.render.attempts import attempts_of_error
from workflows.render.environment import render
from workflows.render.graph import graph_of


def result_html(record: Mapping[str, Any]) -> str:
    return render("notebook/result.html", record=ExtractionRecord.model_validate(record))


def error_html(message: str, text: str, attempts: Sequence[Attempt], best: object) -> str:
    return render("notebook/error.html", message=message, text=text, attempts=attempts_of_error(attempts, best))


def show_raised(error: Any) -> list[str]:
    """For an ExtractionError's `_render_traceback_`: IPython shows its attempts in place of our own stack frames."""
    from IPython.display import display

    lines = [f"Attempt {one.number}: {one.text!r}\n  {'; '.join(map(str, one.errors))}" for one in error.attempts]
    html = error_html(str(error), error.text, error.attempts, error.best)
    display({"text/html": html, "text/plain": "\n".join(lines)}, raw=True)  # type: ignore[no-untyped-call]
    return [f"{type(error).__name__}: {error}"]


def workflow_html(workflow: Workflow | type[Workflow]) -> str:
    return render("notebook/workflow.html", graph=graph_of(workflow))
