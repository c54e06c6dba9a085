import gc
import json
import os
import sqlite3
import stat
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import event, select

from tests.runs.flows import Writer, echo
from workflows.core.errors import UsageError
from workflows.llm import ScriptedLLM
from workflows.runs import RunRecord, Store, StoreError, load_run, open_store, record
from workflows.runs.errors import NewerStoreError
from workflows.runs.store import database, tables
from workflows.runs.store.keys import digest_of

ROOT = Path(__file__).parents[3]

WRITE_AND_EXIT = """
import sys
from workflows.runs import RunRecord
from workflows.runs import open_store
store = open_store(sys.argv[1])
print("ready", flush=True)
input()
print(store.effects.begin("once", tool="t", arguments={}) is None)
for number in range(20):
    store.review.add("kind", {}, options={"shared": "x" * 3000})
    store.runs.save_later(RunRecord(id=f"{sys.argv[2]}-{number}", workflow="W", options={"shared": "x" * 3000}))
"""


def test_processes_create_and_fill_one_store_at_once(location):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    command = [sys.executable, "-c", WRITE_AND_EXIT, location]
    processes = [subprocess.Popen([*command, name], cwd=ROOT, **pipes) for name in "abcd"]
    assert [process.stdout.readline() for process in processes] == ["ready\n"] * 4
    for process in processes:
        print(file=process.stdin, flush=True)
    assert sorted(process.communicate() for process in processes) == [("False\n", "")] * 3 + [("True\n", "")]
    store = open_store(location)
    assert len(store.runs.summaries(limit=None)) == len(list(store.review.items())) == 80


def test_the_migrations_lead_to_todays_tables(location):
    with open_store(location).database.reading() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": "tenon_version"})
        assert context.get_current_revision() == str(tables.FORMAT_VERSION)
        assert compare_metadata(context, tables.metadata) == []


async def test_a_run_comes_back_as_it_was_and_only_to_its_user(location):
    handler = record(Writer(ScriptedLLM(echo), rules="规则" * 2000), store=location).run(text="a\x00b", user="ada")
    await handler
    runs = open_store(location).runs
    assert runs.load(handler.run_id, user="ada") == load_run(handler.run_id)
    assert runs.summaries(user="bo") == []
    with pytest.raises(LookupError):
        runs.load(handler.run_id, user="bo")


def test_the_files_are_their_owners_alone(tmp_path):
    mask = os.umask(0)
    try:
        store = open_store(tmp_path / "home/tenon.db")
        store.review.add("kind", {})
    finally:
        os.umask(mask)
    modes = {file.name: stat.S_IMODE(file.stat().st_mode) for file in tmp_path.rglob("*")}
    assert modes == {"home": 0o700, "tenon.db": 0o600, "tenon.db-wal": 0o600, "tenon.db-shm": 0o600}


def test_a_newer_store_is_refused(location):
    with open_store(location).database.writing() as connection:
        connection.exec_driver_sql("UPDATE tenon_version SET version_num = '99'")
    with pytest.raises(NewerStoreError, match="format version 99; this Tenon reads"):
        Store(database.url_of(location)).review.add("kind", {})


@pytest.mark.parametrize(
    ("script", "problem"),
    [
        ("CREATE TABLE tenon_version (version_num); INSERT INTO tenon_version VALUES ('7')", "format version 7"),
        ("CREATE TABLE orders (id)", "not a Tenon store"),
        (None, "not a database"),
    ],
)
async def test_a_file_that_is_not_ours_to_write_costs_no_result_and_is_untouched(tmp_path, caplog, script, problem):
    file = tmp_path / "tenon.db"
    if script is None:
        file.write_text("notes " * 100)
    else:
        with closing(sqlite3.connect(file)) as connection:
            connection.executescript(script)
    before = file.read_bytes(), file.stat().st_mode, [file]
    workflow = record(Writer(ScriptedLLM(echo)), store=file)
    assert await workflow.run(text="x") == {"sent": "re: x"}
    open_store(file).flush()
    assert caplog.text.count(problem) == 1
    assert (file.read_bytes(), file.stat().st_mode, list(tmp_path.iterdir())) == before


async def test_a_locked_store_delays_traces_but_fails_what_must_be_committed(tenon_home, caplog, monkeypatch):
    monkeypatch.setattr(database, "PATIENCE", 0.05)
    store = open_store()
    store.review.add("kind", {})
    with closing(sqlite3.connect(tenon_home / "tenon.db")) as other:
        other.execute("BEGIN EXCLUSIVE")
        handler = record(Writer(ScriptedLLM(echo))).run(text="x")
        assert await handler == {"sent": "re: x"}
        store.flush()
        assert "database is locked" in caplog.text
        with pytest.raises(StoreError, match="database is locked") as raised:
            store.effects.begin("key", tool="t", arguments={"card": "SECRET"})
        assert "SECRET" not in str(raised.value)
        store.runs.save_later(load_run(handler.run_id))
    assert store.runs.load(handler.run_id).status == "done"


