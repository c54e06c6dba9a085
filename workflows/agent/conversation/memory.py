"""What outlives a run: which store it is kept in, conversations, and turns that are paused."""

import asyncio
import os
import time
from datetime import date
from typing import TYPE_CHECKING, Any, TypeAlias

from workflows.agent.events import MessageEvent
from workflows.agent.state import Exchange, TurnEnding, TurnState
from workflows.core.errors import InputError
from workflows.core.prompts import language_of
from workflows.runs.actions import perform, replaying
from workflows.runs.errors import NotFoundError
from workflows.runs.notes import note_resumed
from workflows.runs.scope import chosen_store, current_store
from workflows.runs.settings import recording_mode, store_location

if TYPE_CHECKING:
    from workflows.runs.store import Store

StoreLike: TypeAlias = "str | os.PathLike[str] | Store | None"

FORMAT_VERSION = 1
KEPT_TURNS = 200
MAX_MESSAGE_CHARACTERS = 200_000


class Memory:
    """The store is opened at its first use, so a turn that only reads, outside a conversation, writes nothing."""

    def __init__(self, store: StoreLike) -> None:
        self._given = store
        self._opened: dict[Any, Store] = {}

    @property
    def store(self) -> "Store":
        if replaying() or (self._given is None and recording_mode() != "on"):
            return current_store()
        recorded_in = chosen_store.get()
        if self._given is None and recorded_in and (recorded_in.database.file or not recorded_in.database.is_sqlite):
            return recorded_in
        location = self._given or store_location()
        if location not in self._opened:
            from workflows.runs.store import open_store

            self._opened.setdefault(location, open_store(location))
        return self._opened[location]

    async def begin(self, ev: MessageEvent, run_id: str) -> TurnState:
        """A new turn with its history, or the paused one that `ev` names."""
        if ev.resume is None:
            _check(ev.message)

        async def load() -> dict[str, Any]:
            state = await asyncio.to_thread(self._new if ev.resume is None else self._paused, ev, run_id)
            return state.model_dump(mode="json")

        loaded = await perform("begin the turn", {"conversation": ev.conversation}, load, repeatable=True)
        state = TurnState.model_validate(loaded)
        if ev.resume is not None:
            note_resumed(state.run_id or state.id, state.message)
        state.wait, state.run_id = ev.wait, run_id
        return state

    async def save(self, state: TurnState) -> None:
        state.saved = True
        payload = state.model_dump(mode="json")
        await asyncio.to_thread(
            lambda: self.store.paused.save(state.id, payload, user=state.user.id, version=FORMAT_VERSION)
        )

    async def close(self, state: TurnState, answer: str, ending: TurnEnding, *, paused: bool) -> None:
        """Add the turn to its conversation, and keep it for `resume` or let it go."""
        if paused:
            await self.save(state)
        if state.conversation is not None:
            await asyncio.to_thread(self._append, state.conversation, state.user.id, state.exchange(answer, ending))
        if state.saved and not paused:
            await asyncio.to_thread(lambda: self.store.paused.delete(state.id, user=state.user.id))

    def load(self, turn: str, user: str) -> TurnState:
        payload = self.store.paused.load(turn, user=user, version=FORMAT_VERSION)
        if payload is None:
            raise NotFoundError(f"{user} has no paused turn {turn}. It may have finished.")
        return TurnState.model_validate(payload)

    def _new(self, ev: MessageEvent, run_id: str) -> TurnState:
        id = ev.turn or run_id
        history = self._history(ev.conversation, ev.user.id, id)
        # "A1001" or "ok" does not change a conversation's language.
        worded = ev.message if len(ev.message.split()) > 1 or not ev.message.isascii() else None
        language = language_of(worded or " ".join(exchange.message for exchange in history[-3:]))
        return TurnState(
            id=id,
            message=ev.message,
            on=date.today(),
            started_at=time.time(),
            user=ev.user,
            language=language,
            conversation=ev.conversation,
            history=history,
        )

    def _paused(self, ev: MessageEvent, run_id: str) -> TurnState:
        state = self.load(ev.resume or "", ev.user.id)
        state.user = state.user if ev.keep_roles else ev.user
        state.history = self._history(state.conversation, state.user.id, state.id)
        last = state.rounds[-1]
        last.gathered = [call.id for call in last.calls if call.id in last.gathered and not call.is_open]
        return state

    def _history(self, conversation: str | None, user: str, but: str) -> list[Exchange]:
        if conversation is None:
            return []
        turns = self.store.conversations.load(conversation, user=user, version=FORMAT_VERSION) or []
        return [Exchange.model_validate(turn) for turn in turns if turn["id"] != but]

    def _append(self, conversation: str, user: str, exchange: Exchange) -> None:
        def appended(turns: list[dict[str, Any]] | None) -> list[dict[str, Any]]:
            others = [turn for turn in turns or [] if turn["id"] != exchange.id]
            return [*others, exchange.model_dump(mode="json", exclude_defaults=True)][-KEPT_TURNS:]

        self.store.conversations.change(conversation, appended, user=user, version=FORMAT_VERSION)


def _check(message: str) -> None:
    if not message.strip():
        raise InputError("The message is empty. Call run(message=...).")
    if len(message) > MAX_MESSAGE_CHARACTERS:
        raise InputError(f"The message has {len(message):,} characters; the limit is {MAX_MESSAGE_CHARACTERS:,}.")
    if message.encode(errors="replace").decode() != message:
        raise InputError("The message is not valid Unicode: it holds half of a surrogate pair.")
