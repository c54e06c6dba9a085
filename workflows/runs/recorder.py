"""One run as it happens → its RunRecord."""

import asyncio
import re
import time
from collections.abc import Awaitable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from workflows import events
from workflows.context.state_store import StateStore
from workflows.core.trace import EventRecord, InnerRun, RunStatus, StepRecord, StepStatus
from workflows.errors import WorkflowTimeoutError
from workflows.events import Event, StartEvent, StopEvent
from workflows.llm.registry import wrapping_backends
from workflows.runs import recent
from workflows.runs.calls import RecordingBackend
from workflows.runs.errors import NotFoundError, StoreError
from workflows.runs.journal.reuse import Reusable, before_rerun, before_waiting
from workflows.runs.journal.writer import Journal
from workflows.runs.plain import error_record, event_record, plain
from workflows.runs.review_entries import enqueue, entry_for, options_for
from workflows.runs.run_record import RunRecord
from workflows.runs.scope import ActiveStep, active_steps, chosen_store, setting
from workflows.runtime.types import results
from workflows.runtime.types.internal_state import BrokerState
from workflows.runtime.types.ticks import TickAddEvent, WorkflowTick

if TYPE_CHECKING:
    from workflows.runs.store import Store

MAX_STREAMED = 10_000
_PREVIEW = re.compile(r"(Token|Delta|Partial[A-Za-z]*)Event$")


@dataclass(frozen=True)
class RerunSource:
    """What a rerun takes from the record of `run`."""

    run: RunRecord
    reused: list[StepRecord]
    """The steps that do not run again."""
    repeated: list[StepRecord]
    """The earlier steps that must run again, on their recorded replies."""