async def test_a_full_store_warns(caplog):
    store = open_store()
    store.review.add("kind", {})
    engine = store.database._opened()
    event.listen(engine, "checkout", lambda connection, *_: connection.execute("PRAGMA max_page_count = 1"))
    assert await record(Writer(ScriptedLLM(["a"]))).run(text="x" * 50_000) == {"sent": "a"}
    store.flush()
    assert "disk is full" in caplog.text
    with pytest.raises(StoreError, match="disk is full"):
        store.review.add("kind", {"text": "x" * 50_000})


def test_a_trace_that_cannot_be_written_takes_no_other_with_it(store, caplog):
    store.runs.save_later(RunRecord(id="bad", workflow="W", result=object()))
    store.runs.save_later(RunRecord(id="good", workflow="W"))
    assert [run.id for run in store.runs.summaries()] == ["good"]
    assert "may be lost" in caplog.text


def test_an_error_never_shows_the_password(postgres_server):
    url = postgres_server.replace("tenon@", "tenon:hunter2@") + "/missing"
    with pytest.raises(StoreError, match="does not exist") as raised:
        open_store(url).review.add("kind", {})
    assert "hunter2" not in str(raised.value)


def test_other_databases_are_refused():
    with pytest.raises(UsageError, match="not mysql"):
        open_store("mysql:///tenon")


def test_a_store_of_format_1_opens(tmp_path):
    with closing(sqlite3.connect(tmp_path / "tenon.db")) as connection:
        connection.executescript(Path(__file__).with_name("format_1.sql").read_text(encoding="utf-8"))
    store = open_store(tmp_path / "tenon.db")
    run = store.runs.load("first")
    assert (run.status, run.user, run.result["value"]) == ("done", "ada", {"city": "成都市"})
    assert [call.reply for call in run.model_calls()] == ['{"city": "北京市"}', '{"city": "成都市"}']
    assert "我在成都市。" in next(run.model_calls()).messages[-1].content
    [item] = store.review.items()
    assert store.review.get(item.id).options["schema"]["required"] == ["city"]
    assert store.approvals.get("a1").arguments == store.effects.get("e1").arguments == {"order": "A1"}
    assert store.conversations.load("c1", user="ada") == {"turns": 1}
    assert [(key.user, key.digest) for key in store.keys.all()] == [("ada", digest_of("secret"))]
    assert store.jobs.next_waiting("j1", 0, 1) == (0, {"schema": "city"}, {"id": 1, "text": "成都市"})


def test_the_turns_in_a_store_of_format_1_get_their_statuses_and_links(tmp_path):
    turns = {"a": ("a", "stopped", "waiting"), "a2": ("a", "failed", "tool_failed"), "b": ("b", "done", None)}
    with closing(sqlite3.connect(tmp_path / "tenon.db")) as connection, connection:
        connection.executescript(Path(__file__).with_name("format_1.sql").read_text(encoding="utf-8"))
        for at, (id, (turn, status, reason)) in enumerate(turns.items()):
            result = {"id": turn, "status": status, "reason": reason, "calls": [], "actions": []}
            body = json.dumps({"input": {"name": "MessageEvent"}, "result": result, "options": None, "graph": None})
            connection.execute("INSERT INTO runs VALUES (?, 'A', 'bo', 'done', ?, 9, 9, 0, '\"\"', ?)", (id, at, body))
    runs = open_store(tmp_path / "tenon.db").runs
    assert [(run.id, run.status) for run in runs.summaries(user="bo")] == [
        ("b", "done"),
        ("a2", "failed"),
        ("a", "resumed"),
    ]
    with open_store(tmp_path / "tenon.db").database.reading() as connection:
        bodies = dict(connection.execute(select(tables.runs.c.id, tables.runs.c.body)).all())
    assert (bodies["a"]["resumed_as"], bodies["a2"]["resumed_from"]) == ("a2", "a")


def test_a_store_that_is_opened_again_sees_what_still_waits(tmp_path):
    store = open_store(tmp_path / "t.db")
    store.runs.save_later(RunRecord(id="waits", workflow="Flow"))
    del store
    gc.collect()
    assert open_store(tmp_path / "t.db").runs.load("waits").workflow == "Flow"


def test_a_writer_that_freezes_between_two_rows_holds_nobody_up(postgres_url, monkeypatch):
    monkeypatch.setattr(database, "FROZEN_AFTER", 0.3)
    store = open_store(postgres_url)
    frozen, woken = threading.Event(), threading.Event()

    class FreezingRow(dict):
        def __getitem__(self, name):
            frozen.set()
            woken.wait()
            return super().__getitem__(name)

    def write():
        with suppress(StoreError), store.database.writing() as connection:
            rows = [{"id": "first"}, FreezingRow(id="second")]
            connection.exec_driver_sql("INSERT INTO deletions (id, deleted_at) VALUES (%(id)s, 0)", rows)

    with ThreadPoolExecutor() as pool:
        pool.submit(write)
        try:
            assert frozen.wait(30)
            with store.database.writing(alone=True) as connection:
                assert connection.execute(select(tables.deletions)).all() == []
        finally:
            woken.set()
