"""Score a model on labelled cases: a set's folder, or a JSONL file or a corrected table with --schema.

Exit codes: 0 done, 1 a threshold was missed or the model's server failed, 2 misuse, 130 interrupted.
"""

from argparse import ArgumentTypeError, Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from workflows.batch.inputs import ReadOptions
from workflows.cli.shared import flags
from workflows.cli.shared.command import FAILED, Parser, command, print_json, say
from workflows.cli.shared.flags import extraction_options, fraction, positive_int
from workflows.cli.shared.progress import progress_bar
from workflows.cli.shared.recording import add_store_flag
from workflows.core.errors import UsageError
from workflows.core.pointer import to_json
from workflows.core.privacy import private_opener
from workflows.core.sync import run_sync
from workflows.evaluate.evaluation import write_evaluations
from workflows.evaluate.kinds import EXTRACTION, THRESHOLDS
from workflows.evaluate.report import FORMAT_VERSION, as_json, as_text, evaluations_of, missed_thresholds
from workflows.evaluate.runner import LabelledSet, labelled_configs, read_one, read_sets, run_configs
from workflows.evaluate.scorer import EvalConfig, Record
from workflows.extract.evidence.thresholds import OTHER_FIELDS, by_field_name
from workflows.render.page_path import check_report_path

BUILT_IN = "built-in"
_PER_CONFIG = ("examples", "prompts")  # These flags mean more here than the options of the same name.
_EXAMPLES = """examples:
  python -m workflows.evaluate corrected.xlsx --schema TicketInfo --report report.html
  python -m workflows.evaluate cases.jsonl --model qwen2.5-7b --examples examples.jsonl --model my-extractor
  python -m workflows.evaluate all-sets/ --examples --min-f1 0.8"""


def _count(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f'"{text}" is not a whole number')
    return int(text)


def parser() -> Parser:
    parser = Parser("evaluate", __doc__, epilog=_EXAMPLES)
    add = parser.add_argument
    add("folders", metavar="CASES", nargs="*", type=Path, help="a set, a folder of sets, or a labelled table or JSONL")
    flags.add_schema_flags(parser)
    flags.add_workflow_flag(parser)
    flags.add_table_flags(parser)
    add("--from-review", action="store_true", help="also score what the review queue has settled")
    add_store_flag(parser)
    add("--limit", metavar="N", type=positive_int, help="use only the first N cases of each set")
    add(
        "--model", metavar="NAME", action="append", help="repeat it to compare models (default: TENON_MODEL, else auto)"
    )
    add(
        "--prompts",
        metavar="FOLDER",
        action="append",
        help=f'your own prompt files, or "{BUILT_IN}"; repeat to compare',
    )
    add("--examples", metavar="FILE", nargs="?", const=True, help="alone: each set's own examples.jsonl")
    flags.add_prompting_flags(parser)
    add("--escalate-to", metavar="NAME", help="score a cascade: a larger model, for results below --min-confidence")
    flags.add_threshold_flag(parser, "a cascade's threshold, or FIELD=P for one field's; 0 leaves the field out")
    add("--loose", action="store_true", help="compare strings without letter case, spaces or punctuation")
    add("--precision", metavar="P", type=fraction, default=0.95, help="of whole rows, for a threshold (default: 0.95)")
    add("--report", metavar="FILE.html", type=Path, help="write a page with the mistakes, and with what changed")
    add("--json", action="store_true", help="print the figures as JSON")
    add("--out", metavar="FILE.jsonl", type=Path, help="a new file for each case's result, written as it comes")
    for flag, figure in THRESHOLDS.items():
        if flag.startswith("--min-"):
            add(flag, dest=flag, metavar="P", type=fraction, help=f"fail if {figure} is below this")
        else:
            add(flag, dest=flag, metavar="N", type=_count, help=f"fail if {figure} is above this")
    return parser


