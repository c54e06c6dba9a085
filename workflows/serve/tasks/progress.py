"""A task as this process sees it: its events so far, its outcome, and who is listening."""

import asyncio
from collections.abc import AsyncIterator
from typing import Any

from workflows.serve.tasks.task import Task, TaskOutcome

Event = dict[str, Any]

_SECONDS_BETWEEN_SENDS = 0.04


class TaskProgress:
    def __init__(self, id: str, task: Task, *, is_keyed: bool = False) -> None:
        self.id, self.task, self.is_keyed = id, task, is_keyed
        self.outcome: TaskOutcome | None = None
        self.listeners = 0
        self.has_slot = False
        self.is_fresh = False
        """Whether it is certain that no other process has begun this task."""
        self.last_row: int | None = None
        """The row of a job that this process last began. It cannot run it again under the same id."""
        self.abandoned = asyncio.Event()
        """Set once nobody waits for the result."""
        self.monitor: asyncio.Task[None] | None = None
        """What follows a task that runs elsewhere, or counts down while nobody listens."""
        self._events: list[Event | None] = []
        self._changed, self._ended = asyncio.Event(), asyncio.Event()

    def emit(self, type: str, **fields: Any) -> None:
        if type == "partial" and self._events and (last := self._events[-1]) and last["type"] == "partial":
            self._events[-1] = None  # Each holds the whole value so far.
        self._events.append({"type": type, **fields})
        self._changed.set()
        self._changed = asyncio.Event()

    def finish(self, outcome: TaskOutcome) -> None:
        if self.outcome is not None:
            return
        self.outcome = outcome
        if outcome.status < 400:
            self.emit("done", result=outcome.body, cached=outcome.cached)
        else:
            self.emit("error", status=outcome.status, **outcome.body)
        self._ended.set()
        if self.monitor is not None:
            self.monitor.cancel()

    async def result(self) -> TaskOutcome:
        await self._ended.wait()
        assert self.outcome is not None
        return self.outcome

    async def events(self) -> AsyncIterator[Event]:
        """From the beginning, to `done` or `error`."""
        talk = {"conversation": conversation_of(self.task)} if self.task.kind == "chat" else {}
        run_id = self.task.known.body["run_id"] if self.task.known else self.task.run_id
        yield {"type": "start", "run_id": run_id, **talk}
        sent = 0
        while True:
            while sent < len(self._events):
                event, sent = self._events[sent], sent + 1
                if event is not None:
                    yield event
            if self.outcome is not None:
                return
            await self._changed.wait()
            await asyncio.sleep(0 if self.outcome else _SECONDS_BETWEEN_SENDS)


def conversation_of(task: Task) -> str:
    return str(task.body.get("conversation") or task.run_id)
