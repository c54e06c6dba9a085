"""Where requests become tasks: admission, idempotency keys, and what happens when a client hangs up."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from weakref import WeakValueDictionary

from workflows.agent.turn import digest
from workflows.core.errors import ModelLoadError
from workflows.core.pointer import to_json
from workflows.runs.errors import StoreError
from workflows.runs.store import Store
from workflows.serve.http.errors import Refusal
from workflows.serve.model import Model
from workflows.serve.settings import Settings
from workflows.serve.tasks.chat import TakenOver
from workflows.serve.tasks.durable import Durable
from workflows.serve.tasks.progress import Live
from workflows.serve.tasks.slots import Slots
from workflows.serve.tasks.task import Kind, Outcome, Task

logger = logging.getLogger(__name__)
_POLL = 0.2
_SECONDS_BETWEEN_TRIES = 2.0
_UNATTENDED = ("job", "row", "resume")
_LEAVING = "The server is shutting down. Try again."


class Desk:
    def __init__(self, settings: Settings, store: Store, model: Model) -> None:
        self._settings, self._cache, self._model = settings, store.cache, model
        self.slots = Slots(settings.max_runs, settings.max_wait)
        # Jobs leave half of the slots to those who are waiting for an answer.
        self.durable = Durable(store.database, self._execute, max(settings.max_runs // 2, 1))
        self.workers: dict[Kind, Callable[[Live], Awaitable[Outcome]]] = {}
        self.is_draining = False
        self._lives: dict[str, Live] = {}
        self._working: set[asyncio.Task[object]] = set()
        self._keys: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def require_ready(self) -> None:
        if self.is_draining:
            raise Refusal(503, _LEAVING)
        if self._model.state != "ready":
            raise Refusal(503, f"The model is {self._model.state}. Try again later.")

    async def submit(self, task: Task, key: str | None) -> Live:
        """The task, begun; or with `key`, the one that the same request began before."""
        if key is None:
            return await self._begin(task.run_id, task, False)
        name = digest(task.user.id, key)
        async with self._keys.setdefault(name, asyncio.Lock()):
            for attempt in count():
                live = await self._join(f"{name}.{attempt}", task)
                if to_json([live.task.kind, live.task.body]) != to_json([task.kind, task.body]):
                    raise Refusal(409, "This Idempotency-Key has been used for another request.")
                if live.task.user != task.user:
                    raise Refusal(409, "This Idempotency-Key has been used with other roles.")
                # A turn may have had side effects before it failed, so it is never begun again.
                if live.task is task or task.kind == "chat" or not (live.outcome and live.outcome.may_pass):
                    return live
        raise AssertionError

    @contextmanager
    def listening(self, live: Live) -> Iterator[None]:
        """When the last listener leaves, the run stops: at once, or with a key, unless one comes back in time."""
        is_here = self._lives.get(live.id) is live
        live.listeners += 1
        if live.aside is not None:
            live.aside.cancel()
        if not is_here and live.outcome is None:
            live.aside = asyncio.create_task(self._follow_elsewhere(live))
        try:
            yield
        finally:
            live.listeners -= 1
            if not live.listeners and live.outcome is None:
                if not is_here and live.aside is not None:
                    live.aside.cancel()
                elif live.is_keyed:
                    live.aside = asyncio.create_task(self._linger(live))
                else:
                    live.unwanted.set()

    async def outcome_of(self, id: str) -> Outcome | None:
        """Of a task on any replica, once it has one. None if there is no such task."""
        while stored := await asyncio.to_thread(self.durable.find, id):
            if stored.outcome is not None:
                return stored.outcome
            await asyncio.sleep(_POLL)
        return None

    async def drain(self, hurry: asyncio.Future[int]) -> None:
        """Let running work end. What has not by the deadline, or by `hurry`, is left for another process."""
        self.is_draining = True
        deadline = time.monotonic() + self._settings.drain
        while any(live.is_fresh for live in self._lives.values()) or self._working:
            if hurry.done() or time.monotonic() > deadline:
                break
            await asyncio.sleep(_POLL)
        for live in list(self._lives.values()):
            live.finish(Outcome.of(Refusal(503, _LEAVING)))
        for working in self._working:
            working.cancel()
        await asyncio.gather(*self._working, return_exceptions=True)

    async def _join(self, id: str, task: Task) -> Live:
        if live := self._lives.get(id):
            return live
        if (stored := await asyncio.to_thread(self.durable.find, id)) is None:
            live = await self._begin(id, task, True)
            stored = await asyncio.to_thread(self.durable.find, id)
            if stored is None or stored.task.run_id == task.run_id:
                return live
            self._release(live)  # Another replica got the same request a moment before.
            if stored.is_ours:  # DBOS has named this one as the task's, although it does not run it.
                await asyncio.to_thread(self.durable.requeue, id)
        live = Live(id, stored.task, is_keyed=True)
        if stored.outcome is not None:
            live.finish(stored.outcome)
        return live

    async def _begin(self, id: str, task: Task, is_keyed: bool) -> Live:
        live = Live(id, task, is_keyed=is_keyed)
        live.is_fresh = True
        if task.known is not None and not is_keyed:
            live.finish(task.known)
            return live
        if task.known is None and task.kind != "job":
            await self.slots.take()
            live.has_slot = True
        self._lives[id] = live
        try:
            self.require_ready()
        except Refusal:
            self._release(live)
            raise

        def give_up(started: asyncio.Future[None]) -> None:
            if started.cancelled() or started.exception():
                self._release(live)

        starting = asyncio.ensure_future(self.durable.start(id, task))
        starting.add_done_callback(give_up)
        try:
            await asyncio.shield(starting)  # Once committed it has to run, or it would stay this replica's for ever.
        except asyncio.CancelledError:
            with self.listening(live):
                raise
        return live

    async def _execute(self, id: str, task: Task) -> Outcome:
        """Called by DBOS, for a task that began here, came from a queue, or was adopted."""
        live = self._lives.setdefault(id, Live(id, task, is_keyed=True))
        working = asyncio.current_task()
        assert working is not None
        try:
            if not (live.has_slot or task.known or task.kind == "job"):
                await self.slots.take(patiently=True)
                live.has_slot = True
            if self.is_draining and not live.is_fresh:
                self._release(live)
                await asyncio.Future()  # It is left for the next process.
            self._working.add(working)
            live.finish(outcome := task.known or await self._work(live))
            return outcome
        finally:
            self._working.discard(working)
            self._release(live)

    async def _work(self, live: Live) -> Outcome:
        while True:
            try:
                return await self.workers[live.task.kind](live)
            except TakenOver:
                if (outcome := await self._wait_for_adopter(live.id)) is not None:
                    return outcome
            except Exception as error:
                if isinstance(error, ModelLoadError):
                    self._model.note_lost()
                if not (isinstance(error, StoreError) and live.task.kind in _UNATTENDED):
                    return Outcome.of(error)
                logger.warning("%s Trying again.", error)
                await asyncio.sleep(_SECONDS_BETWEEN_TRIES)
            live.is_fresh = False

    async def _wait_for_adopter(self, id: str) -> Outcome | None:
        """Its outcome, or None if the queue hands the task back to this replica."""
        while True:
            await asyncio.sleep(_POLL)
            with suppress(StoreError):
                if (stored := await asyncio.to_thread(self.durable.find, id)) is None:
                    return Outcome.of(Refusal(404, "The turn has been deleted."))
                if stored.is_ours or stored.outcome is not None:
                    return stored.outcome

    async def _follow_elsewhere(self, live: Live) -> None:
        while not self.is_draining:
            # The replica that runs it looks for this before it stops a run that its own client has left.
            self._cache.put(f"wanted {live.id}", True, user=live.task.user.id, expires_in=self._settings.linger)
            with suppress(TimeoutError, StoreError):
                outcome = await asyncio.wait_for(self.outcome_of(live.id), min(self._settings.linger / 4, 2))
                live.finish(outcome or Outcome.of(Refusal(404, "The run has been forgotten.")))
                return
            await asyncio.sleep(_POLL)
        live.finish(Outcome.of(Refusal(503, _LEAVING)))

    async def _linger(self, live: Live) -> None:
        await asyncio.sleep(self._settings.linger)
        if await asyncio.to_thread(self._cache.get, f"wanted {live.id}", user=live.task.user.id):
            live.aside = asyncio.create_task(self._linger(live))
        else:
            live.unwanted.set()

    def _release(self, live: Live) -> None:
        if self._lives.get(live.id) is live:
            del self._lives[live.id]
        if live.has_slot:
            live.has_slot = False
            self.slots.give_back()
