"""What to type in order to rerun a run from each of its steps."""

import shlex

from workflows.core.trace import Trace, step_labels

_REBUILT = ("workflows.extract.workflow", "workflows.ask.workflow")


def rerun_commands(run: Trace) -> list[str | None]:
    """One for each step, or None where the record does not allow a rerun."""
    pairs = zip(run.steps, step_labels(run), strict=True)
    return [None if step.session is None else _command(run, label) for step, label in pairs]


def _command(run: Trace, label: str) -> str:
    words = ["python", "-m", "workflows.review", "rerun", run.id, "--from", label]
    if run.module in _REBUILT or run.workflow == "support":
        return shlex.join(words)
    if run.code is not None:
        return shlex.join([*words, "--workflow", run.code])
    return f"rerun({run.id!r}, workflow, from_step={label!r})"  # No file holds the workflow, as in a notebook.
