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
from workflows.core.sync import cancel_all
from workflows.runs.errors import StoreError
from workflows.runs.store import Store
from workflows.runs.store.deleting.tasks import ERASED
from workflows.runs.store.keys import current_key
from workflows.serve.http.errors import ApiError
from workflows.serve.model import ServedModel
from workflows.serve.settings import Settings
from workflows.serve.tasks.chat import TakenOverError
from workflows.serve.tasks.durable import DurableTasks
from workflows.serve.tasks.progress import TaskProgress
from workflows.serve.tasks.slots import Slots
from workflows.serve.tasks.task import Task, TaskKind, TaskOutcome

logger = logging.getLogger(__name__)
_POLL = 0.2
_SECONDS_BETWEEN_TRIES = 2.0
_UNATTENDED = ("job", "row", "resume", "learn")
_WITHOUT_A_SLOT = ("job", "learn")  # They do not use the served model.
_SHUTTING_DOWN = "The server is shutting down. Try again."


class Admission:
    def __init__(self, settings: Settings, store: Store, model: ServedModel) -> None:
        self._settings, self._cache, self._model = settings, store.cache, model
        self.slots = Slots(settings.max_runs, settings.max_wait)
        # Jobs leave half of the slots to those who are waiting for an answer.
        self.durable = DurableTasks(store.database, self._execute, max(settings.max_runs // 2, 1))
        self.workers: dict[TaskKind, Callable[[TaskProgress], Awaitable[TaskOutcome]]] = {}
        self.is_draining = False
        self._active: dict[str, TaskProgress] = {}
        self._working: set[asyncio.Task[object]] = set()
        self._keys: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    def require_ready(self) -> None:
        if self.is_draining:
            raise ApiError(503, _SHUTTING_DOWN)
        if self._model.state != "ready":
            raise ApiError(503, f"The model is {self._model.state}. Try again later.")

    async def submit(self, task: Task, key: str | None) -> TaskProgress:
        """The task, begun; or with `key`, the one that the same request began before."""
        if key is None:
            return await self._begin(task.run_id, task, False)
        name = digest(task.user.id, key)
        async with self._keys.setdefault(name, asyncio.Lock()):
            for attempt in count():
                progress = await self._join(f"{name}.{attempt}", task)
                if progress.outcome is not None and progress.outcome.status == ERASED:
                    raise ApiError(ERASED, progress.outcome.body["error"])
                if to_json([progress.task.kind, progress.task.body]) != to_json([task.kind, task.body]):
                    raise ApiError(409, "This Idempotency-Key has been used for another request.")
                if progress.task.user != task.user:
                    raise ApiError(409, "This Idempotency-Key has been used with other roles.")
                # A turn may have had side effects before it failed, so it is never begun again.
                if (
                    progress.task is task
                    or task.kind == "chat"
                    or not (progress.outcome and progress.outcome.is_retryable)
                ):
                    return progress
        raise AssertionError

    async def run(self, task: Task, key: str | None) -> TaskOutcome:
        """Submit the task, and listen until it has its outcome."""
        progress = await self.submit(task, key)
        with self.listening(progress):
            return await progress.result()

    @contextmanager
    def listening(self, progress: TaskProgress) -> Iterator[None]:
        """When the last listener leaves, the run stops: at once, or with a key, unless one comes back in time."""
        is_here = self._active.get(progress.id) is progress
        progress.listeners += 1
        if progress.monitor is not None:
            progress.monitor.cancel()
        if not is_here and progress.outcome is None:
            progress.monitor = asyncio.create_task(self._follow_elsewhere(progress))
        try:
            yield
        finally:
            progress.listeners -= 1
            if not progress.listeners and progress.outcome is None:
                if not is_here and progress.monitor is not None:
                    progress.monitor.cancel()
                elif progress.is_keyed:
                    progress.monitor = asyncio.create_task(self._linger(progress))
                else:
                    progress.abandoned.set()

    async def stop(self, user: str, key: str) -> None:
        """End a chat turn that has a key now, where it would wait for its client to come back."""
        id = f"{digest(user, key)}.0"
        if progress := self._active.get(id):
            progress.abandoned.set()
        else:  # Another replica may be running it.
            self._cache.put(f"stopped {id}", True, user=user, expires_in=self._settings.linger)
        await self.outcome_of(id)

    async def outcome_of(self, id: str) -> TaskOutcome | None:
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
        while any(progress.is_fresh for progress in self._active.values()) or self._working:
            if hurry.done() or time.monotonic() > deadline:
                break
            await asyncio.sleep(_POLL)
        for progress in list(self._active.values()):
            progress.finish(TaskOutcome.of(ApiError(503, _SHUTTING_DOWN)))
        await cancel_all(self._working)

    async def _join(self, id: str, task: Task) -> TaskProgress:
        if progress := self._active.get(id):
            return progress
        if (stored := await asyncio.to_thread(self.durable.find, id)) is None:
            progress = await self._begin(id, task, True)
            stored = await asyncio.to_thread(self.durable.find, id)
            if stored is None or stored.task.run_id == task.run_id:
                return progress
            self._release(progress)  # Another replica got the same request a moment before.
            if stored.is_ours:  # DBOS has named this one as the task's, although it does not run it.
                await asyncio.to_thread(self.durable.requeue, id)
        progress = TaskProgress(id, stored.task, is_keyed=True)
        if stored.outcome is not None:
            progress.finish(stored.outcome)
        return progress

    async def _begin(self, id: str, task: Task, is_keyed: bool) -> TaskProgress:
        progress = TaskProgress(id, task, is_keyed=is_keyed)
        progress.is_fresh = True
        if task.known is not None and not is_keyed:
            progress.finish(task.known)
            return progress
        if task.known is None and task.kind not in _WITHOUT_A_SLOT:
            await self.slots.acquire()
            progress.has_slot = True
        self._active[id] = progress
        try:
            self.require_ready()
        except ApiError:
            self._release(progress)
            raise

        def give_up(started: asyncio.Future[None]) -> None:
            if started.cancelled() or started.exception():
                self._release(progress)

        starting = asyncio.ensure_future(self.durable.start(id, task))
        starting.add_done_callback(give_up)
        try:
            await asyncio.shield(starting)  # Once committed it has to run, or it would stay this replica's for ever.
        except asyncio.CancelledError:
            with self.listening(progress):
                raise
        return progress

    async def _execute(self, id: str, task: Task) -> TaskOutcome:
        """Called by DBOS, for a task that began here, came from a queue, or was adopted."""
        progress = self._active.setdefault(id, TaskProgress(id, task, is_keyed=True))
        working = asyncio.current_task()
        assert working is not None
        try:
            if not (progress.has_slot or task.known or task.kind in _WITHOUT_A_SLOT):
                await self.slots.acquire(unbounded=True)
                progress.has_slot = True
            if self.is_draining and not progress.is_fresh:
                self._release(progress)
                await asyncio.Future()  # It is left for the next process.
            self._working.add(working)
            progress.finish(outcome := task.known or await self._work(progress))
            return outcome
        finally:
            self._working.discard(working)
            self._release(progress)

    async def _work(self, progress: TaskProgress) -> TaskOutcome:
        current_key.set(progress.task.key_id)
        while True:
            try:
                return await self.workers[progress.task.kind](progress)
            except TakenOverError:
                if (outcome := await self._wait_for_adopter(progress.id)) is not None:
                    return outcome
            except Exception as error:
                if isinstance(error, ModelLoadError):
                    self._model.mark_unavailable()
                if not (isinstance(error, StoreError) and progress.task.kind in _UNATTENDED):
                    return TaskOutcome.of(error)
                logger.warning("%s Trying again.", error)
                await asyncio.sleep(_SECONDS_BETWEEN_TRIES)
            progress.is_fresh = False

    async def _wait_for_adopter(self, id: str) -> TaskOutcome | None:
        """Its outcome, or None if the queue hands the task back to this replica."""
        while True:
            await asyncio.sleep(_POLL)
            with suppress(StoreError):
                if (stored := await asyncio.to_thread(self.durable.find, id)) is None:
                    return TaskOutcome.of(ApiError(404, "The turn has been deleted."))
                if stored.is_ours or stored.outcome is not None:
                    return stored.outcome

    async def _follow_elsewhere(self, progress: TaskProgress) -> None:
        while not self.is_draining:
            # The replica that runs it looks for this before it stops a run that its own client has left.
            self._cache.put(f"wanted {progress.id}", True, user=progress.task.user.id, expires_in=self._settings.linger)
            with suppress(TimeoutError, StoreError):
                outcome = await asyncio.wait_for(self.outcome_of(progress.id), min(self._settings.linger / 4, 2))
                progress.finish(outcome or TaskOutcome.of(ApiError(404, "The run has been forgotten.")))
                return
            await asyncio.sleep(_POLL)
        progress.finish(TaskOutcome.of(ApiError(503, _SHUTTING_DOWN)))

    async def _linger(self, progress: TaskProgress) -> None:
        async def is_marked(word: str) -> bool:
            return bool(await asyncio.to_thread(self._cache.get, f"{word} {progress.id}", user=progress.task.user.id))

        deadline = time.monotonic() + self._settings.linger
        while (left := deadline - time.monotonic()) > 0 and not await is_marked("stopped"):  # noqa: ASYNC110 (In the store.)
            await asyncio.sleep(min(left, 1.0))
        if left <= 0 and await is_marked("wanted"):
            progress.monitor = asyncio.create_task(self._linger(progress))
        else:
            progress.abandoned.set()

    def _release(self, progress: TaskProgress) -> None:
        if self._active.get(progress.id) is progress:
            del self._active[progress.id]
        if progress.has_slot:
            progress.has_slot = False
            self.slots.release()
