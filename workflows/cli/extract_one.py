"""The extract command on one input: its value on stdout, and remarks about it on stderr."""

from argparse import Namespace
from contextlib import suppress
from pathlib import Path

from workflows.batch.inputs import Inputs
from workflows.batch.run_item import run_item
from workflows.cli.shared.command import print_json, say
from workflows.core.errors import InputError
from workflows.core.pointer import to_json
from workflows.core.sync import run_sync
from workflows.extract.workflow import StructuredOutputWorkflow
from workflows.runs.errors import NotFoundError


def run_one(workflow: StructuredOutputWorkflow, inputs: Inputs, args: Namespace) -> int:
    (item,) = inputs
    row = run_sync(run_item(workflow, item))
    if row.error is None:
        print_json(row.model_dump(mode="json", include={"value"})["value"])
    if args.escalate_to is not None and row.error is None:
        say(f"answered by: {row.model}")
    for conflict in row.conflicts:
        others = ", ".join(map(to_json, conflict.others))
        say(f"conflict: {conflict.pointer} is {to_json(conflict.chosen)}, but the text also gives {others}")
    for one in row.adjustments:
        was = "" if one.old is None else f"; the model gave {to_json(one.old)}"
        say(f"adjusted: {one.pointer} by the rule {one.rule}{was}")
    for reason in row.review_reasons:
        say(f"review: {reason}")
    if args.flow:
        _draw_run(workflow, args.flow)
    if row.error is not None:
        raise InputError(row.error)
    return 0


def _draw_run(workflow: StructuredOutputWorkflow, path: Path) -> None:
    from workflows.draw import draw
    from workflows.runs import last_run

    with suppress(NotFoundError):  # An input that could not be read never became a run.
        say(f"The run is drawn in {draw(last_run(workflow), path)}.")
