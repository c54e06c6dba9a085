"""The agent's events. All of them are plain data."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field, StrictBool

from workflows.agent.turn import Action, describe
from workflows.agent.user import ANONYMOUS, User
from workflows.events import Event, HumanResponseEvent, InputRequiredEvent, StartEvent

Ending = Literal["answered", "waiting", "max_steps", "false_claim", "no_output", "error"]


class MessageEvent(StartEvent):
    """A user's message, or the id of a paused turn to go on with."""

    message: str = ""
    user: User = ANONYMOUS
    conversation: str | None = None
    wait: bool | None = None
    """Whether to wait for approvals or to pause. By default the run waits unless it is awaited with no stream read."""
    turn: str | None = None
    """The new turn's id, if not the run's. A turn that is begun again under its id keeps its side effects' keys."""
    resume: str | None = None
    keep_roles: bool = False
    """On a resume: use the roles that the turn began with, not those of `user`."""


class ThinkEvent(Event):
    """It is the model's turn."""

    step: int


class ToolCallEvent(Event):
    """The model has asked for a call. Nothing has been checked yet."""

    call: Action


class ReadEvent(Event):
    """A call that changes nothing has passed the guards."""

    call: Action


class ApprovalNeededEvent(Event):
    """A call to a submit tool has passed the guards."""

    call: Action


class ApprovalResponseEvent(HumanResponseEvent):
    """A person's answer to a request for approval. Your code must authenticate the person in `by`."""

    approval_id: str
    approved: StrictBool
    by: User
    edits: dict[str, Any] = Field(default_factory=dict)
    reason: str = ""


class ApprovalRequiredEvent(InputRequiredEvent):
    """A request for a person to approve one call. Answer it with `approve`, `edit` or `refuse`."""

    approval_id: str
    name: str
    arguments: dict[str, Any]
    user: str
    """The id of the user who asked."""
    approvers: list[str]
    """The roles that may answer. With none, only that user may."""
    expires_at: datetime
    turn: str

    @property
    def prefix(self) -> str:
        return f"Approve {describe(self.name, self.arguments)}? "

    def approve(self, by: User) -> ApprovalResponseEvent:
        """Approve the call as it is."""
        return ApprovalResponseEvent(approval_id=self.approval_id, approved=True, by=by)

    def edit(self, by: User, edits: dict[str, Any]) -> ApprovalResponseEvent:
        """Approve the call with these arguments changed."""
        return ApprovalResponseEvent(approval_id=self.approval_id, approved=True, by=by, edits=edits)

    def refuse(self, by: User, reason: str = "") -> ApprovalResponseEvent:
        """Refuse the call. The model is told the `reason`."""
        return ApprovalResponseEvent(approval_id=self.approval_id, approved=False, by=by, reason=reason)


class ResponseRejectedEvent(Event):
    """An answer to a request for approval was rejected. The request is unchanged."""

    approval_id: str | None
    reason: str


class ActEvent(Event):
    """A call with a side effect is ready to run: a draft, or a submit whose approval is answered or has expired."""

    call: Action


class ToolResultEvent(Event):
    """A call has ended or was blocked. It holds the call's status, and its result if it ran."""

    call: Action


class RepliedEvent(Event):
    """The model has answered in words, and a typed answer is still to come."""


class TurnEndedEvent(Event):
    """The turn goes no further."""

    ending: Ending
    detail: str = ""


class TextEvent(Event):
    """The next piece of text for the user."""

    delta: str


class TextWithdrawnEvent(Event):
    """A streamed reply turned out to be false or unusable. Remove `text` from the end of what you have shown."""

    text: str
