"""A task, which is one accepted piece of work, and its outcome. Both are stored as JSON."""

import uuid
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import BaseModel, Field, InstanceOf

from workflows.agent.user import User
from workflows.runs.store.keys import current_key
from workflows.serve.http.errors import ApiError

FORMAT_VERSION = 1
HUNG_UP = 499

TaskKind = Literal["extract", "ask", "chat", "resume", "job", "row", "completion", "learn"]


def new_id() -> str:
    return uuid.uuid4().hex[:20]


class TaskOutcome(BaseModel):
    """`body` is the result, or holds an "error"."""

    status: int = 200
    body: dict[str, Any] = {}
    cached: bool = False

    @classmethod
    def of(cls, error: Exception) -> "TaskOutcome":
        error = ApiError.of(error)
        return cls(status=error.status, body={"error": error.message})

    @property
    def is_retryable(self) -> bool:
        """Whether the same request might do better."""
        return self.status >= HUNG_UP


@dataclass
class NewJob:
    options: dict[str, Any]
    details: dict[str, Any]
    rows: list[dict[str, Any]] = field(default_factory=list)
    files: list[bytes] = field(default_factory=list)


class Task(BaseModel):
    kind: TaskKind
    user: User
    body: dict[str, Any]
    run_id: str = Field(default_factory=new_id)
    """Whoever takes the task over keeps this, and so a turn's side effects keep their keys."""
    key_id: str | None = Field(default_factory=lambda: current_key.get())
    """The API key that asked for it. None for the owner."""
    known: TaskOutcome | None = None
    """From the cache. Such a task only binds an idempotency key."""
    payload: InstanceOf[NewJob] | None = Field(default=None, exclude=True)
    """It is never stored with the task. So a job's texts are in one place, and only once the job has been accepted."""
