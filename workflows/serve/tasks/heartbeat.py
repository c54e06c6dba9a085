"""A replica's heartbeat, and the adoption of the tasks of replicas that have stopped."""

import logging
import time

from workflows.runs.store import Store
from workflows.serve.learning.worker import LearningWorker
from workflows.serve.metrics import Metrics
from workflows.serve.tasks.chat import ChatWorker
from workflows.serve.tasks.durable import DurableTasks
from workflows.serve.tasks.jobs import JobWorker

BEATS_IN_A_LEASE = 10

logger = logging.getLogger(__name__)


class Heartbeat:
    """Silence is counted in this replica's own heartbeats. So its own pause, or the store's, kills nobody."""

    def __init__(self, store: Store, durable: DurableTasks, metrics: Metrics) -> None:
        self._replicas, self._durable, self._metrics = store.replicas, durable, metrics
        self._last_seen: dict[str, tuple[int, int]] = {}
        """A replica's count, and for how many beats it has stood still."""

    def beat(self) -> None:
        counts = self._replicas.beat(self._durable.replica)
        for id, beats in counts.items():
            before, silent = self._last_seen.get(id, (0, 0))
            self._last_seen[id] = beats, silent + 1 if beats == before else 0
            if self._last_seen[id][1] >= BEATS_IN_A_LEASE:
                self._replicas.remove(id, beats)
        self._last_seen = {id: self._last_seen[id] for id in counts}

    def leave(self) -> None:
        self._replicas.remove(self._durable.replica)

    def sweep(self, chat: ChatWorker, jobs: JobWorker, learning: LearningWorker, keep_tasks: float) -> None:
        busy = self._durable.busy_replicas()  # First: a replica has its row before it has any task.
        if gone := busy - self._replicas.ids() - {self._durable.replica}:
            adopted = self._durable.adopt(gone)
            self._metrics.adopted.inc(adopted)
            logger.info("Adopted %d tasks of a server that has stopped.", adopted)
        chat.wake_decided()
        for stored in self._durable.given_up():
            if stored.task.kind in ("row", "learn") and stored.outcome is not None:
                (jobs if stored.task.kind == "row" else learning).give_up(stored.task, stored.outcome.body["error"])
            self._durable.close_task(stored.id)
            logger.warning("The run %s was cut short too often, and is given up.", stored.task.run_id)
        self._durable.forget(time.time() - keep_tasks)
