"""What a server serves, and its limits. Times are seconds."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from workflows.agent.conversation.memory import StoreLike
    from workflows.agent.workflow import GuardedAgent
    from workflows.ask.workflow import AskWorkflow
    from workflows.llm.registry import LLMLike

MAX_BODY_BYTES = 8 * 1024 * 1024
MAX_UPLOAD_BYTES = 100 * 1024 * 1024
MAX_UPLOAD_FILES = 1000
MAX_TABLE_CHARACTERS = 30_000_000
MAX_TEXT_CHARACTERS = 200_000
MAX_JOB_TEXTS = 10_000
MAX_EXAMPLES = 200
CACHE_SECONDS = 3600.0


@dataclass(frozen=True)
class Settings:
    host: str = "127.0.0.1"
    port: int = 8000
    allowed_hosts: Sequence[str] = ()
    store: "StoreLike" = None
    llm: "LLMLike" = None
    extraction: dict[str, Any] = field(default_factory=dict)
    """Keywords of StructuredOutputWorkflow, for requests that name no schema."""
    workflow: Any = None
    """A workflow of the operator's own, which takes those requests instead."""
    agent: "GuardedAgent | None" = None
    """By default the support assistant."""
    ask: "AskWorkflow | None" = None

    max_runs: int = 50
    max_wait: float = 30.0
    """How long a request may wait for its turn. Four times `max_runs` may wait at once."""
    rate: int = 3000
    """Requests a minute, for each user."""
    max_backlog: int = 10 * MAX_JOB_TEXTS
    """A user with this many texts of jobs still to be done can start no other job."""
    max_uploads: int = 2 * 1024**3
    """A user whose stored documents take this many bytes can upload no more."""
    run_time: float = 600.0
    """The working time of one extraction."""
    heartbeat: float = 15.0
    linger: float = 60.0
    """How long a run with an idempotency key goes on with nobody listening."""
    lease: float = 15.0
    """How long a replica may be silent before its work is adopted."""
    drain: float = 30.0
    keep_tasks: float = 24 * 3600.0
    """How long a finished request, and so its idempotency key, is remembered."""
