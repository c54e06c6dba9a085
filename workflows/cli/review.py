"""python -m workflows.review: work the review queue, replay a run, or rerun it from a step."""

from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Sequence

from workflows.cli.shared.command import Parser, command
from workflows.cli.shared.flags import add_encoding_flag, add_extraction_flags, add_model_flag, add_schema_flags
from workflows.cli.shared.recording import add_store_flag


def assignment(text: str) -> tuple[str, str]:
    place, equals, value = text.partition("=")
    if not (place and equals):
        raise ArgumentTypeError(f'"{text}" is not like /city=成都市')
    return "/" + place.removeprefix("/"), value


def parser() -> Parser:
    top = Parser("review", "Settle the results that wait for a person, export them as examples, or run a run again.")
    commands = top.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def add(name: str, help: str) -> ArgumentParser:
        one = commands.add_parser(name, help=help, description=f"{help[0].upper()}{help[1:]}.")
        add_store_flag(one)
        return one

    one = add("list", "what waits, oldest first")
    one.add_argument("--all", action="store_true", help="settled items too")
    one.add_argument("--kind", metavar="KIND", help="such as needs_review, out_of_attempts or unreadable")
    one.add_argument("--user", metavar="ID")
    one.add_argument("--json", action="store_true", help="one JSON object a line")

    one = add("show", "one item, with its text and its value or attempts")
    one.add_argument("id", metavar="ID")
    one.add_argument("--json", action="store_true", help="the whole item, with its schema")

    one = add("accept", "take the value as it stands")
    one.add_argument("ids", metavar="ID", nargs="+")
    add_schema_flags(one)

    one = add("correct", "give the right value, which is validated; --schema FILE.py:Class adds your validators")
    one.add_argument("id", metavar="ID")
    one.add_argument("value", metavar="JSON|FILE.json|-", nargs="?")
    one.add_argument(
        "--set", metavar="POINTER=VALUE", type=assignment, action="append", default=[], help="change one field"
    )
    one.add_argument("--overrule", action="store_true", help="keep quoted values that the text does not have")
    one.add_argument("--text", metavar="TEXT", help="the text of a file that could not be read")
    add_schema_flags(one)

    one = add("answer", "answer the question of a waiting run; `show` lists the fields")
    one.add_argument("id", metavar="ID")
    one.add_argument("value", metavar="JSON|FILE.json|-", nargs="?")
    one.add_argument("--set", metavar="FIELD=VALUE", type=assignment, action="append", default=[], help="one field")

    one = add("retry", "extract again, with the recorded options unless a flag changes them")
    one.add_argument("ids", metavar="ID", nargs="+")
    one.add_argument("--file", metavar="FILE", help="read this in place of a file that could not be read")
    for add_flags in (add_model_flag, add_schema_flags, add_extraction_flags, add_encoding_flag):
        add_flags(one)

    add("dismiss", "close an item with no value").add_argument("ids", metavar="ID", nargs="+")

    one = add("export", "accepted and corrected items as an examples file; --schema keeps those of one job")
    one.add_argument("--out", metavar="FILE.jsonl", help="default: stdout")
    one.add_argument("--overwrite", action="store_true", help="replace the file if it exists")
    add_schema_flags(one)

    _add_run_flags(
        add("replay", "run a run again on its recorded replies, and show where it departs (then exit with 1)")
    )

    one = add("rerun", "go on with a run from one of its steps, with today's code and a live model")
    _add_run_flags(one)
    one.add_argument(
        "--from", dest="step", metavar="STEP", help="such as check, or check:2; leave it out once a rerun is answered"
    )
    one.add_argument(
        "--set", metavar="FIELD=VALUE", type=assignment, action="append", default=[], help="change that step's event"
    )
    add_model_flag(one)
    return top


def _add_run_flags(one: ArgumentParser) -> None:
    one.add_argument("id", metavar="RUN_ID")
    one.add_argument("--workflow", metavar="NAME|FILE.py:name", help="needed for an agent or a workflow of your own")
    one.add_argument("--flow", metavar="FILE.html", help="draw the new run")
    one.add_argument("--json", action="store_true")
    add_schema_flags(one)
    add_extraction_flags(one)


@command
def main(argv: Sequence[str] | None = None) -> int:
    args = parser().parse_args(argv)
    from workflows.cli.reviewing import COMMANDS

    return COMMANDS[args.command](args)
