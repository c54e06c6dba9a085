"""Reading and setting a field of a validated value, which may be a Pydantic model, a dataclass or plain data."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from workflows.core import pointer
from workflows.core.errors import UsageError


@dataclass(frozen=True)
class HeldField:
    """The field `name` of `holder`. `pointer` is its place in the whole value."""

    pointer: str
    holder: Any
    name: str
    value: Any

    def set(self, value: Any) -> None:
        if isinstance(self.holder, dict):
            self.holder[self.name] = value
        else:
            object.__setattr__(self.holder, self.name, value)  # A model may be frozen.


def fields_named(value: Any, path: str, place: str = "") -> Iterator[HeldField]:
    """The field at a dotted path such as "items.description", in each item of the lists on the way."""
    if value is None:
        return
    if isinstance(value, list | tuple):
        for index, item in enumerate(value):
            yield from fields_named(item, path, pointer.child(place, index))
        return
    members = value if isinstance(value, Mapping) else getattr(value, "__dict__", {})
    name, _, rest = (path, "", "") if path in members else path.partition(".")
    if name not in members:
        raise UsageError(f'A validator names the field "{name}", but the value has only: {", ".join(members)}.')
    if rest:
        yield from fields_named(members[name], rest, pointer.child(place, name))
    else:
        yield HeldField(pointer.child(place, name), value, name, members[name])
