"""The runtime decorator that gives each run its Recorder."""

import asyncio
import copy
import logging
import sys
import time
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypeVar

from llama_index_instrumentation.dispatcher import active_instrument_tags, instrument_tags

from workflows import Workflow
from workflows.context.serializers import BaseSerializer
from workflows.context.state_store import StateStore
from workflows.core.errors import one_line
from workflows.events import Event, StartEvent, WorkflowFailedEvent
from workflows.render.graph import graph_of
from workflows.runs.actions import replaying
from workflows.runs.calls import watch_direct_calls
from workflows.runs.errors import StoreError
from workflows.runs.journal.writer import WatchedState
from workflows.runs.notebook import cell_diagram
from workflows.runs.plain import plain
from workflows.runs.recorder import Recorder, RerunSource
from workflows.runs.run_record import RunRecord
from workflows.runs.scope import NO_TEXT_TAG, active_steps, current_job, current_run_id, owner, setting
from workflows.runtime.runtime_decorators import BaseInternalRunAdapterDecorator, BaseRuntimeDecorator
from workflows.runtime.types.internal_state import BrokerState
from workflows.runtime.types.plugin import (
    ExternalRunAdapter,
    InternalRunAdapter,
    RegisteredWorkflow,
    Runtime,
    WeakIdentityKeyDictionary,
)
from workflows.runtime.types.results import RetryAttempt, StepWorkerOutput, StepWorkerState
from workflows.runtime.types.step_function import StepWorkerFunction
from workflows.runtime.types.ticks import TickSessionStart, WorkflowTick

if TYPE_CHECKING:
    from workflows.runs.store import Store

logger = logging.getLogger("workflows.runs")

_first_context: ContextVar[BrokerState] = ContextVar("first_context")
_step_policy: ContextVar["RecordingPolicy"] = ContextVar("step_policy")

W = TypeVar("W", bound=Workflow)


@dataclass(frozen=True)
class RecordingPolicy:
    store: "Store | None"
    text: bool = True
    user: str | None = None
    reviews: bool = True
    """Whether doubtful and failed extractions enter the review queue."""

    @property
    def review_store(self) -> "Store | None":
        """Where they enter it, if they do. An item is useless without its text."""
        return self.store if self.reviews and self.text else None


class RecordingRuntime(BaseRuntimeDecorator):
    def __init__(self, decorated: Runtime, policy: RecordingPolicy) -> None:
        super().__init__(decorated)
        self.policy = policy
        self.live: dict[str, Recorder] = {}
        self.last: WeakIdentityKeyDictionary[Workflow, RunRecord] = WeakIdentityKeyDictionary()
        self.origins: dict[str, RerunSource] = {}
        """For each rerun that is about to begin, by its id, what it takes from the record."""
        self._options: dict[str, Any] = {}
        watch_direct_calls()

    def register(self, workflow: Workflow) -> RegisteredWorkflow:
        return self._watched(super().register(workflow))

    def get_registered(self, workflow: Workflow) -> RegisteredWorkflow | None:
        registered = super().get_registered(workflow)
        return None if registered is None else self._watched(registered)

    def get_internal_adapter(self, workflow: Workflow) -> InternalRunAdapter:
        return _RecordedRun(super().get_internal_adapter(workflow), self, workflow)

    def run_workflow(
        self,
        run_id: str,
        workflow: Workflow,
        init_state: BrokerState,
        start_event: StartEvent | None = None,
        serialized_state: dict[str, Any] | None = None,
        serializer: BaseSerializer | None = None,
    ) -> ExternalRunAdapter:
        tags = active_instrument_tags.get() | ({} if self.policy.text else {NO_TEXT_TAG: True})
        with setting(_first_context, init_state), instrument_tags(tags):
            return super().run_workflow(run_id, workflow, init_state, start_event, serialized_state, serializer)

    async def begin(self, run_id: str, workflow: Workflow, state: StateStore[Any] | None) -> Recorder:
        """Called in the run's own task."""
        kind, policy = type(workflow), self.policy
        name = workflow._workflow_name or kind.__name__
        run = RunRecord(id=run_id, workflow=name, module=kind.__module__, user=policy.user or owner.get())
        run.parent = current_run_id() or current_job.get()
        run.has_text = policy.text
        run.started_at = time.time()
        run.code = _code_of(kind)
        try:
            run.graph = graph_of(workflow)
            run.options = self._options_of(workflow) if policy.text else {}
        except Exception as error:
            logger.warning("The graph or options of %s cannot be recorded: %s", run.workflow, one_line(error))
        parent = next(reversed(active_steps.get()), None)
        recorder = Recorder(run, None if replaying() else policy.store, policy.reviews, parent)
        self.live[run_id], self.last[workflow] = recorder, run
        if task := asyncio.current_task():
            task.add_done_callback(recorder.note_exit)
            task.add_done_callback(lambda _: self.live.get(run_id) is recorder and self.live.pop(run_id))
            if not active_steps.get() and (diagram := cell_diagram()):
                diagram.add(run)
                task.add_done_callback(lambda _: diagram.remove(run))
        await recorder.start(_first_context.get(), state, self.origins.pop(run_id, None))
        return recorder

    def _options_of(self, workflow: Workflow) -> dict[str, Any]:
        """Runs with equal options share one copy."""
        method = getattr(workflow, "options", None)
        options = method() if callable(method) else {}
        if isinstance(options, dict) and options != self._options and (data := plain(options)) != self._options:
            self._options = data
        return self._options if isinstance(options, dict) else {}

    def _watched(self, registered: RegisteredWorkflow) -> RegisteredWorkflow:
        return replace(registered, steps={name: self._watching(step) for name, step in registered.steps.items()})

    def _watching(self, step: StepWorkerFunction) -> StepWorkerFunction:
        async def watched(
            state: StepWorkerState,
            step_name: str,
            event: Event,
            workflow: Workflow,
            bound_events: dict[str, Event] | None = None,
            retry: RetryAttempt = RetryAttempt(),  # noqa: B008
        ) -> list[StepWorkerOutput]:
            run = self._decorated.get_internal_adapter(workflow)
            work = step(state, step_name, event, workflow, bound_events, retry)
            with setting(_step_policy, self.policy):
                return await self.live[run.run_id].watch_step(state, event, run.get_state_store(), work)

        return watched


