"""Tasks on DBOS, which commits each before it runs, queues those that wait, and keeps their outcomes.

A task is one DBOS workflow, with a whole LlamaIndex run inside it. What is cut short begins again: an extraction
has no side effects, and a turn goes on from the state that the agent saves before each of its own.
"""

import asyncio
import json
import logging
import sqlite3
import time
from collections.abc import Awaitable, Callable, Collection
from contextlib import closing
from contextvars import Context
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from dbos import DBOS, DBOSConfig, Queue, Serializer, SetEnqueueOptions, SetWorkflowID, WorkflowStatus

from workflows.core.errors import UsageError, one_line
from workflows.runs.store.database import FROZEN_AFTER, Database
from workflows.runs.store.deleting.tasks import SCHEMA, ErasingConnection, tasks_file
from workflows.runs.store.tables import encode
from workflows.serve.tasks.task import FORMAT_VERSION, Task, TaskOutcome, new_id

MAX_RECOVERIES = 10
_GIVEN_UP = "MAX_RECOVERY_ATTEMPTS_EXCEEDED"
_OPEN = ("PENDING", "ENQUEUED", "DELAYED")
_PER_SWEEP = 500


@dataclass(frozen=True)
class StoredTask:
    id: str
    task: Task
    outcome: TaskOutcome | None
    is_ours: bool
    """Whether this process is the one that is to run it now."""


class _JsonSerializer(Serializer):
    """DBOS would pickle, and so run whatever can be written to its database."""

    def serialize(self, data: Any) -> str:
        return encode({"error": one_line(data)} if isinstance(data, BaseException) else data)

    def deserialize(self, serialized_data: str) -> Any:
        return json.loads(serialized_data)

    def name(self) -> str:
        return "tenon_json"


