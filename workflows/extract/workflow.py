"""StructuredOutputWorkflow: generate, validate, and correct until the value is valid."""

import inspect
import os
from collections.abc import Container, Generator, Iterable, Sequence
from datetime import date
from typing import TYPE_CHECKING, Any, Generic, cast, overload

from llama_index_instrumentation.dispatcher import active_instrument_tags
from typing_extensions import TypeVar

from workflows import Context, Workflow, step
from workflows.core.clock import working
from workflows.core.errors import ReplyError, UsageError
from workflows.events import Event, StartEvent, StopEvent
from workflows.extract import cascade, generation, retry, validation
from workflows.extract.events import GenerationCompleteEvent, PartialValueEvent, ValidationFailedEvent
from workflows.extract.evidence.result import build_result
from workflows.extract.job import ExtractionJob, checked_timeout
from workflows.extract.options import DEFAULT_SCHEMA, ExtractionOptions, Validator
from workflows.extract.prompting.examples import ExamplesLike
from workflows.extract.result import Extraction
from workflows.extract.state import Progress
from workflows.handler import WorkflowHandler
from workflows.llm.registry import LLMLike
from workflows.runs.awaitable import AwaitableOf
from workflows.runs.inline import InlineContext, Step
from workflows.schemas import ExtractedLocations
from workflows.shape.deadline import run_cancellable
from workflows.shape.shape import Shape

T = TypeVar("T", default=Any)
_OPTIONS = ("schema", *ExtractionOptions.__annotations__)

if TYPE_CHECKING:

    class ExtractionHandler(AwaitableOf[Extraction[T]], WorkflowHandler):
        def __await__(self) -> Generator[Any, Any, Extraction[T]]: ...


