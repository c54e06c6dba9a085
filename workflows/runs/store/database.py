"""The connection to SQLite or PostgreSQL: opening, the format version, and transactions."""

import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sqlalchemy import (
    URL,
    Connection,
    Engine,
    Executable,
    Result,
    StaticPool,
    Table,
    create_engine,
    event,
    exc,
    inspect,
    make_url,
)
from sqlalchemy.dialects import sqlite

from workflows.core.errors import MissingExtraError, UsageError, one_line
from workflows.runs.errors import NewerStoreError, StoreBusyError, StoreError
from workflows.runs.store.tables import FORMAT_VERSION, metadata

if TYPE_CHECKING:
    from sqlalchemy.dialects import postgresql

MEMORY = ":memory:"
PATIENCE = 10.0
"""Seconds to wait for a lock."""
FROZEN_AFTER = 5.0
"""Seconds of silence in a transaction after which PostgreSQL ends it, so that a frozen process holds nobody up."""

_ADVISORY_LOCK = int.from_bytes(b"tenon")
_migrating = threading.Lock()  # Alembic keeps its context in module globals.


def url_of(location: str | os.PathLike[str]) -> URL:
    location = os.fspath(location)
    try:
        url = make_url(location) if "://" in location else URL.create("sqlite", database=location)
    except (exc.ArgumentError, ValueError):
        raise UsageError("The store's URL cannot be read. Write it as postgresql://USER@HOST/DATABASE.") from None
    if url.get_backend_name() in ("postgres", "postgresql"):
        if find_spec("psycopg") is None:
            raise MissingExtraError("A PostgreSQL store", "postgres")
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() != "sqlite":
        raise UsageError(f"The store is a SQLite file or a postgresql:// URL, not {url.get_backend_name()}.")
    in_memory = url.database in (None, "", MEMORY)
    return URL.create("sqlite", database=MEMORY if in_memory else str(Path(url.database or "").expanduser().resolve()))


def insert(connection: Connection, table: Table) -> "sqlite.Insert | postgresql.Insert":
    """An INSERT that can say what to do on a conflict."""
    if connection.dialect.name == "sqlite":
        return sqlite.insert(table)
    from sqlalchemy.dialects import postgresql

    return postgresql.insert(table)


def chunks(values: Iterable[Any], size: int = 500) -> Iterator[list[Any]]:
    """A statement takes only so many parameters."""
    whole = list(values)
    return (whole[start : start + size] for start in range(0, len(whole), size))