class DurableTasks:
    """One to a process. Methods that are not async block, and raise StoreError."""

    def __init__(
        self, database: Database, run: Callable[[str, Task], Awaitable[TaskOutcome]], rows_at_once: int
    ) -> None:
        if database.is_sqlite and database.file is None:
            raise UsageError("A server needs a store that lasts: a SQLite file or a PostgreSQL URL.")
        self.replica = new_id()
        self.rows_at_once = rows_at_once
        self._database = database

        @DBOS.workflow(name="task", max_recovery_attempts=MAX_RECOVERIES)
        async def workflow(task: dict[str, Any]) -> dict[str, Any]:
            id = str(DBOS.workflow_id)

            async def apart() -> TaskOutcome:
                return await run(id, Task.model_validate(task))

            # In a context of its own, or DBOS would take each call made inside for a step to replay.
            return (await asyncio.create_task(apart(), context=Context())).model_dump(mode="json")

        self._workflow = workflow
        self._rows = Queue("rows", worker_concurrency=rows_at_once, polling_interval_sec=0.25)
        self._turns = Queue("turns", partition_concurrency=1, polling_interval_sec=0.25)

    def launch(self) -> None:
        """Call it on the loop that is to run the tasks."""
        config: DBOSConfig = {
            "name": "tenon",
            # DBOS runs a task only under the version that made it, so this follows the format, not the release.
            "application_version": f"tasks-{FORMAT_VERSION}",
            "executor_id": self.replica,
            "serializer": _JsonSerializer(),
            "log_level": "ERROR",
            "run_admin_server": False,
            "use_listen_notify": False,
        }
        with self._database.explained():
            DBOS(config=config | self._database_config())
            DBOS.launch()
        logging.getLogger("dbos").propagate = False

    def close(self) -> None:
        DBOS.destroy()

    async def start(self, id: str, task: Task) -> None:
        """Commit the task and run it here. If `id` exists, nothing happens."""
        with self._database.explained(), SetWorkflowID(id):
            await DBOS.start_workflow_async(self._workflow, task.model_dump(mode="json"))

    def queue_rows(self, id: str, task: Task) -> None:
        """If `id` exists, nothing happens."""
        with self._database.explained(), SetWorkflowID(id):
            self._rows.enqueue(self._workflow, task.model_dump(mode="json"))

    def queue_later(self, id: str, task: Task, turn: str, at: float) -> None:
        """It runs at that time or when it is woken, on any replica, and never beside another of the same turn."""
        options = SetEnqueueOptions(queue_partition_key=turn, delay_seconds=max(at - time.time(), 0))
        with self._database.explained(), SetWorkflowID(id), options:
            self._turns.enqueue(self._workflow, task.model_dump(mode="json"))

    def delayed(self) -> list[str]:
        return [one.workflow_id for one in self._list(status="DELAYED")]

    def wake(self, id: str) -> None:
        with self._database.explained():
            DBOS.set_workflow_delay(id, delay_seconds=0)

    def find(self, id: str) -> StoredTask | None:
        return next(map(self._stored, self._list(workflow_ids=[id], whole=True)), None)

    def has_any(self, ids: list[str]) -> bool:
        return bool(ids and self._list(workflow_ids=ids, limit=1))

    def has_queued_rows(self) -> bool:
        return bool(self._list(status="ENQUEUED", queue_name=self._rows.name, limit=1))

    def busy_replicas(self) -> set[str]:
        return {one.executor_id for one in self._list(status="PENDING") if one.executor_id}

    def adopt(self, replicas: Collection[str]) -> int:
        """Put their unfinished tasks back in the queues."""
        # Not `resume_workflows`: that would also take a task from whoever has adopted it a moment before, and it
        # resets the count of recoveries that stops a task from killing one replica after another.
        with self._database.explained():
            return len(DBOS._recover_pending_workflows(list(replicas)))

    def requeue(self, id: str) -> None:
        with self._database.explained():
            DBOS.resume_workflow(id)

    def given_up(self) -> list[StoredTask]:
        """The tasks that were cut short too often. Each is listed until it is closed."""
        return [self._stored(one) for one in self._list(status=_GIVEN_UP, whole=True, limit=_PER_SWEEP)]

    def close_task(self, id: str) -> None:
        with self._database.explained():
            DBOS.cancel_workflow(id)

    def forget(self, before: float) -> None:
        """Delete tasks that ended before then, a few at a time."""
        moment = datetime.fromtimestamp(before, UTC).isoformat()
        ended = self._list(
            status=["SUCCESS", "ERROR", "CANCELLED"], end_time=moment, completed_before=moment, limit=_PER_SWEEP
        )
        if ended:
            with self._database.explained():
                DBOS.delete_workflows([one.workflow_id for one in ended])

    def _list(self, whole: bool = False, **filters: Any) -> list[WorkflowStatus]:
        with self._database.explained():
            return DBOS.list_workflows(load_input=whole, load_output=whole, **filters)

    def _stored(self, found: WorkflowStatus) -> StoredTask:
        assert found.input is not None
        outcome = None
        if found.status == "SUCCESS":
            outcome = TaskOutcome.model_validate(found.output)
        elif found.status not in _OPEN:
            outcome = TaskOutcome(
                status=500, body={"error": "This work was cut short too often, and has been given up."}
            )
        is_ours = (found.status, found.executor_id) == ("PENDING", self.replica)
        return StoredTask(found.workflow_id, Task.model_validate(found.input["args"][0]), outcome, is_ours)

    def _database_config(self) -> DBOSConfig:
        if not self._database.is_sqlite:
            limit = f"-c idle_in_transaction_session_timeout={FROZEN_AFTER * 1000:.0f}"
            options = f"{self._database.url.query.get('options', '')} {limit}"
            return {
                "system_database_url": self._database.url.render_as_string(hide_password=False),
                "dbos_system_schema": SCHEMA,
                "db_engine_kwargs": {"connect_args": {"options": options}, "pool_pre_ping": True},
                "sys_db_pool_size": 8,
            }
        assert self._database.file is not None
        file = tasks_file(self._database.file)
        file.touch(mode=0o600)
        with closing(sqlite3.connect(file, timeout=30)) as connection:
            connection.execute("PRAGMA journal_mode = WAL")
            if not connection.execute("PRAGMA user_version").fetchone()[0]:
                # Earlier releases may have left old texts in the file's free space.
                connection.executescript("VACUUM; PRAGMA user_version = 1;")
        return {
            "system_database_url": f"sqlite:///{file}",
            "db_engine_kwargs": {"connect_args": {"factory": ErasingConnection}},
        }
