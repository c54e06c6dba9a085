"""In a notebook, the diagram of a run that takes long, with its current step lit.

A thread draws it, so it also shows a step that blocks the event loop. A cell has one diagram, for its oldest run.
"""

import sys
import threading
import time
from typing import Any

from workflows.runs.run_record import RunRecord

_SECONDS_BETWEEN_UPDATES = 1.0


class _CellDiagram:
    def __init__(self, cell: int) -> None:
        from IPython.display import display

        self.cell = cell
        self._runs: dict[str, RunRecord] = {}
        self._lock = threading.Lock()
        self._has_thread = False
        self._is_shown = False
        self._handle = display({}, raw=True, display_id=True)  # type: ignore[no-untyped-call]

    def add(self, run: RunRecord) -> None:
        with self._lock:
            self._runs[run.id] = run
            if not self._has_thread:
                self._has_thread = True
                threading.Thread(target=self._watch, name="tenon-diagram", daemon=True).start()

    def remove(self, run: RunRecord) -> None:
        with self._lock:
            self._runs.pop(run.id, None)
            if self._is_shown and not self._runs:
                self._is_shown = False
                self._handle.update({"text/plain": "", "text/html": ""}, raw=True)

    def _watch(self) -> None:
        while True:
            time.sleep(_SECONDS_BETWEEN_UPDATES)
            with self._lock:
                runs = list(self._runs.values())
                if not runs:
                    self._has_thread = False
                    return
            shown = _drawn(runs[0], others=len(runs) - 1)
            with self._lock:
                if self._runs:
                    self._is_shown = True
                    self._handle.update(shown, raw=True)


_latest: _CellDiagram | None = None


def cell_diagram() -> _CellDiagram | None:
    """The diagram of the cell that is running. None outside a notebook."""
    global _latest
    ipython = sys.modules.get("IPython")
    shell = ipython.get_ipython() if ipython else None
    if shell is None or not hasattr(shell, "kernel"):
        return None
    if _latest is None or _latest.cell != shell.execution_count:
        _latest = _CellDiagram(shell.execution_count)
    return _latest


def _drawn(run: RunRecord, others: int) -> dict[str, Any]:
    from workflows.render.environment import render
    from workflows.render.path import path_of

    running = [step for step in run.steps if step.status == "running"]
    html = render("notebook/live.html", run=run, path=path_of(run), running=running, others=others, now=time.time())
    names = ", ".join(step.name for step in running) or "waiting for an event"
    return {"text/html": html, "text/plain": f"{run.workflow}: {names}"}
