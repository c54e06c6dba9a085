"""Plain records of a run: what is stored, drawn and replayed. Times are seconds since the epoch."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, Literal

from pydantic import BaseModel, Field

from workflows.core.graph import Graph
from workflows.core.records import Adjustment, Attempt, Usage

RunStatus = Literal["running", "paused", "resumed", "done", "stopped", "failed", "cancelled", "timed_out"]
StepStatus = Literal["running", "waiting", "done", "failed", "cancelled"]


class EventRecord(BaseModel):
    """An event's class name and its fields. A StopEvent's result is `data["result"]`."""

    name: str
    data: dict[str, Any] = Field(default_factory=dict)
    at: float = 0.0
    module: str = ""


class ErrorRecord(BaseModel):
    """An exception. `attempts`, `best` and `text` are an ExtractionError's."""

    type: str
    module: str = ""
    message: str = ""
    traceback: str = Field(default="", repr=False)
    attempts: list[Attempt] = Field(default_factory=list)
    best: Any = None
    text: str = Field(default="", repr=False)

    def __str__(self) -> str:
        return ": ".join(filter(None, [self.type, self.message]))


class MessageRecord(BaseModel):
    """One turn of a prompt. `calls` are `{"id", "name", "arguments"}`."""

    role: str
    content: str = ""
    calls: list[dict[str, Any]] = Field(default_factory=list)
    call_id: str | None = None


class ReplyFault(BaseModel):
    """Why a reply was not used. `cause` is one word for programs."""

    cause: str
    detail: str = ""


class ModelCall(BaseModel):
    """A request and its reply. Without a `finish`, `reply` is as much as had come when the call ended."""

    messages: list[MessageRecord] = Field(default_factory=list, repr=False)
    tools: list[str] = Field(default_factory=list)
    keep: dict[str, Any] = Field(default_factory=dict)
    reject: dict[str, list[Any]] = Field(default_factory=dict)
    sampling: dict[str, Any] = Field(default_factory=dict)
    reply: str = ""
    tool_calls: list[dict[str, Any]] = Field(default_factory=list)
    finish: str | None = None
    logprobs: list[tuple[int, int, float]] | None = Field(default=None, repr=False)
    adjustments: list[Adjustment] = Field(default_factory=list)
    usage: Usage = Usage()
    model: str = ""
    error: ErrorRecord | None = None
    fault: ReplyFault | None = None
    started_at: float = 0.0
    seconds: float = 0.0
    direct: bool = False
    """The step called a LlamaIndex LLM itself, so a replay cannot answer in its place."""


class ActionRecord(BaseModel):
    """Something that a step did outside the workflow, such as a tool call or a lookup."""

    name: str
    arguments: Any = None
    result: Any = None
    error: ErrorRecord | None = None
    started_at: float = 0.0
    seconds: float = 0.0


class InnerRun(BaseModel):
    """How a workflow ended that a step ran. Its model calls and actions are among the step's own."""

    id: str
    workflow: str
    status: RunStatus
    steps: list[str]
    result: Any = None
    error: ErrorRecord | None = None

    @classmethod
    def of(cls, run: "Trace", has_text: bool) -> "InnerRun":
        inner = cls(id=run.id, workflow=run.workflow, status=run.status, steps=[step.name for step in run.steps])
        if has_text:
            inner.result = run.result
            inner.error = run.error
        return inner


class StepRecord(BaseModel):
    """One execution of a step. One that waited for an event runs again, as another record."""

    name: str
    status: StepStatus = "running"
    input: EventRecord
    outputs: list[EventRecord] = Field(default_factory=list)
    """The events that it returned or sent."""
    error: ErrorRecord | None = None
    calls: list[ModelCall] = Field(default_factory=list)
    actions: list[ActionRecord] = Field(default_factory=list)
    started_at: float = 0.0
    seconds: float = 0.0
    inner_runs: list[InnerRun] = Field(default_factory=list, repr=False)
    is_reused: bool = False
    """In a rerun: it did not run, and comes from the record of the earlier run."""
    session: int | None = Field(default=None, repr=False)
    """Where, in the run's journal, the entries of the session that it ran in begin."""
    invocation: str | None = Field(default=None, repr=False)
    """LlamaIndex's id for this execution."""
    work_item: str | None = Field(default=None, repr=False)
    """LlamaIndex's id for the delivery of its event, which is the same after a wait or a retry."""


