"""record, recording, load_run and last_run."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeAlias, TypeVar

from workflows import Workflow
from workflows.core.errors import UsageError
from workflows.plugins import get_current_runtime
from workflows.runs import recent
from workflows.runs.errors import NotFoundError
from workflows.runs.run_record import RunRecord
from workflows.runs.runtime import RecordingPolicy, RecordingRuntime, attach, recording_runtime_of, without_recording
from workflows.runs.settings import recording_mode, wants_telemetry
from workflows.runtime.types.plugin import Runtime

if TYPE_CHECKING:
    from workflows.runs.store import Store

W = TypeVar("W", bound=Workflow)
Location: TypeAlias = "str | os.PathLike[str] | Store"


def record(workflow: W, *, store: "Location | bool" = True, text: bool = True, user: str | None = None) -> W:
    """Record every later run of `workflow`, and return it.

    `store` is True for the default store, a SQLite file, a PostgreSQL URL, or False to write nothing.
    With `text=False`, only names, times and token counts are kept. `TENON_RECORD=off` or `timings` overrides both.
    Runs belong to `user`, or else to the `user` of their start event.
    """
    if not isinstance(workflow, Workflow):
        given = f"the class {workflow.__name__}" if isinstance(workflow, type) else f"a {type(workflow).__name__}"
        raise UsageError(f"record takes a Workflow instance, not {given}.")
    attach(workflow, policy_for(store, text, user))
    return workflow


@contextmanager
def recording(*, store: "Location | bool" = True, text: bool = True, user: str | None = None) -> Iterator[None]:
    """Record every workflow that is created in this block, including those that `extract` and `ask` create."""
    runtime = RecordingRuntime(without_recording(get_current_runtime()), policy_for(store, text, user))
    with Runtime.registering(runtime):  # A decorator's own `registering` would choose the runtime inside it.
        yield


def load_run(id: str, *, store: "Location | None" = None) -> RunRecord:
    """Return a run by its id. It is one of the last 100 runs of this process, or one in the store."""
    if store is None and (run := recent.get(id)):
        return run
    from workflows.runs.store import open_store

    return open_store(store).runs.load(id)


def last_run(workflow: Workflow | None = None) -> RunRecord:
    """Return the latest run that this process recorded, of any workflow or of the one given."""
    if workflow is None:
        run = recent.find(lambda _: True)
    else:
        runtime = recording_runtime_of(workflow)
        run = runtime.last.get(workflow) if runtime else None
    if run is None:
        raise NotFoundError("No run has been recorded yet. Call record(workflow) before running it.")
    return run


def policy_for(store: "Location | bool", text: bool = True, user: str | None = None) -> RecordingPolicy:
    mode = recording_mode()
    if wants_telemetry():
        from workflows.runs.telemetry import export_once

        export_once()
    text = text and mode != "timings"
    if store is False or mode == "off":
        return RecordingPolicy(None, text, user)
    from workflows.runs.store import open_store

    return RecordingPolicy(open_store(None if store is True else store), text, user)
