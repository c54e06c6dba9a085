"""A turn in progress, as plain data in the workflow's Context. Writes go by position or id, so one can be redone."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from datetime import date
from typing import Any

from pydantic import BaseModel

from workflows import Context
from workflows.agent.conversation.source import ConversationSource
from workflows.agent.turn import Action, Status, digest
from workflows.agent.user import User
from workflows.core import pointer
from workflows.core.prompts import Language
from workflows.core.records import Usage


class Round(BaseModel):
    """One reply of the model, and what came of it."""

    text: str = ""
    calls: list[Action] = []
    gathered: list[str] = []
    """The ids of the calls that have come back."""
    fault: str | None = None
    """Why the reply could not be used; `detail` says more."""
    detail: str = ""
    usage: Usage = Usage()


class TurnEnding(BaseModel):
    """How a turn ended, so that a page can say it in its own words."""

    status: Status
    reason: str | None = None
    """The turn's own or, for an error, its kind."""
    report: str = ""
    """The lines that Tenon added after the model's answer."""


class Exchange(BaseModel):
    """A turn, as later turns remember it."""

    id: str
    message: str
    rounds: list[Round] = []
    answer: str = ""
    on: date | None = None
    """The day on which the message was sent."""
    started_at: float | None = None
    run_id: str | None = None
    """The last run that worked on the turn."""
    ending: TurnEnding | None = None

    @property
    def calls(self) -> list[Action]:
        return [call for one in self.rounds for call in one.calls]

    def said(self) -> Iterator[str]:
        """The user's words and the tools' results. Errors are left out: they echo what the model made up."""
        yield self.message
        for call in self.calls:
            if call.status == "done":
                yield from values_in(call.result)


class TurnState(Exchange):
    user: User
    language: Language
    conversation: str | None = None
    history: list[Exchange] = []
    steps: int = 0
    model: str | None = None
    wait: bool | None = None
    value: Any = None
    """The typed answer. It comes after `answer`, which is the model's last word."""
    error: str | None = None
    """The kind of error that ended the turn."""
    saved: bool = False
    """Whether the store has a copy from which another process can go on."""

    @property
    def conversation_calls(self) -> list[Action]:
        return [call for exchange in (*self.history, self) for call in exchange.calls]

    def source(self) -> ConversationSource:
        """The text that a quoted argument must come from."""
        said = [(one.on, text) for one in (*self.history, self) for text in one.said()]
        today = "\n".join(text for on, text in said if on == self.on)
        return ConversationSource("\n".join(text for _, text in said), today, self.on)

    def key(self, call: Action) -> str:
        """The id of a call's approval and of its effect. Two processes that race on one turn arrive at the same."""
        return digest(self.user.id, self.id, call.fingerprints[:1])

    def next_id(self, offset: int = 0) -> str:
        """Short, because the model reads it, and new in the conversation."""
        taken = [int(call.id.split("_")[1]) for call in self.conversation_calls]
        return f"call_{max(taken, default=0) + 1 + offset}"

    def put(self, call: Action) -> None:
        calls = self.rounds[-1].calls
        place = next((index for index, old in enumerate(calls) if old.id == call.id), len(calls))
        calls[place : place + 1] = [call]

    def exchange(self, answer: str, ending: TurnEnding) -> Exchange:
        """The turn without the replies that were withdrawn, which a model would otherwise imitate."""
        rounds = [one.model_copy(update={"fault": None}) for one in self.rounds if one.calls]
        kept = self.model_dump(include={"id", "message", "on", "started_at", "run_id"})
        return Exchange(**kept, rounds=rounds, answer=answer, ending=ending)


def values_in(data: Any) -> Iterator[str]:
    """Every key and scalar, without JSON's quotes and escapes."""
    if isinstance(data, dict):
        yield from data
    if isinstance(data, dict | list):
        for _, item in pointer.children(data):
            yield from values_in(item)
    elif data is not None:
        yield data if isinstance(data, str) else pointer.to_json(data)


# The state is kept as one JSON string: the library would rebuild any dict in it that looks like one of its own
# serialized objects, and a model's arguments can look like anything.
async def read_state(ctx: Context[Any]) -> TurnState:
    return TurnState.model_validate_json(await ctx.store.get("turn"))


async def write_state(ctx: Context[Any], state: TurnState) -> None:
    await ctx.store.set("turn", state.model_dump_json())


@asynccontextmanager
async def editing(ctx: Context[Any]) -> AsyncIterator[TurnState]:
    async with ctx.store.edit_state() as stored:
        state = TurnState.model_validate_json(stored["turn"])
        yield state
        stored["turn"] = state.model_dump_json()
