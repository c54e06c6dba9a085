"""The extract command on one input: its value on stdout, and remarks about it on stderr."""

from argparse import Namespace
from contextlib import suppress

from workflows.batch.inputs import Inputs
from workflows.batch.run_item import RowWorkflow, run_item
from workflows.cli.shared.command import print_json, say
from workflows.core.errors import InputError
from workflows.core.pointer import to_json
from workflows.core.sync import run_sync
from workflows.runs.errors import NotFoundError

ON_WAITING = "Answer on the page or with `python -m workflows.review answer`. The same command then goes on."


def run_one(workflow: RowWorkflow, inputs: Inputs, args: Namespace) -> int:
    (item,) = inputs
    row = run_sync(run_item(workflow, item))
    if row.error is None and not row.waiting:
        print_json(row.value)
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
    if row.waiting:
        say(ON_WAITING)
    if args.flow and row.run_id:  # An input that could not be read never became a run.
        _draw_run(row.run_id, args)
    if row.error is not None:
        raise InputError(row.error)
    return 0


def _draw_run(id: str, args: Namespace) -> None:
    from workflows.draw import draw
    from workflows.runs import load_run, recent

    with suppress(NotFoundError):  # A run that still waits is of an earlier process, which may have stored none.
        run = recent.get(id) or load_run(id, store=args.store)
        say(f"The run is drawn in {draw(run, args.flow)}.")
