"""python -m workflows.agent NAME|FILE.py:agent [MESSAGE]"""

import uuid
from argparse import Namespace
from collections.abc import Sequence
from typing import TYPE_CHECKING

from workflows.cli.shared.agents import load_agent
from workflows.cli.shared.command import FAILED, Parser, command, say
from workflows.cli.shared.flags import add_model_flag
from workflows.core.errors import InputError, UsageError

if TYPE_CHECKING:
    from workflows.agent.turn import Turn
    from workflows.agent.workflow import GuardedAgent


def parser() -> Parser:
    parser = Parser("agent", "Chat with an agent, see its calls, and approve them. End with Ctrl-D or `exit`.")
    add = parser.add_argument
    add("agent", metavar="NAME|FILE.py:agent", help="support, or your own GuardedAgent or a function that makes one")
    add("message", metavar="MESSAGE", nargs="?", help="say only this, and exit")
    add_model_flag(parser)
    add("--user", metavar="ID", default="guest", help="who you are (default: guest)")
    add("--role", metavar="ROLE", action="append", default=[], help="a role that you have; repeat it for more")
    add("--conversation", metavar="ID", help="a conversation to begin or go on with (default: a new one)")
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument("--approvals", action="store_true", help="answer the requests that wait for you, and exit")
    instead.add_argument("--resume", metavar="TURN", help="go on with a paused turn, and exit")
    add("--flow", metavar="FILE.html", help="draw the last run")
    support = parser.add_argument_group("for support")
    support.add_argument("--orders", metavar="FILE.db", help="your orders, in SQLite (default: sample data)")
    support.add_argument("--index", metavar="FOLDER", help="a policy index to answer from")
    return parser


def _agent(args: Namespace) -> "GuardedAgent":
    given = {name: value for name in ("orders", "index") if (value := getattr(args, name)) is not None}
    if given and args.agent != "support":
        raise UsageError(f"--{min(given)} is for the support assistant only.")
    if args.agent == "support":
        given["llm"] = args.model  # Its policy tool asks the model too.
    return load_agent(args.agent, args.model, **given)


@command
def main(argv: Sequence[str] | None = None) -> int:
    args = parser().parse_intermixed_args(argv)
    if args.message is not None and (args.approvals or args.resume):
        parser().error("A MESSAGE cannot go with --approvals or --resume")
    if not 0 < len(args.user) <= 200:
        parser().error("--user must have 1 to 200 characters")
    from workflows.agent.user import User
    from workflows.cli.terminal import Terminal
    from workflows.render.page_path import check_page_path
    from workflows.runs import last_run, record

    if args.flow:
        check_page_path(args.flow)
    agent = record(_agent(args))
    one_off = args.message is not None or args.resume
    conversation = args.conversation or (None if one_off else uuid.uuid4().hex[:8])
    terminal = Terminal(agent, User(id=args.user, roles=args.role), conversation)
    turns: list[Turn] = []
    if args.approvals:
        terminal.answer_all()
    elif one_off:
        turns.append(terminal.resume(args.resume) if args.resume else terminal.say(args.message))
    else:
        say(f"Conversation {conversation}. End it with Ctrl-D or `exit`.")
        while (line := terminal.ask("> ")) not in (None, "exit", "quit"):
            try:
                turns += [terminal.say(line)] if line else []
            except InputError as error:
                say(f"error: {error}")
    if args.flow and turns:
        from workflows.draw import draw

        draw(last_run(agent), args.flow)
    return FAILED if any(turn.status == "failed" for turn in turns) else 0