class Recorder:
    def __init__(
        self, run: RunRecord, store: "Store | None", reviews: bool = True, parent: ActiveStep | None = None
    ) -> None:
        """`parent` is the step that this run is inside. Its doubts are then that step's to handle."""
        self.run, self._store = run, store
        # Review items, approvals and the like are useless without their text.
        self._text_store = store if run.has_text else None
        self._reviews = reviews and parent is None
        self._parent = parent
        self._from_earlier_runs: tuple[Reusable, ...] = ()
        self._waited: dict[tuple[str, str | None], list[StepRecord]] = {}
        self.journal: Journal | None = None

    async def start(self, context: BrokerState, state: StateStore[Any] | None, origin: RerunSource | None) -> None:
        run = self.run
        if origin is not None:
            self._rerun_from(origin)
        elif context.is_running and context.last_alive_stamp is not None:
            await self._resume_from(context.last_alive_stamp)
        if run.first_run is not None:
            relatives = await asyncio.to_thread(self._relatives, run.first_run, origin)
            self._from_earlier_runs = (before_rerun(run, origin.repeated if origin else [], relatives),)
        for step in run.steps:
            self._note_waiting(step)
        if run.has_text and state is not None:
            self.journal = Journal(run.journal)
            self.journal.begin(context, await state.get_state())
        self._changed()

    def _rerun_from(self, origin: RerunSource) -> None:
        """The reused steps are moved in time, so that they end as this run begins."""
        run = self.run
        earlier = origin.run
        ended = max((step.started_at + step.seconds for step in origin.reused), default=earlier.started_at)
        shift = run.started_at - ended
        for step in origin.reused:
            run.steps.append(step.model_copy(update={"is_reused": True, "started_at": step.started_at + shift}))
        run.started_at = earlier.started_at + shift
        run.streamed = _moved(earlier.streamed, ended, shift)
        run.received = _moved(earlier.received, ended, shift)
        run.user = run.user or earlier.user
        run.input = earlier.input
        if any(step.calls for step in origin.reused):
            run.models = list(earlier.models)
        run.journal = list(earlier.journal)
        run.rerun_of = earlier.id
        run.first_run = earlier.first_run or earlier.id

    def _relatives(self, first_run: str, origin: RerunSource | None) -> list[RunRecord]:
        """Every run that may have had a side effect which this one would repeat."""
        relatives = recent.find_all(lambda old: first_run in (old.id, old.first_run))
        if origin is not None:
            relatives.append(origin.run)
        if self._store is not None:
            relatives.extend(map(self._store.runs.load, self._store.runs.family(first_run)))
        for relative in relatives:
            id = relative.resumed_as
            if id is not None and all(other.id != id for other in relatives):
                with suppress(NotFoundError):
                    if successor := recent.get(id) or (self._store and self._store.runs.load(id)):
                        relatives.append(successor)
        return relatives

    def _note_waiting(self, step: StepRecord) -> None:
        if step.status == "waiting" and step.work_item is not None and self.run.has_text:
            self._waited.setdefault((step.name, step.work_item), []).append(step)

    async def _resume_from(self, checkpoint: float) -> None:
        """Begin with the steps of the run that this one's context was saved from."""
        run = self.run
        left = recent.find(lambda old: (old.workflow, old.checkpoint) == (run.workflow, checkpoint))
        if left is None and self._store is not None:
            with suppress(StoreError):
                left = await asyncio.to_thread(self._store.runs.left_at, run.workflow, checkpoint)
        if left is None or (left.has_text and not run.has_text):
            return
        run.user, run.has_text = run.user or left.user, left.has_text
        run.started_at, run.input = left.started_at, left.input
        run.steps, run.models = list(left.steps), list(left.models)
        run.streamed, run.received = list(left.streamed), list(left.received)
        run.journal = list(left.journal)
        run.rerun_of = left.rerun_of
        run.first_run = left.first_run
        run.resumed_from = left.resumed_from if left.id == run.id else left.id
        left.status, left.resumed_as = "resumed", run.id

    def note_tick(self, tick: WorkflowTick) -> None:
        run = self.run
        run.checkpoint = max(run.checkpoint or 0, getattr(tick, "stamped_at", None) or 0)
        if not isinstance(tick, TickAddEvent) or tick.emission is not None or tick.work_item_id is not None:
            return
        if isinstance(tick.event, StartEvent) and run.input is None:
            run.input = event_record(tick.event, run.has_text)
            run.user = run.user or _user_of(tick.event)
        else:
            run.received.append(event_record(tick.event, run.has_text))

    async def watch_step(
        self,
        worker: results.StepWorkerState,
        event: Event,
        state: StateStore[Any] | None,
        work: Awaitable[list[results.StepWorkerOutput]],
    ) -> list[results.StepWorkerOutput]:
        step = StepRecord(
            name=worker.step_name,
            input=event_record(event, self.run.has_text),
            started_at=time.time(),
            session=self.journal.session if self.journal else None,
            invocation=worker.invocation_id,
            work_item=worker.work_item_id,
        )
        reusable = self._from_earlier_runs
        if waited := self._waited.get((step.name, step.work_item)):
            reusable = (before_waiting(waited), *reusable)
        self.run.steps.append(step)
        self.run.status = "running"
        self._changed()
        status: StepStatus = "cancelled"
        try:
            with ExitStack() as stack:
                if not active_steps.get():
                    stack.enter_context(wrapping_backends(RecordingBackend))
                stack.enter_context(setting(active_steps, (*active_steps.get(), ActiveStep(self.run, step, reusable))))
                stack.enter_context(setting(chosen_store, self._text_store or chosen_store.get()))
                outputs = await work
            status = self._note_outputs(step, outputs)
            if self.journal and state is not None and step.invocation and not _ends_run(outputs):
                self.journal.note_state(step.invocation, await state.get_state())
            return outputs
        except Exception as error:
            status, step.error = "failed", error_record(error, self.run.has_text)
            raise
        finally:
            step.seconds = time.time() - step.started_at
            step.status = status  # Last: the store writes a step that has ended only once.
            self._note_waiting(step)
            self._changed()

    def _note_outputs(self, step: StepRecord, outputs: list[results.StepWorkerOutput]) -> StepStatus:
        status: StepStatus = "done"
        for output in outputs:
            event: Event | None = None
            if isinstance(output, results.StepWorkerFailed):
                status, step.error = "failed", error_record(output.exception, self.run.has_text)
            elif isinstance(output, results.AddWaiter):
                status, event = "waiting", output.waiter_event
            elif isinstance(output, results.StepWorkerResult):
                event = output.result
            elif isinstance(output, results.SentEvent):
                event = output.event
            if event is not None:
                step.outputs.append(event_record(event, self.run.has_text))
        return status

    async def note_published(self, event: Event) -> None:
        """Raises StoreError if the outcome has to go to review and cannot."""
        if isinstance(event, events.WorkflowFailedEvent):
            await self._queue_for_review(event.exception)
            self.end("timed_out" if isinstance(event.exception, WorkflowTimeoutError) else "failed", event.exception)
        elif isinstance(event, events.WorkflowTimedOutEvent):
            self.end("timed_out", WorkflowTimeoutError(f"The run took longer than its {event.timeout:g} s."))
        elif isinstance(event, events.WorkflowCancelledEvent):
            self.end("cancelled")
        elif isinstance(event, StopEvent):
            result = event.result if type(event) is StopEvent else event
            self.run.result = plain(result) if self.run.has_text else None
            await self._queue_for_review(result)
            self.end(self.run.outcome.status if self.run.outcome else "done")
        elif isinstance(event, events.WorkflowIdleEvent):
            self.run.status = "paused"
            self._changed()
        elif not _is_transient(event) and len(self.run.streamed) < MAX_STREAMED:
            self.run.streamed.append(event_record(event, self.run.has_text))

    def end(self, status: RunStatus, error: BaseException | None = None) -> None:
        if self.run.ended_at is None and self.run.status != "resumed":
            self.run.error = None if error is None else error_record(error, self.run.has_text)
            self.run.ended_at = time.time()
            self.run.status = status
            if self._parent is not None:
                self._parent.step.inner_runs.append(InnerRun.of(self.run, self._parent.run.has_text))
            self._changed()

    def note_exit(self, task: asyncio.Task[Any]) -> None:
        """The run's task is over, perhaps without a last event. A run that was waiting may go on elsewhere."""
        for step in self.run.steps:
            if step.status == "running":
                step.seconds, step.status = time.time() - step.started_at, "cancelled"
                self._changed()
        if not task.cancelled() and task.exception() is not None:
            self.end("failed", task.exception())
        elif self.run.status != "paused":
            self.end("cancelled")

    async def _queue_for_review(self, outcome: object) -> None:
        if self._text_store is None or not self._reviews or (entry := entry_for(outcome)) is None:
            return
        run = self.run
        given = run.input.data if run.input else {}
        options = {name: given.get(name, value) for name, value in run.options.items()}
        try:
            await enqueue(self._text_store, entry, run.id, run.user, options_for(outcome, options))
        except StoreError as error:
            failure = StoreError(f"This text needs review ({entry.reason}), but could not be queued. {error}")
            self.end("failed", failure)
            raise failure from (outcome if isinstance(outcome, BaseException) else error)

    def _changed(self) -> None:
        recent.remember(self.run)
        if self._store is not None:
            self._store.runs.save_later(self.run)


def _moved(events: list[EventRecord], until: float, shift: float) -> list[EventRecord]:
    return [event.model_copy(update={"at": event.at + shift}) for event in events if event.at <= until]


def _ends_run(outputs: list[results.StepWorkerOutput]) -> bool:
    return any(isinstance(getattr(output, "result", None), StopEvent) for output in outputs)


def _is_transient(event: Event) -> bool:
    is_preview = _PREVIEW.search(type(event).__name__) or "delta" in type(event).model_fields or "delta" in event
    return bool(is_preview) or isinstance(event, events.InternalDispatchEvent)


def _user_of(event: Event) -> str | None:
    user = getattr(event, "user", None)
    id = user.get("id") if isinstance(user, dict) else getattr(user, "id", user)
    return str(id) if isinstance(id, str | int) else None
