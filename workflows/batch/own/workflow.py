"""OwnWorkflow: a user's workflow, checked and made ready to run on many inputs."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from workflows import Workflow
from workflows.core.errors import UsageError, one_line
from workflows.errors import WorkflowConfigurationError, WorkflowValidationError
from workflows.llm.registry import LLMLike
from workflows.plugins import BasicRuntime, get_current_runtime
from workflows.runs.runtime import RecordingPolicy, RecordingRuntime, proxy_for, recording_runtime_of, without_recording

if TYPE_CHECKING:
    from workflows.runs.store import Store


@dataclass(frozen=True)
class OwnWorkflow:
    original: Workflow
    workflow: Workflow
    """A proxy with a runtime of its own and no timeout."""
    policy: RecordingPolicy
    time_limit: float | None
    """The workflow's timeout, against which only working time counts."""
    llm: LLMLike = None
    """The model for steps that name none."""

    @property
    def name(self) -> str:
        return self.workflow._workflow_name or type(self.workflow).__name__

    @property
    def store(self) -> "Store":
        """Where its waiting runs are kept. They need a store even if nothing else is recorded."""
        from workflows.runs.store import open_store

        return open_store(self.policy.store)


def own_workflow(
    given: Any, options: Mapping[str, Any], policy: RecordingPolicy | None = None, *, reviews: bool = True
) -> OwnWorkflow:
    """`given` is a workflow, its class or a function that makes it. Of extraction's `options`, only `llm` applies.

    Without a `policy`, runs are recorded as the workflow's own are, or else as an enclosing `recording` says.
    """
    if others := [name for name, value in options.items() if value is not None and name != "llm"]:
        raise UsageError(f"{others[0]} cannot be set for a workflow of your own. Set it in that workflow's code.")
    original = _checked(make_workflow(given, {}))
    if policy is None:
        runtime = recording_runtime_of(original) or get_current_runtime()
        policy = runtime.policy if isinstance(runtime, RecordingRuntime) else RecordingPolicy(None)
    policy = replace(policy, reviews=policy.reviews and reviews)
    workflow = proxy_for(original)
    workflow._timeout = None
    workflow._broker_config = None
    # A step that waits runs again, and takes its model calls from the record. So there always is one.
    workflow._runtime = RecordingRuntime(_unrecorded_runtime(original), policy)
    return OwnWorkflow(original, workflow, policy, original._timeout, options.get("llm"))


def _unrecorded_runtime(workflow: Workflow) -> Any:
    if recording_runtime_of(workflow) in (None, workflow.runtime):
        return without_recording(workflow.runtime)
    return BasicRuntime()  # The recording is inside another decorator, such as that of verbose=True.


def make_workflow(given: Any, arguments: Mapping[str, Any]) -> Workflow:
    """`given` itself, or the workflow that this class or function makes from the `arguments`."""
    name = getattr(given, "__name__", None)
    is_other_class = isinstance(given, type) and not issubclass(given, Workflow)
    if callable(given) and not is_other_class:
        try:
            given = given(**arguments)
        except (TypeError, WorkflowConfigurationError) as error:
            raise UsageError(f"Cannot make a workflow from {name}: {one_line(error)}. Give an instance.") from error
    if not isinstance(given, Workflow):
        what = f"the class {name}" if is_other_class else f"an object of the class {type(given).__name__}"
        raise UsageError(f"workflow must be a LlamaIndex Workflow, or its class, not {what}.")
    return given


def _checked(workflow: Workflow) -> Workflow:
    name = type(workflow).__name__
    try:
        workflow._validate()
    except (WorkflowValidationError, WorkflowConfigurationError) as error:
        raise UsageError(f"{name} cannot run: {one_line(error)}") from error
    start = workflow.start_event_class
    needed = [key for key, field in start.model_fields.items() if field.is_required()]
    missing = [key for key in needed if key not in ("text", "document")]
    if missing or (start.model_fields and not {"text", "document"} & start.model_fields.keys()):
        wanted = missing or list(start.model_fields)
        raise UsageError(f"{name} must start from text=, but its {start.__name__} takes {wanted[0]}=.")
    return workflow
