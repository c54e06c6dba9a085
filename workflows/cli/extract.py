"""Extract typed data from texts, documents, folders and tables.

One text or document prints its value as JSON. Anything more prints one record a line, in input order.
Exit codes: 0 done, 1 some input failed, 2 misuse, 130 interrupted.
"""

import sys
from argparse import Namespace
from collections.abc import Sequence
from io import BufferedReader
from pathlib import Path
from tempfile import TemporaryDirectory

from workflows.cli.shared import flags
from workflows.cli.shared.command import Parser, command
from workflows.cli.shared.recording import add_recording_flags, policy_from, recorded
from workflows.core.errors import UsageError
from workflows.render.page_path import check_report_path
from workflows.runs.settings import wants_telemetry

_EXAMPLES = """examples:
  python -m workflows.extract "我目前在四川省成都市读大学，我的家乡在湖南省岳阳市。"
  python -m workflows.extract contract.pdf --fields "buyer:verbatim, total:float"
  python -m workflows.extract tickets.xlsx --column body --schema TicketInfo --out results.xlsx"""


def build_parser() -> Parser:
    parser = Parser("extract", __doc__, epilog=_EXAMPLES)
    add = parser.add_argument
    add("inputs", nargs="*", metavar="INPUT", help="a file, a folder, - for stdin, or the text itself")
    flags.add_schema_flags(parser)
    flags.add_workflow_flag(parser)
    flags.add_model_flag(parser)
    flags.add_extraction_flags(parser)
    flags.add_table_flags(parser)
    add("--split", action="store_true", help="give a row for each document of a file that holds several")
    add("--limit", metavar="N", type=flags.positive_int, help="do only the first N rows or files, to try a job")
    add("--out", metavar="FILE", type=flags.path, help=".xlsx, .csv, .tsv, .jsonl or .parquet; a stopped job resumes")
    add("--overwrite", action="store_true", help="replace the --out file")
    add("--from-review", action="store_true", help="write the --out file again, with the review queue's corrections")
    add("--jsonl", action="store_true", help="print a whole record even for one input")
    add("--flow", metavar="FILE.html", type=flags.path, help="draw the run, or a report on the batch")
    add("--concurrency", metavar="N", type=flags.positive_int, default=32, help="rows at once (default: %(default)s)")
    add_recording_flags(parser)
    return parser


@command
def main(argv: Sequence[str] | None = None) -> int:
    parser = build_parser()
    args = parser.parse_intermixed_args(argv)
    if not (args.inputs or _is_piped_in()):
        parser.error("Give a text, a file or a folder")
    if args.from_review and not (args.out and Path(f"{args.out}.checkpoint").exists()):
        parser.error("Add --from-review to the command that wrote an --out file, which must still have its checkpoint")

    from workflows.batch.inputs import Inputs, ReadOptions
    from workflows.batch.own.workflow import own_workflow
    from workflows.cli.extract_batch import run_many
    from workflows.cli.extract_one import run_one
    from workflows.extract.learnt import own_schema
    from workflows.extract.workflow import StructuredOutputWorkflow
    from workflows.schemas import ExtractedLocations

    reading = ReadOptions(args.column, args.sheet, args.encoding, skip=_outputs(args), split=args.split)
    if (schema := flags.schema_from(args)) is None and args.workflow is None:
        schema = own_schema(args.model)
    with TemporaryDirectory(prefix="tenon-") as scratch:
        # A checkpoint stands for the whole input, so that the job can go on past the limit.
        inputs = Inputs(args.inputs or ["-"], reading, Path(scratch), None if args.out else args.limit)
        is_one = inputs.is_single and not (args.jsonl or args.out)
        if args.workflow is not None:
            options = {"llm": args.model, **flags.extraction_options(args)}
            own = own_workflow(flags.workflow_from(args), options, policy_from(args))
            return run_one(own, inputs, args) if is_one else run_many(own, schema, inputs, args)
        if schema is None and not inputs.are_texts:
            raise UsageError('Say what to extract, with --schema or with --fields "name, date:date, total:float".')
        schema = ExtractedLocations if schema is None else schema
        workflow = StructuredOutputWorkflow(schema, llm=args.model, **flags.extraction_options(args))
        if is_one:
            return run_one(recorded(workflow, args), inputs, args)
        is_unread = args.no_record and not wants_telemetry()  # A batch's report is not drawn from its runs.
        return run_many(workflow if is_unread else recorded(workflow, args), schema, inputs, args)


def _is_piped_in() -> bool:
    if sys.stdin is None or sys.stdin.isatty():
        return False
    return not isinstance(sys.stdin.buffer, BufferedReader) or bool(sys.stdin.buffer.peek())


def _outputs(args: Namespace) -> set[Path]:
    """The files that the command will write. A mistake in one must not wait for the end of the work."""
    from workflows.batch.out_file import check_out, checkpoint_of

    files = []
    if args.flow:
        check_report_path("--flow", args.flow)
        files.append(args.flow)
    if args.out:
        check_out(args.out, args.overwrite)
        files += [args.out, checkpoint_of(args.out)]
    return {file.resolve() for file in files}