class TurnOutcome(BaseModel):
    """How an agent's turn ended. It holds no text, so it is also kept with timings only."""

    status: RunStatus
    reason: str | None = None
    """The turn's own or, for an error, its kind: "model", "timeout" or "hung_up"."""
    call: str | None = None
    """The id of the call that gave the turn its reason."""
    calls: list[dict[str, Any]] = Field(default_factory=list)
    """Each call's name and verdict."""


class Trace(BaseModel):
    """A run as plain data. `workflows.runs.RunRecord` adds its display."""

    id: str
    workflow: str
    """The workflow's `workflow_name` if it was given one, or else the name of its class."""
    module: str = ""
    code: str | None = None
    """The workflow as `FILE.py:Class`, if a file of the user's defines it."""
    user: str | None = None
    status: RunStatus = "running"
    started_at: float = 0.0
    ended_at: float | None = None
    has_text: bool = True
    """False if only names, times and token counts were kept."""
    resumed_from: str | None = None
    """The run that this one goes on from, whose status becomes "resumed". A saved context repeats its steps first."""
    resumed_as: str | None = None
    """The run that goes on from this one."""
    parent: str | None = Field(default=None, repr=False)
    """The run in one of whose steps this one ran, or else the server's job that it belongs to."""
    rerun_of: str | None = None
    """The run whose earlier steps this one took from the record."""
    first_run: str | None = Field(default=None, repr=False)
    """In a rerun: the run that it descends from, through any number of reruns."""
    checkpoint: float | None = Field(default=None, repr=False)
    """The time stamp that a context saved now would carry, by which a resumed run finds this one."""
    options: dict[str, Any] = Field(default_factory=dict, repr=False)
    graph: Graph | None = Field(default=None, repr=False)
    models: list[dict[str, Any]] = Field(default_factory=list, repr=False)
    """The ModelInfo of each model that was asked for it."""
    input: EventRecord | None = Field(default=None, repr=False)
    steps: list[StepRecord] = Field(default_factory=list, repr=False)
    streamed: list[EventRecord] = Field(default_factory=list, repr=False)
    """What the run wrote to its stream, except tokens and partial values."""
    received: list[EventRecord] = Field(default_factory=list, repr=False)
    """What was sent in from outside, such as a person's answer."""
    result: Any = Field(default=None, repr=False)
    """As plain data: for an extraction, an ExtractionRecord's fields."""
    error: ErrorRecord | None = None
    outcome: TurnOutcome | None = Field(default=None, repr=False)
    journal: list[dict[str, Any]] = Field(default_factory=list, repr=False, exclude=True)
    """The typed events and the state, from which a rerun rebuilds the Context. It is never shown or exported."""

    @property
    def seconds(self) -> float:
        """The time from the start to the end, or to the last thing that is known to have happened."""
        last = max((step.started_at + step.seconds for step in self.steps), default=self.started_at)
        return (self.ended_at or last) - self.started_at

    @property
    def usage(self) -> Usage:
        spent = (call.usage for step in self.steps if not step.is_reused for call in step.calls)
        return sum(spent, Usage())

    def model_calls(self) -> Iterator[ModelCall]:
        return (call for step in self.steps for call in step.calls)


def step_labels(run: Trace) -> list[str]:
    """A name for each execution: "check" for a step that ran once, or else "check:1", "check:2" and so on."""
    totals = Counter(step.name for step in run.steps)
    seen: Counter[str] = Counter()
    labels = []
    for step in run.steps:
        seen[step.name] += 1
        labels.append(step.name if totals[step.name] == 1 else f"{step.name}:{seen[step.name]}")
    return labels
