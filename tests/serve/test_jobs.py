"""Jobs under load, and deleting jobs and runs."""

import resource
import sqlite3
from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.serve.browsing import click
from tests.serve.servers import unique, until
from workflows.cli.runs import main as runs_command
from workflows.runs.errors import ConflictError
from workflows.runs.store import memory_store


def files_holding(server, word):
    return [file.name for file in server.folder.glob("tenon.db*") if word.encode() in file.read_bytes()]


def delete(server, *arguments):
    until(lambda: server.store.runs.summaries(search=arguments[0], status="done"))
    return runs_command(["delete", *arguments, "--store", str(server.store.database.file)])


def test_a_deleted_run_leaves_no_text_and_its_key_does_not_run_it_again(server, ana):
    secret = unique("ZEBRA")
    request = {"text": f"{secret} in Oslo", "key": "k", "min_confidence": 0.5}
    run = ana.extract(**request).json()["run_id"]
    assert ana.extract(**request | {"key": "cached"}).json()["run_id"] == run
    assert delete(server, run) == 0
    assert files_holding(server, secret) == []
    assert ana.extract(**request).status_code == 410


def test_deleting_reaches_the_tasks_on_postgres(start, postgres_url):
    server = start(store=postgres_url).ready()
    owner = server.owner()
    run = owner.extract("ZEBRA71 in Oslo", "k").json()["run_id"]
    until(lambda: server.store.runs.summaries(status="done"))

    def tasks_holding_it():
        with server.store.database.reading() as connection:
            tasks = connection.exec_driver_sql("SELECT inputs, output FROM tenon_tasks.workflow_status")
            return sum("ZEBRA71" in str(task) for task in tasks)

    assert tasks_holding_it() == 1
    assert runs_command(["delete", run, "--store", postgres_url]) == 0
    assert (tasks_holding_it(), owner.extract("ZEBRA71 in Oslo", "k").status_code) == (0, 410)
    assert owner.delete(owner.finished(owner.upload("/v1/jobs", ("a.txt", b"in Lima")))).status_code == 204
    assert (owner.read("/v1/runs"), server.store.uploads.size("guest")) == ([], 0)


def test_a_deleted_turn_leaves_its_conversation_and_the_prompts_after_it(server, ana, capsys):
    secret = unique("ZEBRA")
    turns = [ana.chat(message, "c")[-1]["result"] for message in ("Hello", f"I am {secret}", "Bye")]
    until(lambda: len(server.store.runs.summaries(user=ana.name, status="done")) == 3)
    assert delete(server, turns[1]["run_id"]) == 0
    assert "and 1 more" in capsys.readouterr().err
    assert [turn["message"] for turn in ana.read("/v1/conversations/c")] == ["Hello", "Bye"]
    assert files_holding(server, secret) == []


def test_deleting_reaches_a_jobs_rows_and_asks_before_it_removes_corrections(server, ana, reviewer, visit, capsys):
    secrets = [unique("ZEBRA") for _ in range(3)]
    files = [(f"{number}.txt", f"{secret} in Oslo".encode()) for number, secret in enumerate(secrets)]
    path = ana.finished(ana.upload("/v1/jobs", *files, min_confidence="0.5"))
    rows = [ana.read(f"{path}/rows/{number}") for number in range(3)]
    for row in rows[:2]:
        reviewer.post(f"/v1/review/{row['review_item']}", json={"action": "accept"}).raise_for_status()

    again = ana.finished(ana.upload("/v1/jobs", files[0], min_confidence="0.5"))  # It takes the reviewed row.

    assert delete(server, rows[0]["run_id"]) == 1 and "add --force" in capsys.readouterr().err
    assert delete(server, rows[0]["run_id"], "--force") == 0
    assert [one["id"] for one in ana.read(f"{path}/results")] == ["1.txt", "2.txt"]
    assert (ana.get(again).status_code, files_holding(server, secrets[0])) == (404, [])
    assert ana.delete(path).status_code == 409 and files_holding(server, secrets[2])

    page = visit(ana, f"#files/{path.rpartition('/')[2]}")
    questions = []
    page.on("dialog", lambda dialog: (questions.append(dialog.message), dialog.accept()))
    click(page, "Delete")
    expect(page).to_have_url(f"{server.url}/#files")
    assert len(questions) == 2 and "corrected" in questions[1]
    assert [files_holding(server, secret) for secret in secrets] == [[], [], []]


