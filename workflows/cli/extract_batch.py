"""The extract command on many inputs: their records, printed or written to a file that can resume."""

import time
from argparse import Namespace
from contextlib import closing
from typing import Any

from workflows.batch.checkpoint import Checkpoint
from workflows.batch.corrections import Corrections
from workflows.batch.fingerprint import Fingerprint
from workflows.batch.inputs import Inputs
from workflows.batch.out_file import OutputFile, Write, checkpoint_of
from workflows.batch.run_item import RowWorkflow, fixed_shape, model_of
from workflows.batch.runner import BatchRunner, quick_collections
from workflows.batch.summary import BatchSummary
from workflows.batch.tables.output import printed
from workflows.cli.extract_one import ON_WAITING
from workflows.cli.shared.command import FAILED, print_json, say
from workflows.cli.shared.flags import extraction_options
from workflows.cli.shared.progress import progress_bar
from workflows.core.sync import run_sync
from workflows.shape.shape import Shape


def run_many(workflow: RowWorkflow, schema: Any, inputs: Inputs, args: Namespace) -> int:
    is_cascade = args.escalate_to is not None
    shape = fixed_shape(workflow, schema)
    with Checkpoint(args.out and checkpoint_of(args.out)) as checkpoint:
        out = args.out and OutputFile(args.out, inputs, shape, checkpoint, is_cascade)
        model = run_sync(model_of(workflow))
        started = time.monotonic()
        if out:
            options = {"llm": args.model, **extraction_options(args)}
            digests = [inputs.rows_digest, inputs.files_digest]
            job = Fingerprint(workflow, args.fields or schema, options, model, digests)
            out.resume(job, args.overwrite, _corrections(shape, args), args.limit)
            if done := checkpoint.count_done():
                say(f"{done:,} of {inputs.count:,} rows are done already, in {checkpoint.path}.")
            with out.writing() as write:
                _run_and_write(workflow, inputs, checkpoint, write, args)
        else:
            _run_and_write(workflow, inputs, checkpoint, lambda item, row: print_json(printed(row)), args)
        summary = BatchSummary.of(checkpoint.rows(), is_cascade)
        say(f"{summary}, in {time.monotonic() - started:,.1f} s." + (f" Results are in {args.out}." if out else ""))
        if out and inputs.count < len(inputs.row_digests):
            say(f"Run it again without --limit to do the rest of the {len(inputs.row_digests):,} rows.")
        if summary.waiting:
            say(ON_WAITING)
        if summary.first_error:
            say(f"First failure: {summary.first_error}")
        if args.flow:
            from workflows.batch.tables.report import draw_batch

            say(f"The report is in {draw_batch(checkpoint.rows(), args.flow)}.")
    return FAILED if summary.failed else 0


def _corrections(shape: Shape[Any] | None, args: Namespace) -> Corrections | None:
    if not args.from_review:
        return None
    from workflows.runs.store import open_store

    return Corrections(open_store(args.store), shape or Shape({}))


def _run_and_write(
    workflow: RowWorkflow, inputs: Inputs, checkpoint: Checkpoint, write: Write, args: Namespace
) -> None:
    """Rows end in any order. Each is written as soon as all before it have been."""
    position = 0
    unwritten = iter(inputs)
    try:
        with (
            quick_collections(),
            progress_bar(inputs.count, unit="row", initial=checkpoint.count_done()) as bar,
            closing(BatchRunner(workflow, checkpoint, args.concurrency, bar.update).run(inputs)) as steps,
        ):
            for _ in steps:
                while checkpoint.is_done(position):
                    write(next(unwritten), checkpoint.read(position))
                    position += 1
    except (KeyboardInterrupt, OSError) as stop:
        if checkpoint.path is not None:
            stop.add_note(f"{checkpoint.count_done():,} of {inputs.count:,} rows are saved; the same command goes on.")
        raise
