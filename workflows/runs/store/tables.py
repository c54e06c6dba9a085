"""The store's tables as they are today. A change here needs a migration and a higher FORMAT_VERSION."""

import json
from typing import Any

from sqlalchemy import Column, Dialect, Double, Index, Integer, LargeBinary, MetaData, Table, Text, TypeDecorator

FORMAT_VERSION = 3


def encode(data: Any) -> str:
    """JSON with Chinese as it stands. Half a surrogate pair, which no database takes, stays an escape."""
    return json.dumps(data, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace").decode()


class Json(TypeDecorator[Any]):
    """JSON kept as text: PostgreSQL's JSONB refuses U+0000 and reorders keys."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return None if value is None else encode(value)

    def process_result_value(self, value: Any, dialect: Dialect) -> Any:
        return None if value is None else json.loads(value)


metadata = MetaData()

runs = Table(
    "runs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("workflow", Text, nullable=False),
    Column("user", Text, index=True),
    Column("status", Text, nullable=False),
    Column("started_at", Double, nullable=False, index=True),
    Column("ended_at", Double),
    Column("checkpoint", Double, index=True),
    Column("tokens", Integer, nullable=False),
    Column("preview", Json),
    Column("body", Json, nullable=False),
    Column("first_run", Text, index=True),
    Column("parent", Text, index=True),
)

steps = Table(
    "steps",
    metadata,
    Column("run_id", Text, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("name", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("started_at", Double, nullable=False),
    Column("seconds", Double, nullable=False),
    Column("body", Json, nullable=False),
)

journal = Table(
    "journal",
    metadata,
    Column("run_id", Text, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("at", Double, nullable=False),
    Column("entries", Json, nullable=False),
)

pages = Table(
    "pages",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("previous", Text),
    Column("text", Text, nullable=False),
)

page_uses = Table(
    "page_uses",
    metadata,
    Column("owner", Text, primary_key=True),
    Column("digest", Text, primary_key=True),
)

review_items = Table(
    "review_items",
    metadata,
    Column("id", Text, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("reason", Json),
    Column("payload", Json, nullable=False),
    Column("options", Text),
    Column("user", Text),
    Column("roles", Json, nullable=False),
    Column("run_id", Text, index=True),
    Column("created_at", Double, nullable=False, index=True),
    Column("settled_at", Double),
    Column("settled_by", Text),
    Column("resolution", Json),
    Index("ix_review_items_queue", "status", "created_at", "id"),
)

approvals = Table(
    "approvals",
    metadata,
    Column("id", Text, primary_key=True),
    Column("tool", Text, nullable=False),
    Column("arguments", Json),
    Column("user", Text),
    Column("approvers", Json, nullable=False),
    Column("run_id", Text, index=True),
    Column("status", Text, nullable=False, index=True),
    Column("created_at", Double, nullable=False),
    Column("expires_at", Double, nullable=False),
    Column("decided_at", Double),
    Column("decided_by", Text),
    Column("edited", Json),
    Column("reason", Json),
    Column("key_id", Text),
)

effects = Table(
    "effects",
    metadata,
    Column("key", Text, primary_key=True),
    Column("tool", Text, nullable=False),
    Column("arguments", Json),
    Column("user", Text),
    Column("run_id", Text, index=True),
    Column("started_at", Double, nullable=False),
    Column("finished_at", Double, index=True),
    Column("outcome", Json),
)

snapshots = Table(
    "snapshots",
    metadata,
    Column("kind", Text, primary_key=True),
    Column("user", Text, primary_key=True),
    Column("id", Text, primary_key=True),
    Column("version", Integer, nullable=False),
    Column("saved_at", Double, nullable=False),
    Column("payload", Json),
)

cache = Table(
    "cache",
    metadata,
    Column("user", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("stored_at", Double, nullable=False),
    Column("expires_at", Double, nullable=False, index=True),
    Column("value", Json),
    Column("run_id", Text, index=True),
)

deletions = Table(
    "deletions",
    metadata,
    Column("id", Text, primary_key=True),
    Column("deleted_at", Double, nullable=False),
)

tickets = Table(
    "tickets",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("key", Text, nullable=False, unique=True),
    Column("created_at", Double, nullable=False),
    Column("customer_id", Text, index=True),
    Column("ticket", Json, nullable=False),
    sqlite_autoincrement=True,
)

api_keys = Table(
    "api_keys",
    metadata,
    Column("id", Text, primary_key=True),
    Column("digest", Text, nullable=False),
    Column("user", Text, nullable=False),
    Column("roles", Json, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("revoked_at", Double),
)

replicas = Table(
    "replicas",
    metadata,
    Column("id", Text, primary_key=True),
    Column("beats", Integer, nullable=False),
)

jobs = Table(
    "jobs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("user", Text, nullable=False, index=True),
    Column("options", Json, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("cancelled_at", Double),
    Column("details", Json),
)

job_rows = Table(
    "job_rows",
    metadata,
    Column("job", Text, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("status", Text, nullable=False, index=True),
    Column("item", Json, nullable=False),
    Column("record", Json),
    Column("upload", Text, index=True),
    Column("review_item", Text, index=True),
    Column("run_id", Text, index=True),
)

uploads = Table(
    "uploads",
    metadata,
    Column("user", Text, primary_key=True),
    Column("digest", Text, primary_key=True),
    Column("created_at", Double, nullable=False),
    Column("size", Integer, nullable=False),
    Column("document", Json),
    Column("boxes", LargeBinary),
    Column("data", LargeBinary, nullable=False),
)

schemas = Table(
    "schemas",
    metadata,
    Column("name", Text, primary_key=True),
    Column("user", Text, nullable=False),
    Column("saved_at", Double, nullable=False),
    Column("json_schema", Json, nullable=False),
)

extractors = Table(
    "extractors",
    metadata,
    Column("name", Text, primary_key=True),
    Column("id", Text, nullable=False),
    Column("user", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("details", Json, nullable=False),
)
