"""python -m workflows.draw"""

import sys
from collections.abc import Sequence
from functools import partial

from workflows import Workflow
from workflows.cli.shared.command import Parser, command, say
from workflows.cli.shared.recording import add_store_flag
from workflows.core.errors import UsageError
from workflows.core.objects import load_object

NAMES = {
    "extract": "workflows.extract:StructuredOutputWorkflow",
    "agent": "workflows.agent:GuardedAgent",
    "support": "workflows.agent:GuardedAgent",  # The assistant is that agent, with tools of its own.
    "ask": "workflows.ask:AskWorkflow",
    "learn": "workflows.learn:LearningWorkflow",
}


@command
def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser("draw", "Draw a workflow, a recorded run, or two runs side by side, as a page that works offline.")
    parser.add_argument("subject", metavar="NAME|FILE.py:Class|RUN_ID", help=f"NAME is one of {', '.join(NAMES)}")
    parser.add_argument("other", metavar="RUN_ID", nargs="?", help="a second run, to compare with the first")
    parser.add_argument("--out", metavar="FILE.html", help="where to write the page (default: stdout)")
    add_store_flag(parser)
    args = parser.parse_args(argv)

    from workflows.draw.page import page_of
    from workflows.render.environment import write_page
    from workflows.runs import load_run

    is_workflow = args.subject in NAMES or args.subject.endswith(".py") or ":" in args.subject
    subject: object
    if args.other is not None:
        subject = [_run(args.subject, args.store), _run(args.other, args.store)]
    elif is_workflow:
        subject = _workflow(args.subject)
    else:
        subject = _run(args.subject, args.store)
    page = page_of(subject, partial(load_run, store=args.store))
    if args.out in (None, "-"):
        sys.stdout.write(page)
        if sys.stdout.isatty():
            say("To save this page, add --out flow.html.")
    else:
        say(f"Wrote {write_page([page], args.out)}")
    return 0


def _workflow(argument: str) -> object:
    found = load_object(argument, NAMES, what="workflow")
    if not issubclass(found if isinstance(found, type) else type(found), Workflow):
        raise UsageError(f"{argument} is not a LlamaIndex Workflow or its class.")
    return found


def _run(run_id: str, store: str | None) -> object:
    from workflows.runs import load_run
    from workflows.runs.errors import NotFoundError

    try:
        return load_run(run_id, store=store)
    except NotFoundError as error:
        raise UsageError(f"{error} To draw a workflow, give one of {', '.join(NAMES)}, or FILE.py:Class.") from None