def test_a_job_that_is_deleted_while_it_runs_leaves_nothing(server, ana):
    secret, gate = unique("ZEBRA"), unique()
    job = ana.post("/v1/jobs", json={"texts": [f"hold:{gate} {secret}"], "min_confidence": 0.5}).json()["id"]
    server.wait_for(f"held {gate}")
    assert ana.delete(f"/v1/jobs/{job}").status_code == 204
    server.release(gate)
    until(lambda: tasks_of(server, job) == ["SUCCESS"])
    assert (ana.read("/v1/runs"), files_holding(server, secret)) == ([], [])


def tasks_of(server, job):
    with closing(sqlite3.connect(server.folder / "tenon.db-tasks", timeout=30)) as tasks:
        query = "SELECT status FROM workflow_status WHERE workflow_uuid LIKE ?"
        return [status for (status,) in tasks.execute(query, [f"{job}.%"])]


def test_a_refused_upload_stores_nothing(server, ana):
    def upload(word):
        return ana.post("/v1/jobs", files={"file": ("a.txt", word)}, headers={"Idempotency-Key": "nightly"})

    assert [upload(word).status_code for word in ("one", "one", "three")] == [202, 202, 409]
    assert server.store.uploads.size(ana.name) == len("one")


def test_jobs_take_turns_stay_deleted_and_report_a_full_disk(start):
    first = start(max_runs=4, lease=1).ready()
    owner = first.owner()

    def begin(texts):
        return owner.post("/v1/jobs", json={"texts": texts})

    path = owner.finished(begin([f"in town{number}" for number in range(40)]))
    assert [row["value"]["city"] for row in owner.read(f"{path}/results")] == [f"town{number}" for number in range(40)]
    large = begin(["hold:large Reykjavik"] * 10_000).json()["id"]
    first.wait_for("held large", 2)
    small = begin(["in Oslo"])
    first.release("large")
    owner.finished(small)
    assert owner.post(f"/v1/jobs/{large}/cancel").json()["status"] == "cancelled", "it was still running"
    owner.finished(begin(["in Lima"]))
    assert len(tasks_of(first, large)) < 20

    deleted = begin(["hold:never Reykjavik"] * 3000).json()["id"]
    assert owner.delete(f"/v1/jobs/{deleted}").status_code == 204
    first.kill()
    second = start(lease=1).ready()
    owner = second.owner()
    until(lambda: set(tasks_of(second, deleted)) <= {"SUCCESS"})
    assert owner.get(f"/v1/jobs/{deleted}").status_code == 404

    if hasattr(resource, "prlimit"):
        resource.prlimit(second.process.pid, resource.RLIMIT_FSIZE, (1, -1))  # No file of the server's can grow.
        answers = [owner.upload("/v1/jobs", ("a.txt", b"in Oslo"))]
        answers += [owner.get(f"{path}/export?format={format}") for format in ("csv", "xlsx", "parquet")]
        assert {(one.status_code, "disk is full" in one.text) for one in answers} == {(507, True)}


def test_an_extractor_is_kept_while_a_job_needs_it():
    store = memory_store()
    store.extractors.add("id", "cities", "ana", {})
    job = ("ana", {"extractor": {"id": "id", "name": "cities"}}, [{"id": 1, "text": "in Oslo"}])
    store.jobs.create("running", *job)
    with pytest.raises(ConflictError, match="A job is using"):
        store.extractors.delete("id")
    store.jobs.cancel("running", "ana")
    store.extractors.delete("id")
    with pytest.raises(ConflictError, match="has been deleted"):
        store.jobs.create("late", *job)
