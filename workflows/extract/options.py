"""The options of an extraction. The functions, the workflow, the commands and the server all take these."""

import os
from collections.abc import Callable, Sequence
from datetime import date
from typing import Any, TypeAlias, TypedDict

from workflows.extract.evidence.doubts import ThresholdOption
from workflows.extract.prompting.examples import ExamplesLike
from workflows.llm.registry import LLMLike

Validator: TypeAlias = Callable[[Any, str], Any]
"""`(value, text)`, sync or async. It raises ValueError or FieldError to send the value back for correction."""


class ExtractionOptions(TypedDict, total=False):
    """The keywords of `extract`, `extract_many` and `StructuredOutputWorkflow`."""

    llm: LLMLike
    """A name in models.yaml, a hub id, a folder, or a LlamaIndex LLM."""
    instructions: str | None
    """More words for the prompt."""
    examples: ExamplesLike
    """A JSONL file, or a list, of `{"text", "expected"}`."""
    validators: Validator | Sequence[Validator] | None
    """Functions of `(value, text)` that raise ValueError or FieldError to ask again, or FieldWarning for review."""
    max_attempts: int | None
    """How many replies to try. The default is 5."""
    min_confidence: ThresholdOption
    """A field whose confidence is under this sets `needs_review`. It is a number, or a mapping from field names to
    numbers. The default, "auto", is 0.5 or a learnt model's own threshold, and 0 turns it off."""
    escalate_to: LLMLike
    """A larger model, which answers where `llm` has a field under `min_confidence` or runs out of attempts."""
    prompts: str | os.PathLike[str] | None
    """A folder whose files replace the built-in prompts."""
    on: date | str | None
    """The date from which relative dates are counted."""
    locale: str | None
    """How the text writes numbers and dates, such as "de" or "en-GB"."""
    passages: bool
    """Read only each field's likely passages of a long text, and the rest only if those do not settle it."""
    timeout: float | None
    """Seconds of working time. Loading the model and waiting for a turn do not count."""


class _Default:
    def __repr__(self) -> str:
        return "<a learnt model's own, else ExtractedLocations>"


DEFAULT_SCHEMA: Any = _Default()
