"""The events of StructuredOutputWorkflow."""

from typing import Any, Self

from workflows.core.errors import FieldError, ReplyError
from workflows.events import Event


class GenerationCompleteEvent(Event):
    """The model has replied. For a long document, this is its parts' replies merged."""

    generated_text: str
    source_text: str


class ValidationFailedEvent(Event):
    """The reply is not valid. `errors` says why, field by field."""

    error_message: str
    invalid_text: str
    source_text: str
    errors: list[FieldError] = []  # noqa: RUF012

    @classmethod
    def after(cls, event: GenerationCompleteEvent, error: ReplyError) -> Self:
        return cls(
            error_message=str(error),
            invalid_text=event.generated_text,
            source_text=event.source_text,
            errors=error.errors,
        )


class GenerationRequestedEvent(Event):
    """The model is to be asked. After a failure, `errors` says what it must change in its `last_reply`."""

    source_text: str
    last_reply: str = ""
    errors: list[FieldError] = []  # noqa: RUF012

    @classmethod
    def after(cls, event: ValidationFailedEvent) -> Self:
        errors = event.errors or [FieldError("", event.error_message)]
        return cls(source_text=event.source_text, last_reply=event.invalid_text, errors=errors)


class PartialValueEvent(Event):
    """Streamed while the model writes: a preview, neither validated nor final. `part` is for long documents."""

    value: Any
    attempt: int
    part: int = 0
