"""The extract command's work, once its arguments are understood: one input to its value, or many to their records."""

import time
from argparse import Namespace
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Any

from workflows.cli.shared.command import FAILED, print_json, say
from workflows.cli.shared.flags import extraction_options
from workflows.cli.shared.progress import progress_bar
from workflows.cli.shared.recording import queue_unreadable
from workflows.core.errors import FieldError, InputError
from workflows.core.pointer import to_json
from workflows.core.sync import run_sync
from workflows.extract.batch.checkpoint import Checkpoint
from workflows.extract.batch.corrections import Corrections
from workflows.extract.batch.fingerprint import Fingerprint
from workflows.extract.batch.inputs import Inputs
from workflows.extract.batch.item import OnUnreadable, run_item
from workflows.extract.batch.out_file import OutputFile, Write, checkpoint_of
from workflows.extract.batch.output import printed
from workflows.extract.batch.runner import BatchRunner
from workflows.extract.batch.summary import BatchSummary
from workflows.extract.workflow import StructuredOutputWorkflow
from workflows.llm.registry import backend_for
from workflows.runs.errors import NotFoundError


def run_one(workflow: StructuredOutputWorkflow, inputs: Inputs, args: Namespace) -> int:
    (item,) = inputs
    record, _ = run_sync(run_item(workflow, item, _to_review(workflow, args)))
    if record["error"] is None:
        print_json(record["value"])
    if args.escalate_to is not None and record["error"] is None:
        say(f"answered by: {record['model']}")
    for conflict in record["conflicts"]:
        others = ", ".join(map(to_json, conflict["others"]))
        say(f"conflict: {conflict['pointer']} is {to_json(conflict['chosen'])}, but the text also gives {others}")
    for one in record["adjustments"]:
        was = "" if one["old"] is None else f"; the model gave {to_json(one['old'])}"
        say(f"adjusted: {one['pointer']} by the rule {one['rule']}{was}")
    for reason in record["review_reasons"]:
        say(f"review: {FieldError(**reason)}")
    if args.flow:
        _draw_run(workflow, args.flow)
    if record["error"] is not None:
        raise InputError(record["error"])
    return 0


def run_many(workflow: StructuredOutputWorkflow, schema: Any, inputs: Inputs, args: Namespace) -> int:
    is_cascade = args.escalate_to is not None
    with Checkpoint(args.out and checkpoint_of(args.out)) as checkpoint:
        out = args.out and OutputFile(args.out, inputs, workflow.shape, checkpoint, is_cascade)
        model = run_sync(backend_for(args.model).info())
        started = time.monotonic()
        if out:
            options = {"llm": args.model, **extraction_options(args)}
            digests = [inputs.rows_digest, inputs.files_digest]
            job = Fingerprint(workflow, args.fields or schema, options, model, digests)
            out.resume(job, args.overwrite, _corrections(workflow, args), args.limit)
            if done := checkpoint.count_done():
                say(f"{done:,} of {inputs.count:,} rows are done already, in {checkpoint.path}.")
            with out.writing() as write:
                _run_and_write(workflow, inputs, checkpoint, write, args)
        else:
            _run_and_write(workflow, inputs, checkpoint, lambda item, record: print_json(printed(record)), args)
        summary = BatchSummary.of(checkpoint.records(), is_cascade)
        say(f"{summary}, in {time.monotonic() - started:,.1f} s." + (f" Results are in {args.out}." if out else ""))
        if out and inputs.count < len(inputs.row_digests):
            say(f"Run it again without --limit to do the rest of the {len(inputs.row_digests):,} rows.")
        if summary.first_error:
            say(f"First failure: {summary.first_error}")
        if args.flow:
            from workflows.draw.batch import draw_batch

            say(f"The report is in {draw_batch(checkpoint.records(), args.flow)}.")
    return FAILED if summary.failed else 0


def _corrections(workflow: StructuredOutputWorkflow, args: Namespace) -> Corrections | None:
    if not args.from_review:
        return None
    from workflows.runs.store import open_store

    return Corrections(open_store(args.store), workflow.shape)


def _run_and_write(
    workflow: StructuredOutputWorkflow, inputs: Inputs, checkpoint: Checkpoint, write: Write, args: Namespace
) -> None:
    """Rows end in any order. Each is written as soon as all before it have been."""
    row, behind = 0, iter(inputs)
    try:
        with progress_bar(inputs.count, unit="row", initial=checkpoint.count_done()) as bar:
            work = partial(run_item, workflow, on_unreadable=_to_review(workflow, args))
            with closing(BatchRunner(work, checkpoint, args.concurrency, bar.update).run(inputs)) as steps:
                for _ in steps:
                    while checkpoint.is_done(row):
                        write(next(behind), checkpoint.read(row))
                        row += 1
    except (KeyboardInterrupt, OSError) as stop:
        if checkpoint.path is not None:
            stop.add_note(f"{checkpoint.count_done():,} of {inputs.count:,} rows are saved; the same command goes on.")
        raise


def _to_review(workflow: StructuredOutputWorkflow, args: Namespace) -> OnUnreadable:
    return partial(queue_unreadable, args=args, workflow=workflow)


def _draw_run(workflow: StructuredOutputWorkflow, path: Path) -> None:
    from workflows.draw import draw
    from workflows.runs import last_run

    with suppress(NotFoundError):  # An input that could not be read never became a run.
        say(f"The run is drawn in {draw(last_run(workflow), path)}.")
