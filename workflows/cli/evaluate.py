"""python -m workflows.evaluate FOLDER..."""

from argparse import ArgumentTypeError, Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from workflows.cli.shared.command import FAILED, Parser, command, print_json, say
from workflows.cli.shared.flags import extraction_options, fraction, positive_int
from workflows.cli.shared.progress import progress_bar
from workflows.core.errors import UsageError
from workflows.core.pointer import to_json
from workflows.core.sync import run_sync
from workflows.evaluate.kinds import THRESHOLDS
from workflows.evaluate.report import FORMAT_VERSION, as_json, as_text, missed_thresholds
from workflows.evaluate.runner import read_sets, run_configs
from workflows.evaluate.scorer import EvalConfig, Record

BUILT_IN = "built-in"
_PER_CONFIG = ("examples", "prompts")  # These flags mean more here than the options of the same name.


def _count(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f'"{text}" is not a whole number')
    return int(text)


def parser() -> Parser:
    parser = Parser("evaluate", "Score a model on labelled sets. Exits with 1 if a threshold is missed.")
    add = parser.add_argument
    add("folders", metavar="FOLDER", nargs="*", type=Path, help="a labelled set, or a folder of them")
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
    add("--examples", metavar="FILE.jsonl", nargs="?", const=True, help="alone: each set's own examples.jsonl")
    add("--instructions", metavar="TEXT", help="what else the model should know about the job")
    add("--max-attempts", metavar="N", type=positive_int, help="replies to try for each text (default: 5)")
    add("--locale", metavar="NAME", help="how the texts write numbers and dates, such as de or en-GB")
    add("--passages", action="store_true", default=None, help="read only each field's likely passages of a long text")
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
    if not args.folders:
        parser().error("Name the FOLDER of a labelled set")
    return args


@contextmanager
def _saving(file: Path | None) -> Iterator[Callable[[Record], object]]:
    if file is None:
        yield lambda record: None
        return
    try:
        out = file.open("x", encoding="utf-8", errors="backslashreplace", buffering=1)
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
    options: Any = {name: value for name, value in extraction_options(args).items() if name not in _PER_CONFIG}
    configs = [
        EvalConfig(model, None if prompts == BUILT_IN else prompts, args.examples or False, options)
        for model in dict.fromkeys(args.model or [None])
        for prompts in dict.fromkeys(args.prompts or [None])
    ]
    sets = read_sets(args.folders, configs, args.limit)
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
    if faults := [fault for result in results for score in result.scores.values() for fault in score.faults]:
        say(f"The model gave no answer in {len(faults)} of the cases, which count as failed. The first: {faults[0]}")
    for line in missed:
        say(line)
    return FAILED if missed or faults else 0
