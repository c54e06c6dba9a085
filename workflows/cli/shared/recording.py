"""Recording in the commands: on unless a flag or `TENON_RECORD` says otherwise."""

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from workflows.runs.settings import recording_mode

if TYPE_CHECKING:
    from workflows import Workflow
    from workflows.runs.store import Store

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
    from workflows.runs.api import record

    return record(workflow, store=False if args.no_record else args.store or True, text=not args.timings_only)


def store_for(args: Namespace) -> "Store | None":
    """The store in which the command may keep text, if there is one."""
    if args.no_record or args.timings_only or recording_mode() != "on":
        return None
    from workflows.runs.store import open_store

    return open_store(args.store)


def queue_unreadable(
    path: str | os.PathLike[str], error: object, args: Namespace, workflow: Any = None, *, index: str | None = None
) -> None:
    """Commit a review item for a file that cannot be read, or raise StoreError. It blocks.

    With the `workflow` that was to extract from it, the item can be retried. `index` names the index that it was
    meant for. The same file, unchanged, is queued once.
    """
    from workflows.runs.plain import plain
    from workflows.runs.review_entries import UNREADABLE, item_id

    if (store := store_for(args)) is None:
        return
    file, options = Path(path).absolute(), {} if workflow is None else plain(workflow.options())
    payload = {"path": str(file), "model": getattr(args, "model", None), "index": index}
    changed = file.stat().st_mtime_ns if os.access(file, os.F_OK) else None
    id = item_id(payload, changed, options)
    store.review.add(UNREADABLE, payload, reason=str(error), options=options, id=id)
