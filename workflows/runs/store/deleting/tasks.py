"""The server's tasks, which DBOS keeps beside the store: where they are, and erasing the texts that they hold."""

import json
import re
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, NullPool, Row, bindparam, column, create_engine, inspect, select, table, update

from workflows.runs.store.database import Database, rewrite_file
from workflows.runs.store.tables import encode

SCHEMA = "tenon_tasks"
"""On PostgreSQL."""
ERASED = 410
"""The status of a task whose request and result have been erased."""

_OUTCOME = encode({"status": ERASED, "body": {"error": "This request and its result have been deleted."}})
_RUN_ID = re.compile(r'"(?:run_id|turn)":"([^"]+)"')
_COLUMNS = ("workflow_uuid", "status", "inputs", "output", "error", "queue_name", "completed_at")


class ErasingConnection(sqlite3.Connection):
    """It overwrites what it deletes, which not every build of SQLite does by itself."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.execute("PRAGMA secure_delete = ON")


def tasks_file(store_file: Path) -> Path:
    return store_file.with_name(f"{store_file.name}-tasks")


def runs_named_in(task: Row[Any]) -> set[str]:
    return set(_RUN_ID.findall(f"{task.inputs} {task.output}"))


def erase_tasks(database: Database, is_chosen: Callable[[Row[Any]], bool]) -> None:
    """An erased task has ended. Its id stays, so that its idempotency key cannot run it a second time."""
    schema = None if database.is_sqlite else SCHEMA
    tasks = table("workflow_status", *map(column, _COLUMNS), schema=schema)
    with _connected(database) as connection:
        if connection is None or not inspect(connection).has_table(tasks.name, schema):
            return
        found = connection.execute(select(tasks).execution_options(yield_per=200))
        chosen = [{"id": task.workflow_uuid, "blank": _blank(task.inputs)} for task in found if is_chosen(task)]
    ended = {"status": "SUCCESS", "output": _OUTCOME, "error": None, "completed_at": int(time.time() * 1000)}
    change = update(tasks).where(tasks.c.workflow_uuid == bindparam("id"))
    # Even with none chosen, the file may hold the text of tasks that have expired, until it is rewritten.
    with _connected(database, write=True) as connection:
        assert connection is not None
        if chosen:
            connection.execute(change.values(inputs=bindparam("blank"), queue_name=None, **ended), chosen)


def _blank(inputs: str) -> str:
    data = json.loads(inputs)
    data["args"][0] |= {"body": {}, "known": None}
    return encode(data)


@contextmanager
def _connected(database: Database, write: bool = False) -> Iterator[Connection | None]:
    """None if no server has used the store."""
    if not database.is_sqlite:
        with database.writing() if write else database.reading() as connection:
            yield connection
    elif database.file is None or not tasks_file(database.file).exists():
        yield None
    else:
        file = tasks_file(database.file)
        engine = create_engine(
            "sqlite://", creator=lambda: sqlite3.connect(file, 30, factory=ErasingConnection), poolclass=NullPool
        )
        with database.explained(), engine.connect() as connection:
            yield connection
            connection.commit()
            driver: Any = connection.connection.driver_connection
            if write:
                with suppress(sqlite3.OperationalError):  # The rows are gone, even if the disk is too full for this.
                    rewrite_file(driver)
