"""python -m workflows.ask"""

import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from typing import Any

from workflows.cli.shared.command import FAILED, Parser, command, print_json, say
from workflows.cli.shared.flags import add_encoding_flag, add_model_flag, fraction, iso_date, positive_int
from workflows.cli.shared.progress import progress_bar
from workflows.cli.shared.recording import add_recording_flags, add_store_flag, policy_from, recorded
from workflows.core.objects import load_object
from workflows.core.sync import run_sync

_INDEX = "a name, kept in TENON_HOME, or a folder (default: the name default)"


def parser() -> Parser:
    parser = Parser(
        "ask",
        "Answer a question from your documents, with the clause quoted, or say that there is none.\n"
        "First index them: python -m workflows.ask index FOLDER",
    )
    add = parser.add_argument
    add("question", nargs="+", metavar="QUESTION", help="the question, or - to read it from stdin")
    add("--index", metavar="NAME|FOLDER", help=_INDEX)
    add("--quotes-only", action="store_true", help="give the quotes with no wording of the model's own")
    add("--on", metavar="DATE", type=iso_date, help="the day asked about (default: the question's, else today)")
    add("--user", metavar="ID", help="who is asking, for --lookup")
    add("--role", metavar="NAME", action="append", default=[], help="a role of the asker; may be repeated")
    add("--department", metavar="NAME", action="append", default=[], help="a department of the asker; may be repeated")
    add("--lookup", metavar="FILE.py:function", help="fetches the asker's facts")
    add("--rule", metavar="FILE.py:function", action="append", default=[], help="a rule, or a list; may be repeated")
    add("--top-k", metavar="N", type=positive_int, help="clauses to retrieve (default: 6)")
    add("--min-evidence", metavar="P", type=fraction, help="decline below this, unless the model is sure")
    add("--prompts", metavar="FOLDER", help="your own prompt files, in place of the built-in ones")
    add("--json", action="store_true", help="print the whole answer, with its audit log")
    add_model_flag(parser)
    add_recording_flags(parser)
    return parser


def index_parser() -> Parser:
    parser = Parser(
        "ask index", "Index a folder of documents, such as PDF, Word or Markdown files, or update its index."
    )
    add = parser.add_argument
    add("folder", metavar="FOLDER")
    add("--index", metavar="NAME|FOLDER", help=_INDEX)
    add("--embedding", metavar="NAME", help="a hub id or a folder (default: the index's own, else from models.yaml)")
    add_encoding_flag(parser)
    add_store_flag(parser)
    parser.set_defaults(no_record=False, timings_only=False)
    return parser


def _index(args: Namespace) -> int:
    from workflows.ask.ingest.build import build_index

    def progress(names: list[str]) -> Iterator[str]:
        with progress_bar(len(names), unit="file") as bar:
            for name in names:
                yield name
                bar.update()

    options = {"embedding": args.embedding, "encoding": args.encoding, "store": policy_from(args).review_store or False}
    index = build_index(args.folder, args.index, progress=progress, **options)
    assert index.changes is not None
    counts = {
        "with a problem" if name == "problems" else name: len(files) for name, files in vars(index.changes).items()
    }
    say("Files: " + ", ".join(f"{count} {name}" for name, count in counts.items()) + ".")
    print(index.path)
    return FAILED if index.changes.problems else 0


def _ask(args: Namespace) -> int:
    from workflows.agent.user import ANONYMOUS, User
    from workflows.ask.index.clause import DEPARTMENT
    from workflows.ask.question import checked_question

    question = checked_question(sys.stdin.read() if args.question == ["-"] else " ".join(args.question))
    roles = [role.strip() for given in args.role for role in given.split(",")]
    roles += [DEPARTMENT + name for name in args.department]
    if len(args.user or "") > 200:
        parser().error("--user is longer than 200 characters")
    user = User(id=args.user or ANONYMOUS.id, roles=roles) if args.user or roles else None
    loaded = [load_object(name, what="rule") for name in args.rule]
    options: dict[str, Any] = {
        "lookup": args.lookup and load_object(args.lookup, what="lookup"),
        "rules": [rule for one in loaded for rule in (one if isinstance(one, list | tuple) else [one])],
        **{name: getattr(args, name) for name in ("quotes_only", "top_k", "min_evidence", "prompts")},
    }
    from workflows.ask.api import run_question
    from workflows.ask.workflow import AskWorkflow

    given = {name: value for name, value in options.items() if value is not None}
    workflow = recorded(AskWorkflow(args.index, llm=args.model, **given), args)
    answer = run_sync(run_question(workflow, question, user, args.on))
    if args.json:
        print_json(answer.model_dump(mode="json"), indent=2)
    else:
        print(answer)
    return 0


@command
def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    if words[:1] != ["index"] and (args := parser().parse_intermixed_args(words)).question[0] != "index":
        return _ask(args)
    words.remove("index")
    return _index(index_parser().parse_args(words))