def _arguments(argv: Sequence[str] | None) -> Namespace:
    args = parser().parse_intermixed_args(argv)
    if isinstance(args.examples, str) and Path(args.examples).is_dir():  # The bare flag, just before a FOLDER.
        args.folders, args.examples = [Path(args.examples), *args.folders], True
    if not (args.folders or args.from_review):
        parser().error("Name the CASES: the folder of a labelled set, or a labelled file")
    is_general = OTHER_FIELDS in by_field_name(args.min_confidence)
    if is_general and args.escalate_to is None:
        parser().error("--min-confidence P goes with --escalate-to. For a suggested threshold, use --precision")
    if args.report:
        check_report_path("--report", args.report)
    return args


def _configs(args: Namespace) -> list[EvalConfig]:
    options: Any = {name: value for name, value in extraction_options(args).items() if name not in _PER_CONFIG}
    shared = EvalConfig(
        examples=args.examples or False,
        workflow=flags.workflow_from(args),
        options=options,
        schema=flags.schema_from(args),
        reading=ReadOptions(args.column, args.sheet, args.encoding),
        loose=args.loose,
        precision=args.precision,
    )
    return labelled_configs(
        [
            replace(shared, model=model, prompts=None if prompts == BUILT_IN else prompts)
            for model in dict.fromkeys(args.model or [None])
            for prompts in dict.fromkeys(args.prompts or [None])
        ]
    )


def _sets(args: Namespace, configs: list[EvalConfig]) -> list[LabelledSet]:
    sets = read_sets(args.folders, configs, args.limit)
    if args.from_review:
        from workflows.review.reviewer import Reviewer

        if (schema := configs[0].schema or configs[0].learnt_schema) is None:
            raise UsageError("Say which job's items to score, with --schema or --fields.")
        settled = Reviewer(store=args.store).examples(schema)
        lines = [one | {args.column or "text": one["text"]} for one in settled]
        sets.append(read_one("review queue", lines, EXTRACTION, configs, args.limit))
    if args.report and not any(one.kind == EXTRACTION for one in sets):
        raise UsageError("--report is for extraction, and none of these sets is of that kind.")
    return sets


@contextmanager
def _saving(file: Path | None) -> Iterator[Callable[[Record], object]]:
    if file is None:
        yield lambda record: None
        return
    try:
        out = open(file, "x", encoding="utf-8", errors="backslashreplace", buffering=1, opener=private_opener)  # noqa: SIM115
    except OSError as error:
        raise UsageError(
            f"Cannot make {file}: {error.strerror}. Give --out a new file in an existing folder."
        ) from None
    with out:
        try:
            yield lambda record: out.write(to_json({"version": FORMAT_VERSION, **record}) + "\n")
        finally:
            empty = not out.tell()
            out.close()
            if empty:
                file.unlink()


@command
def main(argv: Sequence[str] | None = None) -> int:
    args = _arguments(argv)
    configs = _configs(args)
    sets = _sets(args, configs)
    with (
        _saving(args.out) as save,
        progress_bar(len(configs) * sum(len(one.cases) for one in sets), unit="case") as bar,
    ):

        def on_case(record: Record) -> None:
            save(record)
            bar.update()

        results = run_sync(run_configs(sets, configs, on_case))
    bounds = {flag: bound for flag in THRESHOLDS if (bound := getattr(args, flag)) is not None}
    missed = list(missed_thresholds(results, bounds))
    if args.json:
        print_json(as_json(results, missed), indent=2)
    else:
        say("Model: " + ", ".join(dict.fromkeys(result.model or "none" for result in results)))
        print(as_text(results))
    if args.report:
        say(f"The report is in {write_evaluations(evaluations_of(results), args.report)}.")
    if faults := [fault for result in results for score in result.scores.values() for fault in score.faults]:
        say(f"The model gave no answer in {len(faults)} of the cases, which count as failed. The first: {faults[0]}")
    for line in missed:
        say(line)
    return FAILED if missed or faults else 0