class StructuredOutputWorkflow(Workflow, Generic[T]):
    """The workflow that extracts a valid value from a text. `await workflow.run(text=...)` gives an Extraction.

    The keywords are those of `ExtractionOptions`. They are defaults, which `run` may override.
    """

    max_attempts: int = 5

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
        min_confidence: float | None = None,
        escalate_to: LLMLike = None,
        prompts: str | os.PathLike[str] | None = None,
        on: date | str | None = None,
        locale: str | None = None,
        passages: bool = False,
        timeout: float | None = None,
        **workflow_options: Any,
    ) -> None:
        given = {name: value for name, value in locals().items() if name in _OPTIONS}
        _check_keywords(workflow_options, inspect.signature(Workflow.__init__).parameters)
        super().__init__(timeout=None, **workflow_options)
        self.time_limit, self.llm = checked_timeout(timeout), llm
        self.max_attempts = self.max_attempts if max_attempts is None else max_attempts
        self._defaults = given
        self._made = self._new_job({})
        self._defaults["examples"] = self._made.options()["examples"]

    if TYPE_CHECKING:

        def run(
            self, ctx: Context | None = None, start_event: StartEvent | None = None, **kwargs: Any
        ) -> ExtractionHandler[T]: ...

    @step
    async def generate_json(self, ctx: Context, ev: StartEvent | ValidationFailedEvent) -> GenerationCompleteEvent:
        """Ask the model. After a failure, show it the errors and decode only the fields that they name."""
        text = await self._begin(ctx, ev) if isinstance(ev, StartEvent) else await self._retry(ctx, ev)
        job, progress = await self._state(ctx)
        await ctx.store.set("attempts", attempt := len(progress.failures) + 1)

        def preview(value: Any, part: int) -> None:
            ctx.write_event_to_stream(PartialValueEvent(value=value, attempt=attempt, part=part))

        is_streamed = not isinstance(ctx, InlineContext)
        async with working(ctx, await ctx.store.get("time_limit", default=self.time_limit)):
            reply = await generation.generate_reply(job, text, progress, preview if is_streamed else None)
        await ctx.store.set("progress", progress.model_dump(mode="json"))
        return GenerationCompleteEvent(generated_text=reply, source_text=text)

    @step
    async def validate_json(self, ctx: Context, ev: GenerationCompleteEvent) -> StopEvent | ValidationFailedEvent:
        """Parse the reply, and check it against the schema, the text and the caller's validators."""
        job, progress = await self._state(ctx)
        source = job.source(ev.source_text)
        async with working(ctx, await ctx.store.get("time_limit", default=self.time_limit)):
            try:
                checked = await validation.validate_reply(job, ev.generated_text, source, progress)
            except ReplyError as error:
                await ctx.store.set("progress", progress.model_dump(mode="json"))
                kept = cascade.fallback(job, progress)
                return ValidationFailedEvent.after(ev, error) if kept is None else StopEvent(result=kept)
        size = len(ev.generated_text)
        result = await run_cancellable(lambda: build_result(job, checked, source, progress, _run_id()), size)
        if reasons := cascade.reasons_to_escalate(job, result):
            progress.doubtful = result.model_dump(mode="json")
            await ctx.store.set("progress", progress.model_dump(mode="json"))
            return ValidationFailedEvent.after(ev, ReplyError(reasons))
        return StopEvent(result=result)

    def _own_steps(self) -> dict[type[Event], Step] | None:
        """The step for each event, or None if a subclass or `add_step` may have changed the flow."""
        if type(self) is not StructuredOutputWorkflow or type(self)._step_functions:
            return None
        generate, validate = self.generate_json, self.validate_json
        return {StartEvent: generate, ValidationFailedEvent: generate, GenerationCompleteEvent: validate}

    async def _begin(self, ctx: Context, ev: StartEvent) -> str:
        given = dict(ev.items())
        texts = [given.pop(name) for name in ("text", "context") if name in given]
        if len(texts) > 1:
            raise UsageError("Give run() the input as text= or as context=, not both.")
        text = generation.checked_text(texts[0] if texts else None)
        if type(self) is StructuredOutputWorkflow:  # A subclass's steps may read keywords of their own.
            _check_keywords(given, _OPTIONS)
        await ctx.store.set("time_limit", checked_timeout(given.pop("timeout", self.time_limit)))
        await ctx.store.set("options", {name: given[name] for name in given if name in _OPTIONS})
        await ctx.store.set("progress", {})
        await ctx.store.set("seconds_worked", 0.0)
        return text

    async def _retry(self, ctx: Context, ev: ValidationFailedEvent) -> str:
        job, progress = await self._state(ctx)
        progress = retry.retry_or_give_up(job, progress, ev, _run_id())
        await ctx.store.set("progress", progress.model_dump(mode="json"))
        return ev.source_text

    async def _state(self, ctx: Context) -> tuple[ExtractionJob, Progress]:
        overrides = await ctx.store.get("options", default={})
        job = self._new_job(overrides) if overrides else self._job
        progress = Progress.model_validate(await ctx.store.get("progress", default={}))
        return (job if progress.escalated_from is None else job.larger or job), progress

    @property
    def _job(self) -> ExtractionJob:
        """`llm` and `max_attempts` can be set on the instance."""
        if self._made.llm is not self.llm or self._made.max_attempts != self.max_attempts:
            self._made = self._new_job({})
        return self._made

    def _new_job(self, overrides: dict[str, Any]) -> ExtractionJob:
        options = self._defaults | {"llm": self.llm, "max_attempts": self.max_attempts} | overrides
        return ExtractionJob(options.pop("schema"), cast(ExtractionOptions, options))

    @property
    def shape(self) -> Shape[Any]:
        return self._job.shape

    def options(self) -> dict[str, Any]:
        """The arguments that are plain data, to save with a run: not validators, prompts or the model."""
        return self._job.options()

    async def fingerprint(self) -> dict[str, str]:
        """Digests of the schema, the prompt and the model, which is loaded for this."""
        return await self._job.fingerprint()

    def _repr_html_(self) -> str:
        from workflows.draw.notebook import workflow_html

        return workflow_html(self)


def _check_keywords(given: Iterable[str], known: Container[str]) -> None:
    if unknown := [name for name in given if name not in known]:
        raise UsageError(f"There is no keyword {unknown[0]}=. There are: {', '.join(_OPTIONS)}.")


def _run_id() -> str | None:
    run_id: str | None = active_instrument_tags.get().get("llamaindex.run_id")
    return run_id
