"""--workflow: a workflow of the user's own, in place of extraction."""

from argparse import ArgumentParser, Namespace
from typing import Any

from workflows.core.objects import load_object


def add_workflow_flag(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--workflow", metavar="FILE.py:NAME", help="your own LlamaIndex workflow, in place of extraction"
    )


def workflow_from(args: Namespace) -> Any:
    """The workflow, its class or a function that makes it. None if the flag was not given."""
    return None if args.workflow is None else load_object(args.workflow, what="workflow")
