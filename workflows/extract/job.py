"""ExtractionJob: a schema and checked options, with the prompts that all of a workflow's runs share."""

import asyncio
import copy
import os
import threading
from datetime import date, datetime
from functools import cached_property
from typing import Any, TypeAlias

from workflows.core.errors import UsageError, checked_count
from workflows.core.prompts import Language, Prompts
from workflows.extract.chunks.merging import part_shape
from workflows.extract.chunks.passages import PassageRanker
from workflows.extract.evidence.doubts import checked_option
from workflows.extract.learnt import LearntModelPrompt, check_job, learnt_model_of, own_schema
from workflows.extract.options import DEFAULT_SCHEMA, ExtractionOptions
from workflows.extract.prompting.examples import read_examples
from workflows.extract.prompting.prompt import FewShotPrompt
from workflows.llm.backend import ModelInfo
from workflows.llm.registry import LLMLike, bare_backend
from workflows.llm.resolution import resolve
from workflows.runs.actions import replaying
from workflows.schemas import ExtractedLocations
from workflows.shape.kinds import shape_of
from workflows.shape.quoted import ValueSource
from workflows.shape.shape import Shape
from workflows.values import Conventions

PromptBuilder: TypeAlias = FewShotPrompt | LearntModelPrompt

_making = threading.Lock()


class ExtractionJob:
    def __init__(self, schema: Any, options: ExtractionOptions) -> None:
        """Raises UsageError for an option that cannot be meant."""
        self.llm, self.instructions = options.get("llm"), options.get("instructions")
        if schema is DEFAULT_SCHEMA:
            schema = ExtractedLocations if (own := own_schema(self.llm)) is None else own
        self.shape = shape_of(schema)
        validators = options.get("validators")
        self.validators = [validators] if callable(validators) else list(validators or ())
        if not all(map(callable, self.validators)):
            raise UsageError("Each validator must be a function of (value, text).")
        self.max_attempts = checked_count("max_attempts", options.get("max_attempts"))
        self.min_confidence = checked_option(options.get("min_confidence", "auto"), self.shape.outline)
        self.on, self.locale = _date(options.get("on")), options.get("locale")
        Conventions.of("", self.locale)
        self.timeout = _timeout(options.get("timeout"))
        self.passages = bool(options.get("passages"))
        self.examples = read_examples(options.get("examples"), self.shape, self.context)
        self.prompts = Prompts(options.get("prompts"))
        self._builders: dict[tuple[Language, ModelInfo, bool], PromptBuilder] = {}
        self.larger: ExtractionJob | None = None
        """The same job for the model in `escalate_to`."""
        if (larger := options.get("escalate_to")) is not None:
            self.larger = self._for_larger(larger)
        # The default model is checked at its first use: a workflow may be made only to be drawn or replayed.
        if self.llm is not None and (learnt := learnt_model_of(self.llm)) is not None:
            check_job(learnt, self.shape, self._has_prompt)

    def _for_larger(self, llm: LLMLike) -> "ExtractionJob":
        """The model is loaded only when a text needs it, but a mistyped name must not wait for that."""
        if not isinstance(llm, str | os.PathLike):
            bare_backend(llm)
        elif llm != "auto" and not replaying():
            resolve(os.fspath(llm))
        job = copy.copy(self)
        job.llm, job._builders = llm, {}
        if (learnt := learnt_model_of(llm)) is not None:
            check_job(learnt, job.shape, job._has_prompt)
        return job

    @property
    def _has_prompt(self) -> bool:
        """A learnt model takes no prompt. In a cascade, the prompt is then for the larger model."""
        return self.larger is None and bool(self.instructions or self.examples or len(self.prompts.folders) > 1)

    @cached_property
    def part_shape(self) -> Shape[Any]:
        return part_shape(self.shape)

    @cached_property
    def ranker(self) -> PassageRanker:
        return PassageRanker(self.shape, self.examples)

    @property
    def context(self) -> dict[str, Any]:
        """What Pydantic's validators find in `info.context`."""
        return {"on": self.on, "locale": self.locale}

    def source(self, text: str) -> ValueSource:
        return ValueSource(text, self.context)

    async def prompt(self, language: Language, model: ModelInfo, in_parts: bool = False) -> PromptBuilder:
        """Made once, off the event loop: learning from the examples takes a moment."""
        key = (language, model, in_parts)

        def make() -> PromptBuilder:
            with _making:
                if key not in self._builders:
                    self._builders[key] = self._builder(language, model, in_parts)
                return self._builders[key]

        return self._builders.get(key) or await asyncio.to_thread(make)

    def _builder(self, language: Language, model: ModelInfo, in_parts: bool) -> PromptBuilder:
        if model.learnt_folder is not None:
            return LearntModelPrompt(self.shape, model, self._has_prompt, in_parts)
        shape = self.part_shape if in_parts else self.shape
        return FewShotPrompt(
            shape, self.prompts, language, model, self.instructions, self.examples, self.on, self.ranker
        )

    def options(self) -> dict[str, Any]:
        larger = self.larger and self.larger.llm
        # An option that a release added is left out unless it is set, so that older checkpoints still match.
        added = {
            "locale": self.locale,
            "passages": self.passages,
            "escalate_to": os.fspath(larger) if isinstance(larger, str | os.PathLike) else None,
        }
        return {
            "schema": self.shape.json_schema,
            "instructions": self.instructions,
            "examples": [example.as_line() for example in self.examples],
            "max_attempts": self.max_attempts,
            "min_confidence": self.min_confidence,
            "on": self.on and self.on.isoformat(),
        } | {name: value for name, value in added.items() if value}


def _timeout(timeout: Any) -> float | None:
    if timeout is None or (isinstance(timeout, int | float) and timeout > 0):
        return timeout
    raise UsageError(f"timeout must be a number of seconds above 0, or None, not {timeout!r}.")


def _date(on: date | str | None) -> date | None:
    if on is None or isinstance(on, date):
        return on.date() if isinstance(on, datetime) else on
    try:
        return date.fromisoformat(on)
    except (TypeError, ValueError):
        raise UsageError(f"on must be a date such as 2025-03-14, not {on!r}.") from None
