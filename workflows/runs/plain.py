"""Events, errors and any other object as plain data. Recording must never fail a run, so nothing here raises."""

import math
import sys
import time
import traceback
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from workflows.core.records import Attempt
from workflows.core.trace import ErrorRecord, EventRecord
from workflows.events import Event, StopEvent
from workflows.shape.kinds import shape_of

_MAX_DEPTH = 100


def plain(value: Any, depth: int = 0, above: tuple[int, ...] = ()) -> Any:
    """A copy of `value` as JSON data. What has no such form is named by its type: a repr can hold a secret."""
    if value is None or type(value) in (str, int, bool):
        return value
    if type(value) is float:
        return value if math.isfinite(value) else str(value)
    try:
        if depth > _MAX_DEPTH or id(value) in above:
            return _named(value)
        inner = depth + 1, (*above, id(value))
        if isinstance(value, Event):
            return plain(fields_of(value), *inner)
        if isinstance(value, Mapping):
            return {str(key): plain(item, *inner) for key, item in value.items()}
        if isinstance(value, list | tuple | set | frozenset):
            return [plain(item, *inner) for item in value]
        return _converted(value, *inner)
    except Exception:
        return _named(value)


def _converted(value: Any, depth: int, above: tuple[int, ...]) -> Any:
    if isinstance(value, type) and issubclass(value, BaseModel):
        return shape_of(value).json_schema
    # An iterator would be used up, and LlamaIndex's models carry their API keys in fields.
    if hasattr(value, "__next__") or isinstance(value, bytes | type) or hasattr(type(value), "astream_chat"):
        return _named(value)
    if isinstance(value, BaseException) and not hasattr(value, "__get_pydantic_core_schema__"):
        return f"{type(value).__name__}: {value}"
    if isinstance(value, BaseException):
        return plain(vars(value), depth, above)
    if isinstance(value, BaseModel):
        try:
            return value.model_dump(mode="json", warnings=False)
        except Exception:
            return plain(dict(value), depth, above)
    if hasattr(value, "__dataclass_fields__"):
        return plain({name: getattr(value, name) for name in value.__dataclass_fields__}, depth, above)
    return to_jsonable_python(value, fallback=_named)


def _named(value: Any) -> str:
    return f"<{(value if isinstance(value, type) else type(value)).__name__}>"


def fields_of(event: Event) -> dict[str, Any]:
    declared = type(event).model_fields.items()
    fields = {name: getattr(event, name) for name, field in declared if not field.exclude} | event.to_dict()
    if isinstance(event, StopEvent) and (type(event) is StopEvent or event._result is not None):
        fields["result"] = event._result
    return fields


def event_record(event: Event, text: bool = True) -> EventRecord:
    data = plain(event) if text else {}
    kind = type(event)
    return EventRecord(
        name=kind.__name__, module=kind.__module__, data=data if type(data) is dict else {}, at=time.time()
    )


def error_record(error: BaseException, text: bool = True) -> ErrorRecord:
    record = ErrorRecord(type=type(error).__name__, module=type(error).__module__)
    if text:
        summary = traceback.TracebackException.from_exception(error)
        record.message, record.traceback = str(summary), "".join(summary.format())
        attempts = getattr(error, "attempts", None)
        if isinstance(attempts, list) and all(isinstance(attempt, Attempt) for attempt in attempts):
            record.attempts, record.best = list(attempts), plain(getattr(error, "best", None))
            record.text = str(getattr(error, "text", ""))
    return record


def recorded_exception(error: ErrorRecord) -> Exception:
    """An exception with the recorded name and message, which is caught as the recorded one was.

    A record never causes an import, nor runs a constructor.
    """
    kind = getattr(sys.modules.get(error.module), error.type, None)
    parent = kind if isinstance(kind, type) and issubclass(kind, Exception) else Exception
    members = {"__module__": error.module, "__str__": lambda _: error.message}
    try:
        clone: Any = type(error.type, (parent,), members)
        raised: Exception = clone.__new__(clone)
    except TypeError:  # Some classes, such as Pydantic's errors, allow no subclass.
        raised = type(error.type, (Exception,), members)()
    return raised
