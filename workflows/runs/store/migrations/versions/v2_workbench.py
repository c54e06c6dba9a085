"""Format version 2: saved schemas, uploads and learnt extractors, and the link from a job's row to its review item."""

import json
from typing import Any

from alembic import op
from sqlalchemy import Column, Double, Integer, LargeBinary, Text, text

revision = "2"
down_revision = "1"


def upgrade() -> None:
    op.create_table(
        "schemas",
        Column("name", Text, primary_key=True),
        Column("user", Text, nullable=False),
        Column("saved_at", Double, nullable=False),
        Column("json_schema", Text, nullable=False),
    )
    op.create_table(
        "uploads",
        Column("user", Text, primary_key=True),
        Column("digest", Text, primary_key=True),
        Column("created_at", Double, nullable=False),
        Column("size", Integer, nullable=False),
        Column("document", Text),
        Column("boxes", LargeBinary),
        Column("data", LargeBinary, nullable=False),
    )
    op.create_table(
        "extractors",
        Column("name", Text, primary_key=True),
        Column("id", Text, nullable=False),
        Column("user", Text, nullable=False),
        Column("status", Text, nullable=False),
        Column("created_at", Double, nullable=False),
        Column("details", Text, nullable=False),
    )
    op.add_column("jobs", Column("details", Text))
    op.add_column("job_rows", Column("upload", Text))
    op.add_column("job_rows", Column("review_item", Text))
    op.create_index("ix_job_rows_review_item", "job_rows", ["review_item"])
    _link_rows_to_items()
    _give_runs_their_turns_status()


def _give_runs_their_turns_status() -> None:
    """Version 1 called every run of an agent done, and did not link a resumed turn to its earlier runs."""
    connection = op.get_bind()
    query = "SELECT id, body FROM runs WHERE status = 'done' AND body LIKE '%\"MessageEvent\"%' ORDER BY started_at"
    paused = set(connection.scalars(text("SELECT id FROM snapshots WHERE kind = 'paused run'")))
    changed: dict[str, tuple[str, dict[str, Any]]] = {}
    waiting: dict[str, str] = {}  # The last run of each turn that had paused.
    for id, stored in connection.execute(text(query)):
        body = json.loads(stored)
        turn = body.get("result")
        if not (isinstance(turn, dict) and {"id", "status", "reason", "calls", "actions"} <= turn.keys()):
            continue
        status = turn["status"]
        if earlier := waiting.pop(turn["id"], None):
            changed[earlier], body["resumed_from"] = ("resumed", changed[earlier][1] | {"resumed_as": id}), earlier
        if turn["reason"] == "waiting":
            status, waiting[turn["id"]] = "paused" if turn["id"] in paused else "resumed", id
        if earlier or status != "done":
            changed[id] = status, body
    for id, (status, body) in changed.items():
        stored = json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace").decode()
        row = {"id": id, "status": status, "body": stored}
        connection.execute(text("UPDATE runs SET status = :status, body = :body WHERE id = :id"), row)


def _link_rows_to_items() -> None:
    connection = op.get_bind()
    items = {run: id for run, id in connection.execute(text("SELECT run_id, id FROM review_items")) if run}
    rows = connection.execute(text("SELECT job, number, record FROM job_rows WHERE record IS NOT NULL"))
    links = [
        {"job": job, "number": number, "item": item}
        for job, number, record in rows
        if (item := items.get(json.loads(record).get("run_id")))
    ]
    if links:
        connection.execute(text("UPDATE job_rows SET review_item = :item WHERE job = :job AND number = :number"), links)
