"""python -m workflows.runs: list, show, delete and prune recorded runs."""

import re
import sys
import time
from argparse import ArgumentTypeError, Namespace
from collections.abc import Sequence
from typing import TYPE_CHECKING, get_args

from workflows.cli.shared.command import Parser, command, print_json, say
from workflows.cli.shared.flags import positive_int
from workflows.cli.shared.recording import add_store_flag
from workflows.core.trace import RunStatus
from workflows.runs.errors import CorrectionsError
from workflows.runs.text import brief, local_time, run_lines, table

if TYPE_CHECKING:
    from workflows.runs.store import Store

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "": 86_400, "w": 604_800}


def age(text: str) -> float:
    if not (match := re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhdw]?)", text.strip().lower())):
        raise ArgumentTypeError(f'"{text}" is not an age such as 90m, 12h, 30d or 8w')
    return float(match[1]) * _SECONDS[match[2]]


def parser() -> Parser:
    top = Parser("runs", "Look at and delete recorded runs. To see one as a page: python -m workflows.draw ID")
    commands = top.add_subparsers(dest="command", metavar="COMMAND", required=True)

    one = commands.add_parser("list", help="the latest runs, newest first")
    one.add_argument("--limit", metavar="N", type=positive_int, default=20, help="how many (default: 20)")
    one.add_argument("--status", choices=get_args(RunStatus))
    one.add_argument("--workflow", metavar="NAME", help="part of the workflow's name")
    one.add_argument("--user", metavar="ID")
    one.add_argument("--search", metavar="WORDS", default="", help="words in a run's input, result or id")
    one.add_argument("--before", metavar="ID", help="the next page: the runs that are older than this one")
    one.add_argument("--json", action="store_true", help="one JSON object a line")

    one = commands.add_parser("show", help="one run, step by step")
    one.add_argument("id", metavar="ID")
    one.add_argument("--prompts", action="store_true", help="with the prompt of each model call")
    one.add_argument("--json", action="store_true", help="the whole record")

    one = commands.add_parser("delete", help="delete runs, open or not, from every place that holds their text")
    one.add_argument("ids", metavar="ID", nargs="+")
    one.add_argument("--force", action="store_true", help="do not ask before deleting reviewers' corrections")

    one = commands.add_parser("prune", help="delete old runs, sparing whatever is still open")
    one.add_argument("--older-than", metavar="AGE", type=age, default="30d", help="such as 12h or 8w (default: 30d)")
    one.add_argument("--settled", action="store_true", help="also old settled review items and conversations")
    one.add_argument("--dry-run", action="store_true", help="only count")
    for one in commands.choices.values():
        add_store_flag(one)
    return top


def _list(store: "Store", args: Namespace) -> None:
    filters = {name: getattr(args, name) for name in ("user", "status", "workflow", "search", "before")}
    runs = store.runs.summaries(limit=args.limit, **filters)
    if args.json:
        for summary in runs:
            print_json(summary.model_dump())
    elif runs:
        rows = [["ID", "STARTED", "WORKFLOW", "STATUS", "SECONDS", "TOKENS", "USER", "INPUT"]]
        for one in runs:
            seconds = "" if one.ended_at is None else f"{one.ended_at - one.started_at:.1f}"
            facts = [one.id, local_time(one.started_at), one.workflow, one.status, seconds, str(one.tokens)]
            rows.append([*facts, brief(one.user or ""), brief(one.preview, 40)])
        print(table(rows))
    else:
        say(f"No runs found in {store.database.name}.")


def _show(store: "Store", args: Namespace) -> None:
    found = store.runs.load(args.id)
    if args.json:
        print_json(found.model_dump(), indent=2)
    else:
        print(*run_lines(found, args.prompts), sep="\n")


def _delete(store: "Store", args: Namespace) -> None:
    from workflows.runs.store.deleting.by_id import delete_runs

    ids = set(args.ids)
    try:
        count = delete_runs(store.database, ids, force=args.force)
    except CorrectionsError as error:
        if not _is_confirmed(str(error)):
            error.add_note("Nothing was deleted. To delete them too, add --force.")
            raise
        count = delete_runs(store.database, ids, force=True)
    others = f", and {count - len(ids):,} more that held the same text" if count > len(ids) else ""
    say(f"Deleted {_runs(len(ids))}{others}.")


def _is_confirmed(warning: str) -> bool:
    if not sys.stdin.isatty():
        return False
    say(f"{warning} Delete them? [y/N]")
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _prune(store: "Store", args: Namespace) -> None:
    from workflows.runs.store.deleting.retention import prune

    pruned = prune(store.database, time.time() - args.older_than, settled=args.settled, dry_run=args.dry_run)
    say(f"{'Would delete' if args.dry_run else 'Deleted'} {_runs(pruned.deleted)}; spared {pruned.spared} still open.")


def _runs(count: int) -> str:
    return f"{count:,} run{'' if count == 1 else 's'}"


@command
def main(argv: Sequence[str] | None = None) -> int:
    args = parser().parse_args(argv)
    from workflows.runs.store import open_store

    store = open_store(args.store)
    store.flush()
    actions = {"list": _list, "show": _show, "delete": _delete, "prune": _prune}
    actions[args.command](store, args)
    return 0
