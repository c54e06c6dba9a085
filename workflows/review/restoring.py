"""A run's journal → the Context as it was before one of its steps."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from workflows import Context, Workflow
from workflows.context.context_types import SerializedContext
from workflows.context.state_store import create_in_memory_payload
from workflows.core.errors import UsageError
from workflows.core.trace import StepRecord, step_labels
from workflows.events import StartEvent
from workflows.extract.state import ExtractionState
from workflows.review.editing import edited
from workflows.runs.journal.serializer import TypedSerializer, UnrecordedError
from workflows.runs.journal.writer import Entry, JournalReader
from workflows.runs.recorder import RerunSource
from workflows.runs.run_record import RunRecord
from workflows.runtime.control_loop import rebuild_state_from_ticks
from workflows.runtime.types.internal_state import BrokerState
from workflows.runtime.types.ticks import TickSessionStart


@dataclass(frozen=True)
class Restored:
    context: Context[Any]
    origin: RerunSource


def restore(
    run: RunRecord, index: int, workflow: Workflow, edit: Mapping[str, Any], replaced: Collection[str]
) -> Restored:
    """The Context in which today's `workflow` goes on with the step at `index`, whose event has `edit` applied.

    `replaced` names the keywords of an extraction's `run()` that are to be forgotten.
    """
    target = run.steps[index]
    label = step_labels(run)[index]
    session = _Session(run, target, label)
    earlier = [step for step in run.steps[:index] if step.session == target.session]
    first, kept = session.cut(earlier, target)
    reader = JournalReader(workflow, session.entries)
    broker = session.broker_before(first, kept, workflow, reader)
    if edit:
        _edit(broker, target, label, edit)
    state = reader.deserialize_value(session.entries[session.last_state(kept)]["state"])
    _forget_options(broker, state, replaced)
    try:
        context = _context_of(broker, state, workflow)
    except UnrecordedError as error:
        raise UsageError(f"Run {run.id} cannot go on from {label}, since its record is not whole. {error}") from None
    reused = [step for step in run.steps[:index] if step.session != target.session or step.invocation in kept]
    repeated = [step for step in earlier if step.invocation not in kept]
    return Restored(context, RerunSource(run, reused, repeated))


class _Session:
    """The part of a journal in which a step ran. A run that was saved and resumed has several."""

    def __init__(self, run: RunRecord, step: StepRecord, label: str) -> None:
        self._refusal = f"Run {run.id} cannot go on from {label}"
        if step.session is None or step.session >= len(run.journal):
            raise UsageError(
                f"{self._refusal}: an earlier Tenon recorded it, without its typed events and its state. "
                "Run the workflow again, and rerun that run."
            )
        self.entries: list[Entry] = [run.journal[step.session]]
        for entry in run.journal[step.session + 1 :]:
            if "session" in entry:
                break
            self.entries.append(entry)
        if "full" in (last := self.entries[-1]) and last["at"] <= step.started_at:
            raise UsageError(f"{self._refusal}: its record ends earlier, because {last['full']}.")
        self._results: dict[str, int] = {}
        self._first_effects: dict[str, int] = {}
        self._senders: set[str] = set()
        for place, entry in enumerate(self.entries):
            self._note(place, entry)

    def _note(self, place: int, entry: Entry) -> None:
        if invocation := entry.get("wrote") or entry.get("after"):
            self._first_effects.setdefault(invocation, place)
        fields = entry.get("tick", {}).get("fields", {})
        if fields.get("type") == "step_result":
            self._results[fields["invocation_id"]] = place
        elif fields.get("emission"):
            self._senders.add(fields["emission"]["fields"]["invocation_id"])

    def cut(self, earlier: list[StepRecord], target: StepRecord) -> tuple[StepRecord, set[str | None]]:
        """The first step that runs again, and the invocations before it that need not.

        That step is `target`, unless steps ran side by side so that no recorded state holds the earlier ones' work
        and nothing else. Then it is the latest step before which there is such a state.
        """
        steps = [*earlier, target]
        for count in range(len(earlier), 0, -1):
            begun = {step.invocation for step in steps[:count]}
            kept = begun & self._results.keys()
            if (begun - kept) & self._senders:  # It would send its events a second time.
                continue
            state_place = self.last_state(set(kept))
            if all(place > state_place for name, place in self._first_effects.items() if name not in kept):
                return steps[count], set(kept)
        return steps[0], set()

    def last_state(self, kept: set[str | None]) -> int:
        places = (place for place, entry in enumerate(self.entries) if "after" in entry and entry["after"] in kept)
        return max(places, default=0)

    def broker_before(
        self, first: StepRecord, kept: set[str | None], workflow: Workflow, reader: JournalReader
    ) -> BrokerState:
        """The control loop's state once `first` had begun, and the kept steps had ended."""
        saved = SerializedContext()
        if self.entries[0]["session"] is not None:
            saved = SerializedContext.from_dict_auto(self.entries[0]["session"], reader)
        broker = BrokerState.from_serialized(saved, workflow, reader)
        broker = rebuild_state_from_ticks(broker, [TickSessionStart(stamped_at=self.entries[0]["at"])])
        left = {self._results[invocation] for invocation in kept if invocation}
        has_begun = _is_running(broker, first)
        for place, entry in enumerate(self.entries):
            if "tick" in entry and (place in left or not has_begun):
                broker = self._after(broker, reader.deserialize_value(entry["tick"]))
                has_begun = has_begun or _is_running(broker, first)
        if not has_begun:
            raise self._other_path()
        return broker

    def _after(self, broker: BrokerState, tick: Any) -> BrokerState:
        try:
            return rebuild_state_from_ticks(broker, [tick])
        except (KeyError, ValueError):
            raise self._other_path() from None

    def _other_path(self) -> UsageError:
        return UsageError(
            f"{self._refusal}: in today's workflow, the recorded events no longer lead to that step. "
            "Rerun from the first step that was added, removed or renamed, or from the one before it."
        )


