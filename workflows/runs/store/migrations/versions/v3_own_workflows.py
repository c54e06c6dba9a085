"""Format version 3. Each function below makes one change, and `upgrade` calls them in order."""

import json

from alembic import op
from sqlalchemy import Column, Double, Integer, Text, text

revision = "3"
down_revision = "2"


def upgrade() -> None:
    _index_the_review_queue()
    _link_cached_values_to_runs()
    _remember_deletions()
    _link_approvals_to_keys()
    _link_runs_to_jobs()
    _keep_journals()


def _index_the_review_queue() -> None:
    op.drop_index("ix_review_items_status", "review_items")
    op.create_index("ix_review_items_queue", "review_items", ["status", "created_at", "id"])


def _link_cached_values_to_runs() -> None:
    op.add_column("cache", Column("run_id", Text))
    op.create_index("ix_cache_run_id", "cache", ["run_id"])
    connection = op.get_bind()
    link = text('UPDATE cache SET run_id = :run_id WHERE "user" = :user AND key = :key')
    for user, key, stored in connection.execute(text('SELECT "user", key, value FROM cache')).all():
        value = json.loads(stored or "null")
        if isinstance(value, dict) and isinstance(value.get("run_id"), str):
            connection.execute(link, {"run_id": value["run_id"], "user": user, "key": key})


def _remember_deletions() -> None:
    op.create_table(
        "deletions",
        Column("id", Text, primary_key=True),
        Column("deleted_at", Double, nullable=False),
    )


def _link_approvals_to_keys() -> None:
    """One that waits may have come from any of its user's keys. If one was revoked meanwhile, it is refused."""
    op.add_column("approvals", Column("key_id", Text))
    op.execute(
        "UPDATE approvals SET status = 'refused', reason = '\"The key that asked for this call has been revoked.\"' "
        "WHERE status IN ('pending', 'approved') AND EXISTS (SELECT 1 FROM api_keys "
        'WHERE api_keys."user" = approvals."user" AND api_keys.revoked_at > approvals.created_at)'
    )


def _link_runs_to_jobs() -> None:
    op.add_column("runs", Column("parent", Text))
    op.create_index("ix_runs_parent", "runs", ["parent"])
    op.add_column("job_rows", Column("run_id", Text))
    connection = op.get_bind()
    rows = connection.execute(text("SELECT job, number, record FROM job_rows WHERE record IS NOT NULL"))
    links = [{"job": job, "number": number, "run_id": json.loads(record).get("run_id")} for job, number, record in rows]
    if links:
        connection.execute(text("UPDATE job_rows SET run_id = :run_id WHERE job = :job AND number = :number"), links)
    op.create_index("ix_job_rows_run_id", "job_rows", ["run_id"])
    op.create_index("ix_job_rows_upload", "job_rows", ["upload"])


def _keep_journals() -> None:
    op.add_column("runs", Column("first_run", Text))
    op.create_index("ix_runs_first_run", "runs", ["first_run"])
    op.create_table(
        "journal",
        Column("run_id", Text, primary_key=True),
        Column("number", Integer, primary_key=True),
        Column("at", Double, nullable=False),
        Column("entries", Text, nullable=False),
    )
