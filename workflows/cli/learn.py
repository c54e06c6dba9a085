"""Train a small model on labelled examples, so that it is good at one extraction job.

It chooses a method, prints F1 on examples that the model had not seen, and writes a folder to use as --model.
Exit codes: 0 done, 1 training failed, 2 misuse or bad examples, 130 interrupted.
"""

import asyncio
from collections.abc import Sequence
from typing import Any

from workflows.cli.shared import flags
from workflows.cli.shared.command import Parser, command, print_json, say
from workflows.cli.shared.progress import progress_bar
from workflows.cli.shared.recording import add_store_flag

_EXAMPLES = """examples:
  python -m workflows.learn examples.jsonl --schema schema.json --out my-extractor
  python -m workflows.learn corrected.xlsx --column body --schema TicketInfo --out my-extractor
  python -m workflows.learn invoices/booked.xlsx --schema Invoice --precision 0.9 --out my-extractor
  python -m workflows.learn --from-review --schema TicketInfo --out my-extractor
  python -m workflows.learn texts.csv --teacher qwen2.5-7b --schema TicketInfo --out my-extractor
  python -m workflows.extract tickets.csv --model my-extractor"""


def build_parser() -> Parser:
    parser = Parser("learn", __doc__, epilog=_EXAMPLES)
    add, share = parser.add_argument, flags.fraction
    add(
        "examples",
        nargs="*",
        type=flags.path,
        metavar="EXAMPLES",
        help="JSONL or a table, of texts or files; with --teacher, any texts",
    )
    flags.add_schema_flags(parser)
    add("--method", choices=("auto", "encoder", "crf", "lora"), help="what to train (default: auto)")
    add("--model", metavar="NAME", help="the base model for lora (default: TENON_MODEL), or the encoder")
    add("--out", metavar="FOLDER", required=True, help="where to write the learnt model")
    add("--overwrite", action="store_true", help="replace the learnt model that is there")
    add("--from-review", action="store_true", help="also learn what the review queue has settled")
    add_store_flag(parser)
    add("--teacher", metavar="NAME", help="a larger model, to label the texts that have no label")
    add("--teacher-confidence", metavar="P", type=share, help="keep only its results with every field this sure")
    add("--instructions", metavar="TEXT", help="words for lora's prompt, and the teacher's")
    flags.add_table_flags(parser)
    add(
        "--epochs",
        metavar="N",
        type=flags.positive_int,
        help="lora's passes over the examples (default: by their number)",
    )
    add(
        "--hold-back",
        metavar="P",
        type=share,
        help="the share of examples to score on (default: 0.2 a fold; lora: 0.15)",
    )
    add("--precision", metavar="P", type=share, help="the share of accepted rows to be wholly right (default: 0.95)")
    flags.add_threshold_flag(parser, "FIELD=P gives a field a threshold of its own; 0 leaves it out of the decision")
    add("--seed", metavar="N", type=int, help="for the examples held back, and for training (default: 0)")
    add("--json", action="store_true", help="print the scores as JSON")
    return parser


@command
def main(argv: Sequence[str] | None = None) -> int:
    parser = build_parser()
    args = parser.parse_intermixed_args(argv)
    if not (args.examples or args.from_review):
        parser.error("Give a file of examples, or --from-review")
    if (schema := flags.schema_from(args)) is None:
        parser.error("Say what to learn, with --schema or --fields")

    from workflows.learn.api import run_with_progress
    from workflows.learn.options import LearningOptions
    from workflows.learn.workflow import LearningWorkflow

    given = vars(args) | {"llm": args.model, "from_review": args.from_review and (args.store or True)}
    options: dict[str, Any] = {name: given[name] for name in LearningOptions.__annotations__ if given[name] is not None}
    workflow = LearningWorkflow(schema, out=args.out, **options)
    report = asyncio.run(run_with_progress(workflow, args.examples, _bar))
    if args.json:
        print_json(report.model_dump(mode="json", exclude={"scored"}), indent=2)
    else:
        print(report)
    return 0


def _bar(stage: str, total: int, unit: str) -> Any:
    say(f"{stage.capitalize()}: {total:,} {unit}s.")
    return progress_bar(total, unit=unit)
