"""StructuredOutputWorkflow: read the input, then generate, validate and correct until the value is valid.

StartEvent → read_input → generate_json → validate_json → StopEvent
                               ↑                │ ValidationFailedEvent
                               └─── correct ←───┘
"""

import inspect
import os
from collections.abc import AsyncIterator, Generator, Sequence
from contextlib import asynccontextmanager
from datetime import date
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Generic, cast, overload

from typing_extensions import TypeVar

from workflows import Context, Workflow, step
from workflows.core.clock import working
from workflows.core.errors import ReplyError
from workflows.decorators import StepFunction
from workflows.draw.notebook import workflow_html
from workflows.events import StartEvent, StopEvent
from workflows.extract import cascade, retry
from workflows.extract.events import GenerationCompleteEvent, GenerationRequestedEvent, ValidationFailedEvent
from workflows.extract.evidence.doubts import ThresholdOption
from workflows.extract.evidence.result import complete_result
from workflows.extract.generation import generate_reply, previews_for
from workflows.extract.input_document import document_in
from workflows.extract.job import ExtractionJob
from workflows.extract.misuse import KEYWORDS, check_keywords, check_start, check_steps
from workflows.extract.options import DEFAULT_SCHEMA, ExtractionOptions, Validator
from workflows.extract.prompting.examples import ExamplesLike
from workflows.extract.result import Extraction
from workflows.extract.state import ExtractionState, begin_run
from workflows.extract.sums import second_try
from workflows.extract.validation import validate_reply
from workflows.handler import WorkflowHandler
from workflows.llm.registry import LLMLike
from workflows.runs.awaitable import AwaitableOf
from workflows.runs.runtime import recorded_like_parent
from workflows.schemas import ExtractedLocations
from workflows.shape.shape import Shape
from workflows.utils import get_steps_from_class

T = TypeVar("T", default=Any)

if TYPE_CHECKING:

    class ExtractionHandler(AwaitableOf[Extraction[T]], WorkflowHandler):
        def __await__(self) -> Generator[Any, Any, Extraction[T]]: ...