def _is_running(broker: BrokerState, step: StepRecord) -> bool:
    for name, worker in broker.workers.items():
        if str(name) == step.name:
            return any(running.invocation_id == step.invocation for running in worker.in_progress)
    return False


def _edit(broker: BrokerState, step: StepRecord, label: str, edit: Mapping[str, Any]) -> None:
    worker = next(worker for name, worker in broker.workers.items() if str(name) == step.name)
    holders: list[Any] = [*worker.in_progress, *worker.queue, *worker.collected_waiters]
    holders = [holder for holder in holders if holder.work_item_id == step.work_item]
    if not holders or holders[0].bound_events or worker.config.collection_param:
        raise UsageError(
            f"The event of {label} cannot be edited, since it depends on other steps that ran beside it. "
            "Edit the event of an earlier step."
        )
    event = edited(holders[0].event, edit)
    for holder in holders:
        holder.event = event


def _forget_options(broker: BrokerState, state: BaseModel, names: Collection[str]) -> None:
    holders = [state.options] if isinstance(state, ExtractionState) else []
    for worker in broker.workers.values():
        holders += [one.event.to_dict() for one in worker.in_progress if isinstance(one.event, StartEvent)]
    for options in holders:
        for name in names:
            options.pop(name, None)


def _context_of(broker: BrokerState, state: BaseModel, workflow: Workflow) -> Context[Any]:
    # A new run: it has all of its time, and does not mark the recorded one as resumed.
    broker.elapsed_alive = 0.0
    broker.last_alive_stamp = None
    for worker in broker.workers.values():
        worker.in_progress.reverse()  # The library starts them again from the last to the first.
        for waiter in worker.collected_waiters:
            if waiter.resolved_event is not None:  # Or the library would run its step twice, to learn them again.
                waiter.requirements = {}
                waiter.has_requirements = False
    serializer = TypedSerializer(workflow)
    serializer.write(state, ("ctx.store",))  # Only this error names the key.
    saved = broker.to_serialized(serializer)
    saved.state = create_in_memory_payload(state, serializer).model_dump()
    return Context.from_dict(workflow, saved.model_dump(), serializer=serializer)
