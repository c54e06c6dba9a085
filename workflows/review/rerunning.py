"""Go on with a recorded run from one of its steps, with today's code and a live model."""

import asyncio
import uuid
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from workflows import Workflow
from workflows.agent.workflow import GuardedAgent
from workflows.batch.own.running import OwnRun
from workflows.batch.own.workflow import own_workflow
from workflows.core.errors import UsageError
from workflows.core.sync import run_sync
from workflows.extract.workflow import StructuredOutputWorkflow
from workflows.handler import WorkflowHandler
from workflows.llm.registry import LLMLike, bare_backend, wrapping_backends
from workflows.plugins import BasicRuntime
from workflows.review.rebuilding import rebuild
from workflows.review.restoring import restore
from workflows.runs.api import Location, last_run, load_run, policy_for
from workflows.runs.journal.serializer import UnrecordedError
from workflows.runs.run_record import RunRecord
from workflows.runs.runtime import RecordingPolicy, RecordingRuntime, recording_runtime_of
from workflows.runs.store import open_store
from workflows.runs.waits.following import Waiting, until_it_ends_or_waits
from workflows.runs.waits.saved import RunInput, load, save

_RERUNS = "reruns"
"""The group under which reruns wait."""


def rerun(
    run: RunRecord | str,
    workflow: Any = None,
    *,
    from_step: str | None = None,
    edit: Mapping[str, Any] | None = None,
    llm: LLMLike = None,
    store: "Location | None" = None,
    **changes: Any,
) -> RunRecord:
    """Run a recorded run, or the run with this id, again from `from_step`, and return the record of the new run.

    The earlier steps come from the record. From there on, today's code runs and the model is live. A side effect that
    was made through `call_tool` or `perform` is not repeated. If the new run fails, its record holds the error.

    "check:2" names a step's second execution, and a bare name means its last. `edit` changes fields of that step's
    event, and `llm` answers in place of the workflow's own model. `workflow` and `changes` are as for `replay`.
    `store` is where the run is found, and where the new one is recorded.

    A rerun that reaches a question is returned as paused. Once that is answered, pass it here with no `from_step`.
    """
    return run_sync(arerun(run, workflow, from_step=from_step, edit=edit, llm=llm, store=store, **changes))


async def arerun(
    run: RunRecord | str,
    workflow: Any = None,
    *,
    from_step: str | None = None,
    edit: Mapping[str, Any] | None = None,
    llm: LLMLike = None,
    store: "Location | None" = None,
    **changes: Any,
) -> RunRecord:
    """The same as `rerun`, for async code."""
    recorded = run if isinstance(run, RunRecord) else await asyncio.to_thread(load_run, run, store=store)
    if from_step is None:
        return await _with_answers(recorded, _workflow_for(recorded, workflow, llm, changes), llm, store)
    index = step_index(recorded, from_step)
    with ExitStack() as stack:
        clone = _workflow_for(recorded, workflow, llm, changes)
        if llm is not None and not isinstance(clone, StructuredOutputWorkflow):
            backend = bare_backend(llm)
            stack.enter_context(wrapping_backends(lambda _: backend))
        policy = await asyncio.to_thread(_policy_for, recorded, clone, store)
        runtime = RecordingRuntime(BasicRuntime(), policy)
        clone._runtime = runtime
        edits = _same_turn(recorded, index, clone) | dict(edit or {})
        restored = restore(recorded, index, clone, edits, _replaced_options(clone, llm, changes))
        run_id = uuid.uuid4().hex[:10]
        runtime.origins[run_id] = restored.origin
        handler = clone.run(ctx=restored.context, run_id=run_id)
    await _save_if_it_waits(handler, recorded, clone, policy.store)
    return last_run(clone)


def step_index(run: RunRecord, label: str) -> int:
    """Where, among the run's steps, the execution is that "check" or "check:2" names."""
    if not run.has_text:
        raise UsageError(f"Run {run.id} was recorded with timings only, so it holds no events or state to go on from.")
    name, _, number = label.partition(":")
    places = [index for index, step in enumerate(run.steps) if step.name == name]
    if not places:
        names = ", ".join(dict.fromkeys(step.name for step in run.steps)) or "none"
        raise UsageError(f'Run {run.id} never reached a step "{name}". Its steps were: {names}.')
    if not number:
        return places[-1]
    if not number.isdecimal() or not 1 <= int(number) <= len(places):
        raise UsageError(f'Run {run.id} has no "{label}". The last execution of that step is {name}:{len(places)}.')
    return places[int(number) - 1]


def _workflow_for(run: RunRecord, given: Any, llm: LLMLike, changes: dict[str, Any]) -> Workflow:
    workflow, _ = rebuild(run, given, changes)
    if llm is None and given is None and run.models:
        llm = run.models[0]["name"]  # A record's options do not hold its model.
    if llm is not None and hasattr(workflow, "llm"):
        workflow.llm = llm
    return workflow


def _policy_for(run: RunRecord, workflow: Workflow, store: "Location | None") -> RecordingPolicy:
    """The new run is stored where the workflow records, or beside the old one. If that was not stored, nor is this."""
    if store is None and (runtime := recording_runtime_of(workflow)):
        return replace(runtime.policy, user=run.user)
    is_stored = store is not None or bool(open_store().runs.family(run.id))
    return policy_for(store or is_stored, user=run.user)


def _replaced_options(workflow: Workflow, llm: LLMLike, changes: Mapping[str, Any]) -> set[str]:
    """The keywords of an extraction's `run()` would otherwise override what this rerun changes."""
    if not isinstance(workflow, StructuredOutputWorkflow):
        return set()
    return set(changes) if llm is None else {"llm", *changes}


async def _with_answers(run: RunRecord, workflow: Workflow, llm: LLMLike, store: "Location | None") -> RunRecord:
    policy = await asyncio.to_thread(_policy_for, run, workflow, store)
    saved = await asyncio.to_thread(load, open_store(policy.store), run.id, _RERUNS)
    if saved is None:
        raise UsageError(f"Run {run.id} is not a rerun that waits for an answer. Name the step to run again from.")
    own = own_workflow(workflow, {"llm": llm}, policy)
    runtime = recording_runtime_of(own.workflow)
    assert runtime is not None
    try:
        await OwnRun(own, {"text": saved.input.text}, saved.id, None).resume(saved)
    except Exception:
        if runtime.last.get(own.workflow) is None:  # Otherwise the error is in the record.
            raise
    return runtime.last.get(own.workflow) or run


def _same_turn(run: RunRecord, index: int, workflow: Workflow) -> dict[str, Any]:
    """An agent's side effects and approvals are filed under its turn's id, which a new beginning must keep."""
    event = run.steps[index].input
    if not isinstance(workflow, GuardedAgent) or event.name != workflow.start_event_class.__name__:
        return {}
    return {"turn": event.data.get("turn") or run.first_run or run.id, "wait": False}


async def _save_if_it_waits(handler: WorkflowHandler, recorded: RunRecord, workflow: Workflow, store: Any) -> None:
    """Its question is queued. No batch or server takes the run up, since it may be only an experiment."""
    try:
        outcome = await until_it_ends_or_waits(handler)
    except UnrecordedError:
        raise
    except Exception:
        return  # It is in the new run's record.
    if isinstance(outcome, Waiting) and not isinstance(workflow, GuardedAgent):  # A turn has saved itself.
        text = str(recorded.input.data.get("text", "")) if recorded.input else ""
        given = RunInput(group=_RERUNS, row=None, text=text)
        await asyncio.to_thread(save, open_store(store), outcome, given)
