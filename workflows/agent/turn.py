"""What a turn gives back: its text, and each call with its verdict and result."""

import hashlib
import json
from typing import Any, Literal

from pydantic import BaseModel, Field

from workflows.agent.tools.tool import Risk
from workflows.agent.user import User
from workflows.core.pointer import to_json
from workflows.core.records import Usage

Verdict = Literal["pending", "waiting", "blocked", "refused", "expired", "done", "failed", "unknown"]
Status = Literal["done", "stopped", "failed"]

_WHY_BLOCKED = {
    "no_such_tool": "There is no such tool. There are: {}",
    "forbidden": "This user has no role that may use the tool",
    "not_allowed": "A value is not allowed. The allowed values of {}",
    "not_said": "Neither the user nor a tool gave {}",
    "ambiguous": "The words can be read in more than one way: {}",
    "repeat": "It repeats {}",
    "repeat_failed": "It repeats {}, which did not succeed",
    "already_requested": "It repeats a call whose approval was already requested, in turn {}",
    "in_doubt": "The same call was begun before and may have taken effect",
    "changed": "The call or its tool has changed since it was cleared",
    "key_reused": "Its key was used before, with other arguments",
    "outcome_deleted": "Its key was used before, and the outcome of that call has been deleted",
    "dry_run": "No side effect runs in an evaluation",
}


def why_blocked(cause: str, detail: str) -> str:
    return _WHY_BLOCKED.get(cause, "{}").format(detail)


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def describe(name: str, arguments: Any) -> str:
    """A call on one line. Values are quoted, so that none can pass for another argument or move a cursor."""
    pairs = arguments.items() if isinstance(arguments, dict) else [("arguments", arguments)]
    return printable(f"{name}({', '.join(f'{key}={to_json(value)}' for key, value in pairs)})")


def printable(text: str, kept: str = "") -> str:
    """`text` with control and direction characters spelled out."""
    return "".join(one if one.isprintable() or one in f"\u3000\xa0{kept}" else ascii(one)[1:-1] for one in text)


class Action(BaseModel):
    """A tool call that was made or tried, with its status and result.

    The status `unknown` means that a side effect may or may not have happened.
    """

    id: str
    name: str
    arguments: Any = {}
    """As the tool gets them: validated, with defaults, and with an approver's edits."""
    asked: Any = Field(default={}, repr=False)
    """As the model wrote them."""
    edits: dict[str, Any] = Field(default={}, repr=False)
    replaced: dict[str, Any] = Field(default={}, repr=False)
    """What each edited argument was before the edit."""
    risk: Risk | None = None
    status: Verdict = "pending"
    cause: str | None = None
    """Why it is not done, as one word for programs."""
    reason: str = ""
    """The same, for people."""
    detail: str = Field(default="", repr=False)
    """What a block is about, such as an argument, for the prompts to word in the turn's language."""
    result: Any = None
    cut_from: int | None = Field(default=None, repr=False)
    """The length of a result that was too long to keep; `result` is then the start of its text."""
    approval_id: str | None = Field(default=None, repr=False)
    answered_by: str | None = Field(default=None, repr=False)
    approval_reason: str = Field(default="", repr=False)
    """What the approver wrote when they approved it."""
    by_model: bool = Field(default=True, repr=False)
    """False for a call that the agent made itself: to a fallback, or with its typed answer."""
    fallback_for: str | None = Field(default=None, repr=False)
    tries: int = Field(default=0, repr=False)
    cached: bool = Field(default=False, repr=False)
    """Whether the result is that of an earlier call: a cached read, or a side effect with the same key."""
    seconds: float = Field(default=0.0, repr=False)
    fingerprints: list[str] = Field(default=[], repr=False)
    """Of the call as proposed and, after an edit, as approved."""

    @property
    def is_open(self) -> bool:
        """Whether the call still waits to be checked, approved or run."""
        return self.status in ("pending", "waiting")

    def __str__(self) -> str:
        return describe(self.name, self.arguments)


def has_run(call: Action) -> bool:
    """Whether the tool was run, whatever came of it."""
    return call.status in ("done", "failed", "unknown")


def is_effect(call: Action) -> bool:
    """Whether the tool has a side effect: its risk is `draft` or `submit`."""
    return call.risk in ("draft", "submit")


def updated(call: Action, /, **changes: Any) -> Action:
    """Return a copy with these fields changed."""
    return call.model_copy(update=changes)


def blocked(call: Action, cause: str, detail: str = "") -> Action:
    """Return a copy that is blocked for this cause."""
    return updated(call, status="blocked", cause=cause, detail=detail, reason=why_blocked(cause, detail))


class Call(BaseModel):
    """A tool call that is about to run. Each of your guards gets one to check."""

    name: str
    arguments: dict[str, Any]
    risk: Risk
    user: User
    message: str
    actions: list[Action]
    """What has run in this conversation, oldest first."""


class Turn(BaseModel):
    """The result of one message to an agent.

    Its `status` and `actions` come from what ran, never from what the model said.
    """

    text: str
    status: Status
    reason: str | None = None
    """Why the status is not done, as one word for programs."""
    actions: list[Action] = []
    """The calls that ran."""
    calls: list[Action] = Field(default=[], repr=False)
    """Every call that the model asked for, whatever came of it."""
    value: Any = None
    """The typed answer, for an agent that has an `output` schema."""
    steps: int = 0
    usage: Usage = Usage()
    model: str | None = None
    conversation: str | None = None
    id: str = ""
    """What `resume` takes. It is the id of the run that began the turn."""
    run_id: str | None = None

    @property
    def waiting(self) -> list[Action]:
        """The calls that still need an answer, each under its `approval_id`."""
        return [call for call in self.calls if call.status == "waiting"]

    def __str__(self) -> str:
        return self.text
