"""Recording in the commands: on unless a flag or `TENON_RECORD` says otherwise."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from workflows import Workflow
    from workflows.runs.runtime import RecordingPolicy

W = TypeVar("W", bound="Workflow")


def add_store_flag(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--store",
        metavar="FILE|URL",
        help="a SQLite file or a postgresql:// URL (default: TENON_STORE, else tenon.db in TENON_HOME)",
    )


def add_recording_flags(parser: ArgumentParser) -> None:
    add_store_flag(parser)
    add = parser.add_argument
    add("--no-record", action="store_true", help="write nothing to the store (or set TENON_RECORD=off)")
    add("--timings-only", action="store_true", help="record times and tokens, no text (or set TENON_RECORD=timings)")


def recorded(workflow: W, args: Namespace) -> W:
    """`workflow`, recording as the flags say. Even with --no-record, `load_run` finds its last runs to draw them."""
    from workflows.runs.runtime import attach

    attach(workflow, policy_from(args))
    return workflow


def policy_from(args: Namespace) -> "RecordingPolicy":
    from workflows.runs.api import policy_for

    return policy_for(False if args.no_record else args.store or True, text=not args.timings_only)