class _RecordedRun(BaseInternalRunAdapterDecorator):
    def __init__(self, decorated: InternalRunAdapter, runtime: RecordingRuntime, workflow: Workflow) -> None:
        super().__init__(decorated)
        self._runtime, self._workflow = runtime, workflow

    async def on_tick(self, tick: WorkflowTick) -> None:
        if isinstance(tick, TickSessionStart):
            await self._runtime.begin(self.run_id, self._workflow, super().get_state_store())
        if recorder := self._runtime.live.get(self.run_id):
            recorder.note_tick(tick)
        await super().on_tick(tick)

    async def after_tick(self, tick: WorkflowTick) -> None:
        """The library does not call this for the tick that ends a run, which a rerun must not take either."""
        recorder = self._runtime.live.get(self.run_id)
        if recorder and recorder.journal:
            recorder.journal.note_tick(tick)
        await super().after_tick(tick)

    def get_state_store(self, namespace: tuple[str, ...] = ()) -> StateStore[Any] | None:
        store = super().get_state_store(namespace)
        recorder = self._runtime.live.get(self.run_id)
        if store is None or recorder is None or recorder.journal is None:
            return store
        return WatchedState(store, recorder.journal)

    async def write_to_event_stream(self, event: Event) -> None:
        try:
            if recorder := self._runtime.live.get(self.run_id):
                await recorder.note_published(event)
        except StoreError as error:
            # Whoever reads the stream waits for a last event.
            await super().write_to_event_stream(WorkflowFailedEvent(step_name="", exception=error))
            raise
        await super().write_to_event_stream(event)


def _code_of(kind: type[Workflow]) -> str | None:
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    if file is None or kind.__module__.startswith("workflows.") or "<locals>" in kind.__qualname__:
        return None
    return f"{file}:{kind.__qualname__}"


def recording_runtime_of(workflow: Workflow) -> RecordingRuntime | None:
    runtime = workflow.runtime
    while isinstance(runtime, BaseRuntimeDecorator) and not isinstance(runtime, RecordingRuntime):
        runtime = runtime._decorated
    return runtime if isinstance(runtime, RecordingRuntime) else None


def without_recording(runtime: Runtime) -> Runtime:
    return runtime._decorated if isinstance(runtime, RecordingRuntime) else runtime


def proxy_for(workflow: W) -> W:
    """It can be given another runtime. Unlike a copy, it runs the steps of `workflow`, which change that object."""
    clone = copy.copy(workflow)
    vars(clone).update(workflow._get_steps())
    return clone


def recorded_like_parent(workflow: W) -> W:
    """Inside a recorded step of a user's workflow, a copy that is recorded in the same way."""
    where = active_steps.get()
    if not where or where[-1].run.module.startswith("workflows.") or recording_runtime_of(workflow):
        return workflow
    clone = proxy_for(workflow)
    attach(clone, _step_policy.get())
    return clone


def attach(workflow: Workflow, policy: RecordingPolicy) -> None:
    """Record `workflow` under `policy`, in place of any earlier one."""
    if (earlier := recording_runtime_of(workflow)) is None:
        # The library refuses to switch the runtime of a workflow that has run; this only decorates it.
        workflow._runtime = RecordingRuntime(workflow.runtime, policy)
        return
    # The earlier one may serve other workflows too, so it is replaced here and not changed.
    holder: Any = workflow
    attribute = "_runtime"
    while getattr(holder, attribute) is not earlier:
        holder, attribute = getattr(holder, attribute), "_decorated"
    runtime = RecordingRuntime(without_recording(earlier), policy)
    runtime.live = earlier.live
    setattr(holder, attribute, runtime)
