"""Tenon's exceptions. A message says what was wrong, where, and what to do, in one line."""

from collections.abc import Iterable
from contextvars import ContextVar
from typing import Any

from pydantic_core import CoreSchema, core_schema


class TenonError(Exception):
    """Something that Tenon can explain. Commands print the message and exit with 1."""


class UsageError(TenonError, ValueError):
    """The call itself is wrong, so no input can succeed. Commands exit with 2, and a batch stops."""


class SchemaError(UsageError):
    """The schema cannot be read or used."""


class ModelLoadError(UsageError):
    """The model does not exist, cannot be fetched or does not fit this machine."""


class MissingExtraError(UsageError):
    """An optional part is not installed."""

    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(feature, extra)

    def __str__(self) -> str:
        feature, extra = self.args
        return f'{feature} needs the "{extra}" extra. In a clone of Tenon, run: pip install ".[{extra}]"'


class InputError(TenonError, ValueError):
    """One input cannot be used: it is empty, unreadable or too large. Other inputs go on."""


class TooLongError(InputError):
    """A prompt does not fit the model's window or the engine's cache."""


class ModelError(TenonError):
    """The model or its server failed while answering."""


class FieldError(ValueError):
    """What is wrong with one field. `pointer` is a JSON Pointer, empty for the value as a whole."""

    def __init__(self, pointer: str, message: str) -> None:
        super().__init__(pointer, message)
        self.pointer = pointer if not pointer or pointer.startswith("/") else f"/{pointer}"
        self.message = message

    def __str__(self) -> str:
        return f"{self.pointer}: {self.message}" if self.pointer else self.message

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FieldError) and (self.pointer, self.message) == (other.pointer, other.message)

    def __hash__(self) -> int:
        return hash((self.pointer, self.message))

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> CoreSchema:
        """Let events and records carry these as `{"pointer", "message"}`."""
        text = core_schema.typed_dict_field(core_schema.str_schema())
        plain = core_schema.typed_dict_schema({"pointer": text, "message": text})
        parsed = core_schema.no_info_after_validator_function(lambda fields: cls(**fields), plain)
        return core_schema.json_or_python_schema(
            json_schema=parsed,
            python_schema=core_schema.union_schema([core_schema.is_instance_schema(cls), parsed]),
            serialization=core_schema.plain_serializer_function_ser_schema(
                lambda error: {"pointer": error.pointer, "message": error.message}, return_schema=plain
            ),
        )


class FieldWarning(FieldError):
    """A validator raises this, in place of FieldError, to keep the value and ask a person to review it."""


passed_warnings: ContextVar[frozenset[FieldError] | None] = ContextVar("passed_warnings", default=None)
"""While Tenon validates a value, the warnings that it has already noted."""


def takes_warnings() -> bool:
    """Whether Tenon is the one that validates. Pydantic alone would take a FieldWarning for an error."""
    return passed_warnings.get() is not None


class ReplyError(TenonError, ValueError):
    """A reply holds no valid value. `errors` says why, field by field; `data` is its JSON, if it had any."""

    def __init__(self, errors: str | Iterable[FieldError], data: Any = None) -> None:
        self.errors = [FieldError("", errors)] if isinstance(errors, str) else list(errors)
        self.data = data
        super().__init__(self.errors, data)

    def __str__(self) -> str:
        return "; ".join(map(str, self.errors))


def checked_count(name: str, count: Any) -> int:
    """The option `name`. Raises UsageError unless it can count something."""
    if isinstance(count, bool) or not isinstance(count, int) or count < 1:
        raise UsageError(f"{name} must be a whole number of at least 1, not {count!r}.")
    return count


def one_line(error: BaseException, limit: int = 300) -> str:
    """Another library's exception, short enough to stand inside one of our messages."""
    text = " ".join(str(error).split()) or type(error).__name__
    return text if len(text) <= limit else text[: limit - 1] + "…"
