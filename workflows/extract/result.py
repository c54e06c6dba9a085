"""What an extraction gives back, or raises."""

from collections.abc import Mapping, Sequence
from typing import Any, Generic, TypeVar

from llama_index_instrumentation.dispatcher import active_instrument_tags
from pydantic import BaseModel, PrivateAttr, field_serializer

from workflows.core.errors import TenonError
from workflows.core.pointer import to_json
from workflows.core.records import Attempt, ExtractionRecord, Usage
from workflows.draw.notebook import error_html, result_html, show_raised
from workflows.shape.shape import Shape

T = TypeVar("T")
E = TypeVar("E", bound="Extraction[Any]")


class Extraction(ExtractionRecord, Generic[T]):
    """A valid value with its evidence. `str()` is the value's JSON, and `model_dump(mode="json")` a plain record."""

    value: T
    _plain: list[Any] = PrivateAttr(default_factory=list)
    _schema: dict[str, Any] | None = None

    @field_serializer("value")
    def _plain_value(self, value: T) -> Any:
        if self._plain:
            return self._plain[0]
        return value.model_dump(mode="json", by_alias=True) if isinstance(value, BaseModel) else value

    def __str__(self) -> str:
        return to_json(plain_value(self))

    def _repr_html_(self) -> str:
        return result_html(self.model_dump(mode="json"))


def plain_value(result: Extraction[Any]) -> Any:
    return result.model_dump(mode="json", include={"value"})["value"]


def result_of(shape: Shape[T], value: T, **fields: Any) -> Extraction[T]:
    result: Extraction[T] = Extraction(value=value, **fields)
    if shape.type_adapter is not None and not isinstance(value, BaseModel):  # Any other may still be changed.
        result._plain = [shape.dump(value)]
    result._schema = shape.json_schema
    return result


def restored_result(record: Mapping[str, Any], shape: Shape[T]) -> Extraction[T]:
    """The typed result that a plain record was made from."""
    return with_typed_value(Extraction.model_validate(record), shape)


def with_typed_value(result: E, shape: Shape[Any]) -> E:
    """`result`, whose plain value is given the schema's type."""
    result._plain = [result.value]
    result._schema = shape.json_schema
    result.value = shape.restore(result.value, {"on": result.on, "locale": result.locale})
    return result


class ExtractionError(TenonError):
    """No attempt gave a valid value. `attempts` holds each with its errors, and `best` is the one that came closest."""

    _schema: dict[str, Any] | None = None

    def __init__(
        self,
        message: str,
        attempts: Sequence[Attempt] = (),
        text: str = "",
        usage: Usage | None = None,
        model: str | None = None,
        run_id: str | None = None,
        escalated_from: str | None = None,
    ) -> None:
        super().__init__(message)
        self.attempts, self.escalated_from = list(attempts), escalated_from
        self.text, self.usage, self.model, self.run_id = text, usage or Usage(), model, run_id

    @classmethod
    def after(cls, attempts: Sequence[Attempt], **details: Any) -> "ExtractionError":
        best = min(attempts, key=_distance)
        errors = "; ".join(map(str, best.errors[:3])) + ("; …" if len(best.errors) > 3 else "")
        tried = f"{len(attempts)} attempts. The best was attempt {best.number}" if len(attempts) > 1 else "1 attempt"
        return cls(f"No valid result after {tried}: {' '.join(errors.split())}", attempts, **details)

    @property
    def best(self) -> Attempt | None:
        return min(self.attempts, key=_distance, default=None)

    def _repr_html_(self) -> str:
        return error_html(str(self), self.text, self.attempts, self.best)

    def _render_traceback_(self) -> list[str]:
        return show_raised(self)


def running_id() -> str | None:
    """The id of the LlamaIndex run that this code is a step of."""
    run_id: str | None = active_instrument_tags.get().get("llamaindex.run_id")
    return run_id


def _distance(attempt: Attempt) -> tuple[bool, int]:
    return attempt.data is None, len(attempt.errors)
