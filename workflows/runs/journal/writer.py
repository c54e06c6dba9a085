"""A run's journal: the ticks of LlamaIndex's control loop, and the state after each step that changed it.

The library can rebuild a Context from any beginning of those ticks. Each entry has one of these keys:

- "session": the Context that a run began or went on with, and its "state" at that time.
- "tick": one tick.
- "wrote": the invocation of a step that is about to write to the state for the first time.
- "state": the state as the invocation "after" left it.
- "full": the journal has reached its limit, and ends here.

A large value stands once, in the "shared" list of the entry that first needed it.
"""

import logging
import re
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

from pydantic import BaseModel

from workflows import Workflow
from workflows.context.state_store import StateStore
from workflows.core.errors import one_line
from workflows.documents.document import Document
from workflows.events import Event
from workflows.runs.journal.serializer import TypedSerializer
from workflows.runtime.types import ticks
from workflows.runtime.types.internal_state import BrokerState
from workflows.runtime.types.results import StepWorkerStateContextVar

MAX_VALUES = 2_000_000
"""How many values, such as strings and numbers, one session of a run may write to its journal."""

_SHARED_LENGTH = 200
_CHANGING_TICKS = (ticks.TickAddEvent, ticks.TickStepResult, ticks.TickWaiterTimeout, ticks.TickWakeup)
_CREDENTIAL = re.compile(
    r"(?i)(.*[_-])?((api|access|auth|bearer|private|refresh|secret)[_-]?(key|token)|authorization|password|secret)"
)

logger = logging.getLogger("workflows.runs")

Entry = dict[str, Any]


class Journal:
    """It adds to `entries`. Recording must never fail a run, so an entry that cannot be made ends the journal."""

    def __init__(self, entries: list[Entry]) -> None:
        self._entries = entries
        self._writer = _SharingSerializer()
        self._state: Any = None
        self._writing: set[str] = set()
        self._is_full = False
        self.session = len(entries)
        """Where this session's entries begin."""

    def begin(self, context: BrokerState, state: BaseModel) -> None:
        try:
            saved = None
            if context.journal_seq:
                saved = context.to_serialized(_MarkingSerializer()).model_dump(mode="json")
            self._state = self._writer.write(state, ("state",))
            self._add({"session": saved, "state": self._state})
        except Exception as error:
            self._end(error)

    def note_tick(self, tick: ticks.WorkflowTick) -> None:
        if self._is_full or not isinstance(tick, _CHANGING_TICKS):
            return
        try:
            self._add({"tick": self._writer.write_tick(tick)})
        except Exception as error:
            self._end(error)

    def note_write(self) -> None:
        worker = StepWorkerStateContextVar.get(None)
        invocation = worker and worker.state.invocation_id
        if invocation and invocation not in self._writing and not self._is_full:
            self._writing.add(invocation)
            self._add({"wrote": invocation})

    def note_state(self, invocation: str, state: BaseModel) -> None:
        """A step can change a list in the state in place, so the state is compared even if it wrote nothing."""
        if self._is_full:
            return
        try:
            written = self._writer.write(state, ("state",))
            if written != self._state or invocation in self._writing:
                self._state = written
                self._add({"state": written, "after": invocation})
        except Exception as error:
            self._end(error)

    def _add(self, entry: Entry) -> None:
        entry["at"] = time.time()
        if shared := self._writer.take_shared():
            entry["shared"] = shared
        self._entries.append(entry)

    def _end(self, error: Exception) -> None:
        logger.debug("The journal of a run ends early.", exc_info=error)
        self._is_full = True
        self._entries.append({"full": one_line(error), "at": time.time()})


class WatchedState:
    """A Context's store that tells the journal which steps write to it."""

    def __init__(self, store: StateStore[Any], journal: Journal) -> None:
        self._store = store
        self._journal = journal

    def __getattr__(self, name: str) -> Any:
        """Whatever only reads."""
        return getattr(self._store, name)

    async def set_state(self, state: Any) -> None:
        self._journal.note_write()
        await self._store.set_state(state)

    async def set(self, path: str, value: Any) -> None:
        self._journal.note_write()
        await self._store.set(path, value)

    async def clear(self) -> None:
        self._journal.note_write()
        await self._store.clear()

    @asynccontextmanager
    async def edit_state(self) -> AsyncIterator[Any]:
        async with self._store.edit_state() as state:
            yield state
            self._journal.note_write()


class JournalReader(TypedSerializer):
    """Reads the values in the entries of one session. A shared value is read once, and only if it is needed."""

    def __init__(self, workflow: Workflow, entries: Sequence[Entry]) -> None:
        super().__init__(workflow)
        self._written = [value for entry in entries for value in entry.get("shared", ())]
        self._shared: dict[int, Any] = {}

    def read(self, tag: str, parts: dict[str, Any]) -> Any:
        if tag != "shared":
            return super().read(tag, parts)
        index = parts["index"]
        if index not in self._shared:
            self._shared[index] = self.deserialize_value(self._written[index])
        return self._shared[index]


class _MarkingSerializer(TypedSerializer):
    """It leaves a mark in place of a credential, and of whatever else cannot be saved."""

    def write(self, value: Any, path: tuple[Any, ...]) -> Any:
        name = path[-1]
        if type(value) is str and type(name) is str and value and _CREDENTIAL.fullmatch(name):
            return self.unrecorded("named like a credential", path)
        return super().write(value, path)

    def unrecorded(self, what: str, path: tuple[Any, ...]) -> Any:
        return {"$": "unrecorded", "what": what}


class _SharingSerializer(_MarkingSerializer):
    def __init__(self) -> None:
        super().__init__()
        self._references: dict[str | int, dict[str, Any]] = {}
        self._kept: list[object] = []  # An object's id is its own only while it lives.
        self._new: list[Any] = []
        self._values = 0
        self._shares_events = False

    def write_tick(self, tick: ticks.WorkflowTick) -> Any:
        """An event is in several ticks, and is kept as it was when it was sent. One in the state may change."""
        self._shares_events = True
        try:
            return self.write(tick, ("tick",))
        finally:
            self._shares_events = False

    def write(self, value: Any, path: tuple[Any, ...]) -> Any:
        self._values += 1
        if self._values > MAX_VALUES:
            raise OverflowError(f"its events and state had passed {MAX_VALUES:,} values")
        kind = type(value)
        key: str | int
        if kind is str and len(value) > _SHARED_LENGTH:
            key = value
        elif kind is Document or (self._shares_events and Event in kind.__mro__):
            key = id(value)
        else:
            return super().write(value, path)
        if key not in self._references:
            self._new.append(super().write(value, path))
            self._references[key] = {"$": "shared", "index": len(self._kept)}
            self._kept.append(value)
        return self._references[key]

    def take_shared(self) -> list[Any]:
        new = self._new
        self._new = []
        return new
