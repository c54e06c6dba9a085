"""Choose the texts that are most worth labelling, and fill in their values for a person to correct.

Near-duplicates are left out. The choice is by variety, and with a learnt --model also by that model's doubt.
Exit codes: 0 done, 1 the model failed or no text is left, 2 misuse, 130 interrupted.
"""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from workflows.cli.shared import flags
from workflows.cli.shared.command import Parser, command, say
from workflows.cli.shared.progress import progress_bar
from workflows.cli.shared.recording import add_store_flag
from workflows.core.errors import InputError, UsageError
from workflows.core.sync import run_sync

_EXAMPLES = """examples:
  python -m workflows.label tickets.csv --schema TicketInfo --count 30 --out first.xlsx
  python -m workflows.label tickets.csv --model my-extractor --labelled first.xlsx --count 30 --out second.xlsx
  python -m workflows.label contracts/ --schema Contract --to-review"""


def build_parser() -> Parser:
    parser = Parser("label", __doc__, epilog=_EXAMPLES)
    add, number = parser.add_argument, flags.positive_int
    add("inputs", nargs="*", metavar="INPUT", help="unlabelled texts: a table, documents, a folder, or - for stdin")
    add("--count", metavar="N", type=number, default=50, help="how many texts to choose (default: %(default)s)")
    add("--out", metavar="FILE", type=flags.path, help="a workbook (.xlsx), or a .csv or .tsv file, to correct")
    add("--overwrite", action="store_true", help="replace the --out file")
    add("--to-review", action="store_true", help="put the texts in the review queue, and leave out those that it has")
    add(
        "--labelled",
        metavar="FILE",
        type=flags.path,
        nargs="+",
        action="extend",
        default=[],
        help="earlier rounds' files",
    )
    add("--by", choices=["variety", "doubt"], help="default: doubt if --model is a learnt one, else variety")
    add("--candidates", metavar="N", type=number, help="texts to read to find doubts (default: 10 times --count)")
    add("--keep-duplicates", action="store_true", help="also choose texts that are nearly the same as another")
    flags.add_schema_flags(parser)
    flags.add_model_flag(parser)
    flags.add_extraction_flags(parser)
    flags.add_table_flags(parser)
    add("--concurrency", metavar="N", type=number, default=32, help="texts at once (default: %(default)s)")
    add_store_flag(parser)
    return parser


def _arguments(argv: Sequence[str] | None) -> Namespace:
    parser = build_parser()
    args = parser.parse_intermixed_args(argv)
    if not args.inputs:
        parser.error("Give the texts to choose from, before --labelled")
    if bool(args.out) == args.to_review:
        parser.error("Say where the texts go, with either --out FILE.xlsx or --to-review")
    if args.out:
        _check_out(args)
    return args


@command
def main(argv: Sequence[str] | None = None) -> int:
    args = _arguments(argv)

    from workflows.batch.inputs import Inputs, ReadOptions
    from workflows.batch.tables.writing import write_table
    from workflows.extract.learnt import own_schema
    from workflows.extract.workflow import StructuredOutputWorkflow, shape_of_workflow
    from workflows.label.picking import CANDIDATES_PER_TEXT, Picker
    from workflows.label.queueing import add_to_queue, queued_texts
    from workflows.label.unlabelled import MAX_TEXTS, labelled_texts, read_texts
    from workflows.runs.store import open_store

    learnt = own_schema(args.model)
    if (schema := flags.schema_from(args)) is None and (schema := learnt) is None:
        raise UsageError("Say what to label, with --schema or --fields, or name a learnt --model.")
    workflow = StructuredOutputWorkflow(
        schema, llm=args.model, **flags.extraction_options(args) | {"min_confidence": 0}
    )
    own_files = {file.resolve() for file in [args.out, *args.labelled] if file}
    reading = ReadOptions(args.column, args.sheet, args.encoding, skip=own_files)
    with TemporaryDirectory(prefix="tenon-") as scratch:
        inputs = Inputs(args.inputs, reading, Path(scratch), MAX_TEXTS + 1)
        items = read_texts(inputs)
    labelled = labelled_texts(args.labelled, items, reading) + [one["text"] for one in workflow.options()["examples"]]
    labelled += queued_texts(open_store(args.store), shape_of_workflow(workflow)) if args.to_review else []

    by = args.by or ("doubt" if learnt is not None or args.candidates else "variety")
    candidates = args.candidates or CANDIDATES_PER_TEXT * args.count if by == "doubt" else None
    picker = Picker(workflow, args.count, candidates, args.keep_duplicates, args.concurrency, progress_bar)
    if not (chosen := run_sync(picker.pick(items, labelled))):
        raise InputError("No text is left to label: each one is empty, labelled already, or nearly the same as one.")
    if args.out:
        _check_out(args)
        rows = ((item.cells, row) for item, row in chosen)
        write_table(args.out, shape_of_workflow(workflow), rows, inputs.columns)
    else:
        add_to_queue(open_store(args.store), (row for _, row in chosen), workflow.options())

    say(f"Chose {len(chosen):,} of {inputs.count:,} texts by {by}. They are in {args.out or 'the review queue'}.")
    if len(chosen) < args.count and len(chosen) < len(items):
        hint = "" if args.keep_duplicates else ", or near-duplicates, which --keep-duplicates allows"
        say(f"The others are labelled already{hint}.")
    if failed := sum(row.error is not None for _, row in chosen):
        say(f"The model gave no valid result for {failed:,} of them, so those are empty.")
    say(f"Correct every one, then run: python -m workflows.learn {args.out or '--from-review'} …")
    return 0


def _check_out(args: Namespace) -> None:
    out: Path = args.out
    if out.suffix.lower() not in (".xlsx", ".csv", ".tsv") or out.is_dir():
        raise UsageError(f"--out must be a file that ends in .xlsx, .csv or .tsv, and {out} is not.")
    if not out.parent.is_dir():
        raise UsageError(f"Cannot write {out}: there is no folder {out.parent}.")
    if out.resolve() in {file.resolve() for file in args.labelled}:
        raise UsageError(f"{out} holds your labels. Give --out a new file for this round.")
    if out.exists() and not args.overwrite:
        raise UsageError(f"{out} already exists. Name another file, or replace it with --overwrite.")
