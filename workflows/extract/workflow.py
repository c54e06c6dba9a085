"""StructuredOutputWorkflow: generate, validate, and correct until the value is valid."""

import inspect
import os
from collections.abc import Container, Iterable, Sequence
from datetime import date
from typing import Any

from llama_index_instrumentation.dispatcher import active_instrument_tags

from workflows import Context, Workflow, step
from workflows.core.clock import working
from workflows.core.errors import FieldError, ReplyError, UsageError
from workflows.core.records import Attempt
from workflows.events import StartEvent, StopEvent
from workflows.extract import generation, validation
from workflows.extract.events import GenerationCompleteEvent, PartialValueEvent, ValidationFailedEvent
from workflows.extract.options import DEFAULT_SCHEMA, Job, Validator
from workflows.extract.prompting.examples import ExamplesLike
from workflows.extract.result import ExtractionError
from workflows.extract.state import Progress
from workflows.llm.registry import LLMLike
from workflows.shape.shape import Shape


class StructuredOutputWorkflow(Workflow):
    """Text in, a valid and grounded value out: `await workflow.run(text=...)` gives an Extraction.

    The arguments are defaults that `run` may override. `timeout` counts working time, not loading or queueing.
    """

    max_attempts: int = 5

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
        prompts: str | os.PathLike[str] | None = None,
        on: date | str | None = None,
        timeout: float | None = None,
        **workflow_options: Any,
    ) -> None:
        _check_keywords(workflow_options, inspect.signature(Workflow.__init__).parameters)
        super().__init__(timeout=None, **workflow_options)
        self.time_limit, self.llm = _seconds(timeout), llm
        self.max_attempts = self.max_attempts if max_attempts is None else max_attempts
        self._defaults: dict[str, Any] = {
            "schema": schema,
            "llm": llm,
            "instructions": instructions,
            "examples": examples,
            "validators": validators,
            "max_attempts": self.max_attempts,
            "min_confidence": min_confidence,
            "prompts": prompts,
            "on": on,
        }
        self._job = Job.checked(**self._defaults)
        self._defaults["examples"] = self._job.options()["examples"]

    @step
    async def generate_json(self, ctx: Context, ev: StartEvent | ValidationFailedEvent) -> GenerationCompleteEvent:
        """Ask the model. After a failure, show it the errors and decode only the fields that they name."""
        text = await self._begin(ctx, ev) if isinstance(ev, StartEvent) else await self._retry(ctx, ev)
        job, progress = await self._state(ctx)
        await ctx.store.set("attempts", attempt := len(progress.failures) + 1)

        def preview(value: Any, part: int) -> None:
            ctx.write_event_to_stream(PartialValueEvent(value=value, attempt=attempt, part=part))

        async with working(ctx, await ctx.store.get("time_limit", default=self.time_limit)):
            reply = await generation.read(job, text, progress, preview)
        await ctx.store.set("progress", progress.model_dump(mode="json"))
        return GenerationCompleteEvent(generated_text=reply, source_text=text)

    @step
    async def validate_json(self, ctx: Context, ev: GenerationCompleteEvent) -> StopEvent | ValidationFailedEvent:
        """Parse the reply, and check it against the schema, the text and the caller's validators."""
        job, progress = await self._state(ctx)
        async with working(ctx, await ctx.store.get("time_limit", default=self.time_limit)):
            try:
                parsed = await validation.check(job, ev.generated_text, ev.source_text, progress)
            except ReplyError as error:
                return ValidationFailedEvent.after(ev, error)
        return StopEvent(result=validation.finish(job, parsed, ev.source_text, progress, _run_id()))

    async def _begin(self, ctx: Context, ev: StartEvent) -> str:
        given = dict(ev.items())
        texts = [given.pop(name) for name in ("text", "context") if name in given]
        if len(texts) > 1:
            raise UsageError("Give run() the input as text= or as context=, not both.")
        text = generation.checked_text(texts[0] if texts else None)
        if type(self) is StructuredOutputWorkflow:  # A subclass's steps may read keywords of their own.
            _check_keywords(given, {*self._defaults, "timeout"})
        await ctx.store.set("time_limit", _seconds(given.get("timeout", self.time_limit)))
        await ctx.store.set("options", {name: given[name] for name in given if name in self._defaults})
        await ctx.store.set("progress", {})
        await ctx.store.set("seconds_worked", 0.0)
        return text

    async def _retry(self, ctx: Context, ev: ValidationFailedEvent) -> str:
        """Note the failure. If it was the last attempt, give up."""
        job, progress = await self._state(ctx)
        errors = ev.errors or [FieldError("", ev.error_message)]
        generation.blame(job, progress, ev.invalid_text, errors)
        data = generation.data_in(progress, ev.invalid_text)
        progress.failures.append(
            Attempt(number=len(progress.failures) + 1, text=ev.invalid_text, errors=errors, data=data)
        )
        if len(progress.failures) >= job.max_attempts:
            details = {"text": ev.source_text, "usage": progress.usage, "model": progress.model, "run_id": _run_id()}
            raise ExtractionError.after(progress.failures, **details)
        await ctx.store.set("progress", progress.model_dump(mode="json"))
        return ev.source_text

    async def _state(self, ctx: Context) -> tuple[Job, Progress]:
        options = await ctx.store.get("options", default={})
        if self.max_attempts != self._job.max_attempts:  # Set on the instance.
            options = {"max_attempts": self.max_attempts, **options}
        job = Job.checked(**self._defaults | options) if options else self._job
        return job, Progress.model_validate(await ctx.store.get("progress", default={}))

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
        own = list(inspect.signature(StructuredOutputWorkflow.__init__).parameters)[1:-1]
        raise UsageError(f"There is no keyword {unknown[0]}=. There are: {', '.join(own)}.")


def _seconds(timeout: Any) -> float | None:
    if timeout is None or (isinstance(timeout, int | float) and timeout > 0):
        return timeout
    raise UsageError(f"timeout must be a number of seconds above 0, or None, not {timeout!r}.")


def _run_id() -> str | None:
    run_id: str | None = active_instrument_tags.get().get("llamaindex.run_id")
    return run_id