class StructuredOutputWorkflow(Workflow, Generic[T]):
    """The workflow that extracts a valid value from a text. `await workflow.run(text=...)` gives an Extraction.

    The keywords are those of `ExtractionOptions`. They are defaults, which `run` may override.
    """

    max_attempts: int = 5
    _made: ExtractionJob | None = None

    @step
    async def read_input(self, ctx: Context[ExtractionState], ev: StartEvent) -> GenerationRequestedEvent:
        """Take a text, a file or a document with the run's options, and set up the state for the first attempt."""
        given = dict(ev.items())
        check_start(given, may_have_own_keywords=type(self) is not StructuredOutputWorkflow)
        document = await document_in(given)
        async with ctx.store.edit_state() as state:
            begin_run(state, document, {name: given[name] for name in KEYWORDS if name in given})
        return GenerationRequestedEvent(source_text=document.text)

    @step
    async def generate_json(
        self, ctx: Context[ExtractionState], ev: GenerationRequestedEvent
    ) -> GenerationCompleteEvent:
        """Ask the model. If the event has errors, show them to it and decode only the fields that they name."""
        async with self._working(ctx) as (job, state):
            reply = await generate_reply(job, state, ev, previews_for(self, ctx, state.attempts))
        return GenerationCompleteEvent(generated_text=reply, source_text=ev.source_text)

    @step
    async def validate_json(
        self, ctx: Context[ExtractionState], ev: GenerationCompleteEvent
    ) -> StopEvent | ValidationFailedEvent:
        """Check the reply against the schema, the text and the validators. Add its sources, pages and doubts."""
        async with self._working(ctx) as (job, state):
            source = job.source(ev.source_text)
            try:
                checked = await validate_reply(job, ev.generated_text, source, state.progress)
                result = await complete_result(job, state, checked, source)
                cascade.refuse_if_doubtful(job, state, result)
                second_try.settle_sums(job, state, checked.valid, result)
            except ReplyError as error:
                return ValidationFailedEvent.after(ev, error)
        return StopEvent(result=result)

    @step
    async def correct(
        self, ctx: Context[ExtractionState], ev: ValidationFailedEvent
    ) -> GenerationRequestedEvent | StopEvent:
        """Count the failed attempt. Then turn to the larger model, ask for a correction, or give up."""
        async with self._working(ctx) as (job, state):
            retry.record_failure(state, ev)
            if (standing := second_try.standing_result(job, state)) is not None:
                return StopEvent(result=standing)
            if cascade.should_escalate(job, state):
                cascade.escalate(state)
                return GenerationRequestedEvent(source_text=ev.source_text)
            if state.attempts < job.max_attempts:
                state.attempts += 1
                return GenerationRequestedEvent.after(ev)
            if state.progress.doubtful is not None:
                return StopEvent(result=cascade.first_result(job, state))
        raise retry.out_of_attempts(job, state, ev.source_text)

    @overload
    def __init__(self: "StructuredOutputWorkflow[ExtractedLocations]", **options: Any) -> None: ...
    @overload
    def __init__(self, schema: type[T], **options: Any) -> None: ...
    @overload
    def __init__(self: "StructuredOutputWorkflow[Any]", schema: Any = ..., **options: Any) -> None: ...
    def __init__(
        self,
        schema: Any = DEFAULT_SCHEMA,
        *,
        llm: LLMLike = None,
        instructions: str | None = None,
        examples: ExamplesLike = None,
        validators: Validator | Sequence[Validator] | None = (),
        max_attempts: int | None = None,
        min_confidence: ThresholdOption = "auto",
        escalate_to: LLMLike = None,
        prompts: str | os.PathLike[str] | None = None,
        on: date | str | None = None,
        locale: str | None = None,
        passages: bool = False,
        timeout: float | None = None,
        **workflow_options: Any,
    ) -> None:
        self._defaults = {name: value for name, value in locals().items() if name in KEYWORDS}
        check_keywords(workflow_options, inspect.signature(Workflow.__init__).parameters)
        check_steps(self._get_steps_from_class())
        self.llm = llm
        if max_attempts is not None:
            self.max_attempts = max_attempts
        self._made = self._new_job({})
        self._defaults["examples"] = self.options()["examples"]  # An iterator can be read only once.
        super().__init__(timeout=None, **workflow_options)  # The library's clock would count waiting too.

    def run(
        self, ctx: Context[Any] | None = None, start_event: StartEvent | None = None, **kwargs: Any
    ) -> "ExtractionHandler[T]":
        """Start a run. Inside a recorded step of another workflow, it is recorded as a part of that workflow's run."""
        return cast("ExtractionHandler[T]", Workflow.run(recorded_like_parent(self), ctx, start_event, **kwargs))

    @classmethod
    def add_step(cls, func: StepFunction[..., Any]) -> None:
        if hasattr(func, "_step_config"):
            check_steps(cls._get_steps_from_class() | {func.__name__: func})
        super().add_step(func)

    def _get_steps(self) -> dict[str, StepFunction[..., Any]]:
        """The library would search every attribute for them six times a run, which is a sixth of a quick row's time."""
        return {name: getattr(self, name) for name in _step_methods(type(self))} | type(self)._step_functions

    @asynccontextmanager
    async def _working(self, ctx: Context[ExtractionState]) -> AsyncIterator[tuple[ExtractionJob, ExtractionState]]:
        """The job that this run's options make, and the run's state to change. The block counts against `timeout`."""
        overrides = await ctx.store.get("options")
        job = self._new_job(overrides) if overrides else self._job
        async with working(ctx, job.timeout), ctx.store.edit_state() as state:
            yield cascade.current_job(job, state), state

    @property
    def _job(self) -> ExtractionJob:
        """`llm` and `max_attempts` can be set on the instance."""
        if self._made is None or self._made.llm is not self.llm or self._made.max_attempts != self.max_attempts:
            self._made = self._new_job({})
        return self._made

    def _new_job(self, overrides: dict[str, Any]) -> ExtractionJob:
        options = self._defaults | {"llm": self.llm, "max_attempts": self.max_attempts} | overrides
        return ExtractionJob(options.pop("schema"), cast(ExtractionOptions, options))

    def options(self) -> dict[str, Any]:
        """The arguments that are plain data, to save with a run: not validators, prompts or the model."""
        return self._job.options()

    _repr_html_ = workflow_html


def shape_of_workflow(workflow: StructuredOutputWorkflow[Any]) -> Shape[Any]:
    return workflow._job.shape


@lru_cache
def _step_methods(kind: type) -> list[str]:
    return list(get_steps_from_class(kind))
