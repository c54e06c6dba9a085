"""The last runs of this process, so that they can be drawn whether or not they were stored."""

import threading
from collections import OrderedDict
from collections.abc import Callable

from workflows.runs.run_record import RunRecord

KEPT_RUNS = 100

_runs: OrderedDict[str, RunRecord] = OrderedDict()
_lock = threading.Lock()


def remember(run: RunRecord) -> None:
    with _lock:
        _runs[run.id] = run
        _runs.move_to_end(run.id)
        if len(_runs) > KEPT_RUNS:
            _runs.popitem(last=False)


def get(id: str) -> RunRecord | None:
    return _runs.get(id)


def find(matches: Callable[[RunRecord], bool]) -> RunRecord | None:
    """The latest that matches."""
    return next(reversed(find_all(matches)), None)


def find_all(matches: Callable[[RunRecord], bool]) -> list[RunRecord]:
    with _lock:
        return list(filter(matches, _runs.values()))
