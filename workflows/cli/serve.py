"""python -m workflows.serve, with its `mcp` and `keys owner|add|list|revoke`"""

import os
import re
import sys
from argparse import ArgumentTypeError, Namespace
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from workflows.cli.shared import flags
from workflows.cli.shared.agents import load_agent
from workflows.cli.shared.command import Parser, command, print_json, say
from workflows.cli.shared.flags import positive_int
from workflows.cli.shared.recording import add_store_flag
from workflows.core.errors import UsageError
from workflows.core.objects import load_object
from workflows.runs.text import local_time, table
from workflows.serve.http.owner import owner_key, sign_in_link
from workflows.serve.settings import Settings

if TYPE_CHECKING:
    from workflows.ask.workflow import AskWorkflow

_MORE = """To print your own key, or to make and revoke keys for others: python -m workflows.serve keys --help
To serve MCP on stdio: python -m workflows.serve mcp --help"""


def port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise ArgumentTypeError(f'"{text}" is not a port from 0 to 65535')
    return int(text)


def host_name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9._-]+", text):
        raise ArgumentTypeError(f'"{text}" is not a bare host name, such as tenon.example.com')
    return text


def name(text: str) -> str:
    if not (0 < len(text) <= 200 and text.isprintable() and text == text.strip()):
        raise ArgumentTypeError("it must have 1 to 200 printable characters")
    return text


def parser() -> Parser:
    parser = Parser("serve", "Serve the HTTP API and the web page.", epilog=_MORE)
    add = parser.add_argument
    add("--host", metavar="ADDRESS", default=Settings.host, help="any but loopback needs keys (default: %(default)s)")
    add("--port", metavar="N", type=port, default=Settings.port, help="0 takes a free one (default: %(default)s)")
    add("--allow-host", metavar="NAME", type=host_name, action="append", default=[], help="a name to answer to")
    add("--agent", metavar="FILE.py:agent", help="your own GuardedAgent (default: the support assistant)")
    add("--max-runs", metavar="N", type=positive_int, default=Settings.max_runs, help="at once (default: %(default)s)")
    add(
        "--rate", metavar="N", type=positive_int, default=Settings.rate, help="a user's requests a minute (%(default)s)"
    )
    return _with_shared_flags(parser)


def mcp_parser() -> Parser:
    about = "Serve MCP on stdio. If the store has API keys, put yours in TENON_API_KEY."
    return _with_shared_flags(Parser("serve mcp", about))


def _with_shared_flags(parser: Parser) -> Parser:
    flags.add_model_flag(parser)
    add_store_flag(parser)
    parser.add_argument(
        "--index", metavar="NAME|FOLDER|FILE.py:workflow", help="a policy index, or your own AskWorkflow"
    )
    flags.add_schema_flags(parser)
    flags.add_workflow_flag(parser)
    flags.add_extraction_flags(parser)
    return parser


def keys_parser() -> Parser:
    top = Parser("serve keys", "API keys. Every request needs one. Changes hold within a second.")
    add = top.add_subparsers(metavar="COMMAND", required=True, dest="action").add_parser
    owner = add("owner", help="print the owner's key, which works only on this machine")
    owner.add_argument(
        "--link",
        metavar="URL",
        nargs="?",
        const=f"http://{Settings.host}:{Settings.port}",
        help="print a link that signs in to the server at URL (default: %(const)s)",
    )
    new = add("add", help="make a key, and print it this once")
    new.add_argument("user", metavar="USER", type=name)
    new.add_argument("--role", metavar="ROLE", type=name, action="append", default=[], help="repeat it for more")
    listing = add("list", help="every key's id, user and roles")
    listing.add_argument("--json", action="store_true", help="one JSON object a line")
    revoke = add("revoke", help="end a key")
    revoke.add_argument("id", metavar="ID")
    for one in (new, listing, revoke):
        add_store_flag(one)
    return top


def _keys(args: Namespace) -> None:
    if args.action == "owner":
        print(sign_in_link(args.link.rstrip("/")) if args.link else owner_key())
        return
    from workflows.runs.store import open_store

    keys = open_store(args.store).keys
    if args.action == "add":
        id, secret = keys.add(args.user, args.role)
        print(secret)
        say(f"That is key {id}, for {args.user}. It cannot be shown again.")
    elif args.action == "revoke":
        keys.revoke(args.id)
        say(f"Key {args.id} is revoked.")
    elif args.json:
        for key in keys.all():
            print_json(key.model_dump())
    else:
        rows = [["ID", "USER", "ROLES", "MADE", "REVOKED"]]
        for key in keys.all():
            revoked = local_time(key.revoked_at) if key.revoked_at else ""
            rows.append([key.id, key.user, ", ".join(key.roles), local_time(key.created_at), revoked])
        print(table(rows))


def _ask(args: Namespace) -> "AskWorkflow | None":
    from workflows.ask.index.storage import index_file

    if args.index is None and not index_file(None).is_file():
        return None
    from workflows.ask.workflow import AskWorkflow

    if not re.search(r"\.py(:|$)", args.index or ""):
        return AskWorkflow(args.index, llm=args.model, prompts=args.prompts)
    workflow = load_object(args.index, what="AskWorkflow")
    if not isinstance(workflow, AskWorkflow):
        raise UsageError(f"{args.index} is a {type(workflow).__name__}, not an AskWorkflow.")
    workflow.llm = args.model or workflow.llm
    return workflow


@command
def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    if argv and argv[0] == "keys":
        _keys(keys_parser().parse_args(argv[1:]))
        return 0
    on_stdio = bool(argv) and argv[0] == "mcp"
    args = mcp_parser().parse_args(argv[1:]) if on_stdio else parser().parse_args(argv)
    if args.store is not None:  # So that an operator's own support agent keeps its tickets there too.
        os.environ["TENON_STORE"] = args.store
    extraction = flags.extraction_arguments(args)
    settings = Settings(llm=args.model, extraction=extraction, workflow=flags.workflow_from(args), ask=_ask(args))
    if on_stdio:
        from workflows.serve.mcp.stdio import serve_stdio

        serve_stdio(settings)
        return 0
    agent = None if args.agent in (None, "support") else load_agent(args.agent, args.model)
    limits = {"max_runs": args.max_runs, "rate": args.rate}
    from workflows.serve.server import serve

    serve(replace(settings, host=args.host, port=args.port, allowed_hosts=args.allow_host, agent=agent, **limits))
    return 0
