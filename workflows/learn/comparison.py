"""A result and its label, in the forms in which they are compared."""

from collections.abc import Callable, Collection
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from workflows.core import pointer
from workflows.core.scores import loosely
from workflows.extract.labels.field_columns import FieldColumns
from workflows.learn.dataset import TrainingExample
from workflows.values import read_date, read_number

_NUMBER = (Decimal, read_number)
READERS: dict[str, tuple[Callable[[str], Any], Callable[[str], Any]]] = {
    "integer": _NUMBER,
    "number": _NUMBER,
    "decimal": _NUMBER,
    "date": (date.fromisoformat, read_date),
    "datetime": (datetime.fromisoformat, lambda text: []),
}


def compared(value: Any, example: TrainingExample, columns: FieldColumns) -> tuple[Any, Any]:
    """A result and its example's label. A value that is not in the text counts, since users will miss it too."""
    found = without_fields(value, example.unlabelled)
    return comparable(found, columns, example.is_loose), comparable(example.expected, columns, example.is_loose)


def comparable(data: Any, columns: FieldColumns, loose: bool, place: str = "") -> Any:
    """`data` with numbers and dates as values, so that "1.50" equals 1.5. The schema says which fields those are."""
    if isinstance(data, dict | list):
        items = {at: comparable(one, columns, loose, pointer.child(place, at)) for at, one in pointer.children(data)}
        return items if isinstance(data, dict) else list(items.values())
    if data is None or isinstance(data, bool):
        return data
    if (kind := columns.kind(place)) not in READERS:
        return loosely(data) if loose and not columns.choices(place) else data  # "A+" is not the grade "A-".
    parse, read = READERS[kind]
    with suppress(ValueError, ArithmeticError):
        if not isinstance(value := parse(str(data).strip()), Decimal) or value.is_finite():
            return value
    return readings[0] if len(readings := read(str(data))) == 1 else data


def without_fields(data: Any, fields: Collection[str], place: str = "") -> Any:
    """`data` with None in `fields`, which are pointers with `*` for a list's positions."""
    if pointer.field_of(place) in fields:
        return None
    if not (fields and isinstance(data, dict | list)):
        return data
    items = {at: without_fields(one, fields, pointer.child(place, at)) for at, one in pointer.children(data)}
    return items if isinstance(data, dict) else list(items.values())
