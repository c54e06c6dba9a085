"""Format version 1: the first tables."""

from alembic import op
from sqlalchemy import Column, Double, Integer, Text

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "runs",
        Column("id", Text, primary_key=True),
        Column("workflow", Text, nullable=False),
        Column("user", Text, index=True),
        Column("status", Text, nullable=False),
        Column("started_at", Double, nullable=False, index=True),
        Column("ended_at", Double),
        Column("checkpoint", Double, index=True),
        Column("tokens", Integer, nullable=False),
        Column("preview", Text),
        Column("body", Text, nullable=False),
    )
    op.create_table(
        "steps",
        Column("run_id", Text, primary_key=True),
        Column("number", Integer, primary_key=True),
        Column("name", Text, nullable=False),
        Column("status", Text, nullable=False),
        Column("started_at", Double, nullable=False),
        Column("seconds", Double, nullable=False),
        Column("body", Text, nullable=False),
    )
    op.create_table(
        "pages",
        Column("digest", Text, primary_key=True),
        Column("previous", Text),
        Column("text", Text, nullable=False),
    )
    op.create_table(
        "page_uses",
        Column("owner", Text, primary_key=True),
        Column("digest", Text, primary_key=True),
    )
    op.create_table(
        "review_items",
        Column("id", Text, primary_key=True),
        Column("kind", Text, nullable=False),
        Column("status", Text, nullable=False, index=True),
        Column("reason", Text),
        Column("payload", Text, nullable=False),
        Column("options", Text),
        Column("user", Text),
        Column("roles", Text, nullable=False),
        Column("run_id", Text, index=True),
        Column("created_at", Double, nullable=False, index=True),
        Column("settled_at", Double),
        Column("settled_by", Text),
        Column("resolution", Text),
    )
    op.create_table(
        "approvals",
        Column("id", Text, primary_key=True),
        Column("tool", Text, nullable=False),
        Column("arguments", Text),
        Column("user", Text),
        Column("approvers", Text, nullable=False),
        Column("run_id", Text, index=True),
        Column("status", Text, nullable=False, index=True),
        Column("created_at", Double, nullable=False),
        Column("expires_at", Double, nullable=False),
        Column("decided_at", Double),
        Column("decided_by", Text),
        Column("edited", Text),
        Column("reason", Text),
    )
    op.create_table(
        "effects",
        Column("key", Text, primary_key=True),
        Column("tool", Text, nullable=False),
        Column("arguments", Text),
        Column("user", Text),
        Column("run_id", Text, index=True),
        Column("started_at", Double, nullable=False),
        Column("finished_at", Double, index=True),
        Column("outcome", Text),
    )
    op.create_table(
        "snapshots",
        Column("kind", Text, primary_key=True),
        Column("user", Text, primary_key=True),
        Column("id", Text, primary_key=True),
        Column("version", Integer, nullable=False),
        Column("saved_at", Double, nullable=False),
        Column("payload", Text),
    )
    op.create_table(
        "cache",
        Column("user", Text, primary_key=True),
        Column("key", Text, primary_key=True),
        Column("stored_at", Double, nullable=False),
        Column("expires_at", Double, nullable=False, index=True),
        Column("value", Text),
    )
    op.create_table(
        "tickets",
        Column("id", Integer, primary_key=True),
        Column("key", Text, nullable=False, unique=True),
        Column("created_at", Double, nullable=False),
        Column("customer_id", Text, index=True),
        Column("ticket", Text, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "api_keys",
        Column("id", Text, primary_key=True),
        Column("digest", Text, nullable=False),
        Column("user", Text, nullable=False),
        Column("roles", Text, nullable=False),
        Column("created_at", Double, nullable=False),
        Column("revoked_at", Double),
    )
    op.create_table(
        "replicas",
        Column("id", Text, primary_key=True),
        Column("beats", Integer, nullable=False),
    )
    op.create_table(
        "jobs",
        Column("id", Text, primary_key=True),
        Column("user", Text, nullable=False, index=True),
        Column("options", Text, nullable=False),
        Column("created_at", Double, nullable=False),
        Column("cancelled_at", Double),
    )
    op.create_table(
        "job_rows",
        Column("job", Text, primary_key=True),
        Column("number", Integer, primary_key=True),
        Column("status", Text, nullable=False, index=True),
        Column("item", Text, nullable=False),
        Column("record", Text),
    )
