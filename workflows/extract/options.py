"""A job: the schema, model and options that a workflow's runs share."""

import asyncio
import hashlib
import json
import os
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cached_property
from typing import Any, TypeAlias

from workflows.core.errors import UsageError
from workflows.core.prompts import Language, Prompts
from workflows.extract.adapter import LearntConversation, adapter_of, check_job, own_schema
from workflows.extract.chunks.merging import part_shape
from workflows.extract.prompting.examples import Example, ExamplesLike, read_examples
from workflows.extract.prompting.prompt import Conversation
from workflows.llm.backend import ModelInfo
from workflows.llm.registry import LLMLike, backend_for
from workflows.schemas import ExtractedLocations
from workflows.shape.kinds import shape_of
from workflows.shape.shape import Shape

Validator: TypeAlias = Callable[[Any, str], Any]
"""`(value, text)`, sync or async. It raises ValueError or FieldError to send the value back for correction."""

Talk: TypeAlias = Conversation | LearntConversation


class _Default:
    def __repr__(self) -> str:
        return "<an adapter's own, else ExtractedLocations>"


DEFAULT_SCHEMA: Any = _Default()

_making = threading.Lock()


@dataclass
class Job:
    shape: Shape[Any]
    llm: LLMLike
    instructions: str | None
    examples: list[Example]
    validators: list[Validator]
    max_attempts: int
    min_confidence: float | None
    prompts: Prompts
    on: date | None
    _conversations: dict[tuple[Language, ModelInfo, bool], Talk] = field(default_factory=dict)

    @classmethod
    def checked(
        cls,
        schema: Any,
        llm: LLMLike,
        instructions: str | None,
        examples: ExamplesLike,
        validators: Validator | Sequence[Validator] | None,
        max_attempts: int,
        min_confidence: float | None,
        prompts: str | os.PathLike[str] | None,
        on: date | str | None,
    ) -> "Job":
        """Raises UsageError for an option that cannot be meant."""
        if schema is DEFAULT_SCHEMA:
            schema = ExtractedLocations if (own := own_schema(llm)) is None else own
        shape = shape_of(schema)
        checks = [validators] if callable(validators) else list(validators or ())
        if not all(map(callable, checks)):
            raise UsageError("Each validator must be a function of (value, text).")
        if isinstance(max_attempts, bool) or not isinstance(max_attempts, int) or max_attempts < 1:
            raise UsageError(f"max_attempts must be a whole number from 1 up, not {max_attempts!r}.")
        if min_confidence is not None and not (isinstance(min_confidence, int | float) and 0 <= min_confidence <= 1):
            raise UsageError(f"min_confidence must lie between 0 and 1, not {min_confidence!r}.")
        shown = read_examples(examples, shape, _date(on))
        job = cls(shape, llm, instructions, shown, checks, max_attempts, min_confidence, Prompts(prompts), _date(on))
        # The default model is checked at its first use: a workflow may be made only to be drawn or replayed.
        if llm is not None and (adapter := adapter_of(llm)) is not None:
            check_job(adapter, shape, job._has_prompt)
        return job

    @property
    def _has_prompt(self) -> bool:
        return bool(self.instructions or self.examples or len(self.prompts.folders) > 1)

    @cached_property
    def part_shape(self) -> Shape[Any]:
        return part_shape(self.shape)

    @property
    def context(self) -> dict[str, Any]:
        """What Pydantic's validators find in `info.context`."""
        return {"on": self.on}

    async def conversation(self, language: Language, model: ModelInfo, in_parts: bool = False) -> Talk:
        """Made once, off the event loop: learning from the examples takes a moment."""
        key = (language, model, in_parts)

        def make() -> Talk:
            with _making:
                if key not in self._conversations:
                    self._conversations[key] = self._talk(language, model, in_parts)
                return self._conversations[key]

        return self._conversations.get(key) or await asyncio.to_thread(make)

    def _talk(self, language: Language, model: ModelInfo, in_parts: bool) -> Talk:
        if model.adapter is None:
            shape = self.part_shape if in_parts else self.shape
            return Conversation(shape, self.prompts, language, model, self.instructions, self.examples, self.on)
        return LearntConversation(self.shape, model, self._has_prompt)

    def options(self) -> dict[str, Any]:
        return {
            "schema": self.shape.json_schema,
            "instructions": self.instructions,
            "examples": [{"text": example.text, "expected": example.expected} for example in self.examples],
            "max_attempts": self.max_attempts,
            "min_confidence": self.min_confidence,
            "on": self.on and self.on.isoformat(),
        }

    async def fingerprint(self) -> dict[str, str]:
        options = self.options()
        # The window is left out: it depends on how much memory is free.
        model = (await backend_for(self.llm).info()).model_dump(include={"name", "sampling", "adapter_digest"})
        parts = {
            "schema": options.pop("schema"),
            "prompt": [options, self.prompts.sources("extract"), self.prompts.sources("fields")],
            "model": model,
        }
        return {name: hashlib.sha256(json.dumps(part).encode()).hexdigest()[:16] for name, part in parts.items()}


def _date(on: date | str | None) -> date | None:
    if on is None or isinstance(on, date):
        return on.date() if isinstance(on, datetime) else on
    try:
        return date.fromisoformat(on)
    except (TypeError, ValueError):
        raise UsageError(f"on must be a date such as 2025-03-14, not {on!r}.") from None