class Database:
    """Nothing is opened or created before the first transaction."""

    def __init__(self, url: URL) -> None:
        self.url = url
        self.is_sqlite = url.drivername == "sqlite"
        self.file = Path(url.database or "") if self.is_sqlite and url.database != MEMORY else None
        self.name = (
            str(url.database) if self.is_sqlite else url.set(drivername="postgresql", query={}).render_as_string()
        )
        self._start()

    def _start(self) -> None:
        self._process = os.getpid()
        self._engine: Engine | None = None
        self._opening = threading.Lock()
        self._turn = threading.Lock()  # SQLite's own wait polls, which lets one thread starve another.

    @property
    def exists(self) -> bool:
        return self.file is None or self.file.exists()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self.explained():
            engine = self._opened()
            with self._taking_turns(self.file is None), engine.connect() as connection:
                if self.is_sqlite:
                    connection.exec_driver_sql("BEGIN")
                else:
                    connection.execution_options(isolation_level="REPEATABLE READ")
                yield connection

    @contextmanager
    def writing(self, *, alone: bool = False) -> Iterator[Connection]:
        """A transaction that is on disk when the block ends. With `alone`, no other writes at the same time."""
        with self.explained():
            engine = self._opened()
            with self._taking_turns(True), engine.begin() as connection:
                self._lock(connection, alone)
                yield connection

    def read(self, query: Executable, parameters: dict[str, Any] | None = None) -> Result[Any]:
        """The rows of a query that needs no transaction of its own."""
        with self.reading() as connection:
            return connection.execute(query, parameters).freeze()()

    def write(self, statement: Executable, parameters: dict[str, Any] | None = None) -> int:
        """Commit one statement, and return how many rows it changed."""
        with self.writing() as connection:
            return connection.execute(statement, parameters).rowcount

    def release_space(self) -> None:
        """Give deleted pages back to the disk, and leave none of their text in the file or in its log."""
        if self.file is not None:
            with suppress(StoreBusyError), self.explained(), self._opened().connect() as connection:
                driver: Any = connection.connection.driver_connection
                # This frees space even on a full disk, where rewriting the file cannot.
                driver.executescript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE);")
                rewrite_file(driver)

    def _lock(self, connection: Connection, alone: bool) -> None:
        if self.is_sqlite:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        else:
            limits = {"lock_timeout": PATIENCE, "idle_in_transaction_session_timeout": FROZEN_AFTER}
            settings = (f"set_config('{name}', '{seconds * 1000:.0f}', true)" for name, seconds in limits.items())
            connection.exec_driver_sql(f"SELECT {', '.join(settings)}")
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock{'' if alone else '_shared'}({_ADVISORY_LOCK})")

    @contextmanager
    def _taking_turns(self, needed: bool) -> Iterator[None]:
        if not (needed and self.is_sqlite):
            yield
            return
        if not self._turn.acquire(timeout=PATIENCE):
            raise StoreBusyError(f"Cannot use the store {self.name}: database is locked.")
        try:
            yield
        finally:
            self._turn.release()

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Raise StoreError for whatever the database raises."""
        try:
            yield
        except (exc.SQLAlchemyError, sqlite3.Error, OSError) as error:
            # SQLAlchemy's own message quotes the statement's values, which are users' text.
            cause = one_line(getattr(error, "orig", None) or error).rstrip(".")
            may_pass = isinstance(error, exc.OperationalError | exc.TimeoutError | sqlite3.OperationalError)
            may_pass = may_pass or getattr(error, "connection_invalidated", False)
            raise (StoreBusyError if may_pass else StoreError)(f"Cannot use the store {self.name}: {cause}.") from None

    def _opened(self) -> Engine:
        if self._process != os.getpid():
            self._start()  # Connections and locks do not survive a fork.
        with self._opening:
            if self._engine is None:
                engine = self._new_engine()
                try:
                    self._prepare(engine)
                except BaseException:
                    engine.dispose()
                    raise
                weakref.finalize(self, _close, engine, self._process)
                self._engine = engine
            return self._engine

    def _new_engine(self) -> Engine:
        if not self.is_sqlite:
            engine = create_engine(self.url, pool_pre_ping=True, connect_args={"connect_timeout": int(PATIENCE)})
            engine.dialect.use_insertmanyvalues_wo_returning = True  # A job's rows then need few round trips.
            event.listen(engine, "do_executemany", _execute_each)
            return engine
        path = self.url.database or MEMORY

        def connect() -> sqlite3.Connection:
            connection = sqlite3.connect(path, timeout=PATIENCE, isolation_level=None, check_same_thread=False)
            connection.executescript("PRAGMA synchronous = FULL; PRAGMA secure_delete = ON;")
            return connection

        if self.file is None:
            return create_engine(self.url, creator=connect, poolclass=StaticPool)
        self.file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with suppress(FileExistsError):
            self.file.touch(mode=0o600, exist_ok=False)  # SQLite gives its side files the same mode.
        return create_engine(self.url, creator=connect, max_overflow=-1)

    def _prepare(self, engine: Engine) -> None:
        if self.is_sqlite and self.file is None:
            metadata.create_all(engine)
            return
        with engine.connect() as connection:
            version = self._version(connection)
            if self.file is not None:
                for file in (self.file, Path(f"{self.file}-wal"), Path(f"{self.file}-shm")):
                    with suppress(FileNotFoundError, PermissionError):
                        file.chmod(file.stat().st_mode & 0o700)
                _use_log(connection, is_new=version == 0)
        if version < FORMAT_VERSION:
            with _migrating, engine.begin() as connection:
                self._lock(connection, alone=True)
                if self._version(connection) < FORMAT_VERSION:  # Another process may have been first.
                    _migrate(connection)

    def _version(self, connection: Connection) -> int:
        tables = inspect(connection).get_table_names()
        if "tenon_version" not in tables:
            if taken := sorted(set(tables) if self.is_sqlite else set(tables) & set(metadata.tables)):
                raise StoreError(f'{self.name} is not a Tenon store: it has a table "{taken[0]}" of its own.')
            return 0
        found = str(connection.exec_driver_sql("SELECT version_num FROM tenon_version").scalar())
        if not found.isdecimal() or int(found) > FORMAT_VERSION:
            raise NewerStoreError(
                f"The store {self.name} has format version {found}; this Tenon reads {FORMAT_VERSION}. Upgrade Tenon."
            )
        return int(found)


def _execute_each(cursor: Any, statement: str, rows: list[Any], context: Any) -> bool:
    """psycopg would send a pipeline, in which a session never counts as idle. A frozen one would keep its locks."""
    for row in rows:
        cursor.execute(statement, row)
    return True


def _use_log(connection: Connection, is_new: bool) -> None:
    """Switch to the write-ahead log. SQLite does not wait for its turn at this, so we do."""
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            if is_new:
                connection.exec_driver_sql("PRAGMA auto_vacuum = INCREMENTAL")
            connection.exec_driver_sql("PRAGMA journal_mode = WAL").all()
            return
        except exc.OperationalError as error:
            if "locked" not in str(error.orig) or time.monotonic() > deadline:
                raise
            time.sleep(0.02)


def _migrate(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    command.upgrade(config, str(FORMAT_VERSION))


def _close(engine: Engine, process: int) -> None:
    engine.dispose(close=process == os.getpid())


def rewrite_file(connection: sqlite3.Connection) -> None:
    """`secure_delete` overwrites a deleted row, but not the copies that it left when SQLite moved it between pages."""
    connection.execute("VACUUM")
    deadline = time.monotonic() + PATIENCE
    # A checkpoint does not wait for one that another connection is making.
    while connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0] and time.monotonic() < deadline:
        time.sleep(0.05)
