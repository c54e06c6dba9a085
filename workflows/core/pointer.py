"""JSON Pointers (RFC 6901), which name the fields of a value."""

import json
import re
from collections.abc import Container, Iterable, Iterator
from typing import Any

_ENCODER = json.JSONEncoder(ensure_ascii=False)


def join(parts: Iterable[str | int]) -> str:
    return "".join(child("", part) for part in parts)


def child(pointer: str, part: str | int) -> str:
    return pointer + "/" + str(part).replace("~", "~0").replace("/", "~1")


def parent(pointer: str) -> str:
    return pointer.rpartition("/")[0]


def split(pointer: str) -> list[str]:
    return [part.replace("~1", "/").replace("~0", "~") for part in pointer.split("/")[1:]]


def within(pointer: str, ancestor: str) -> bool:
    """Whether `pointer` is `ancestor` or lies below it."""
    return pointer == ancestor or pointer.startswith(ancestor + "/")


def within_any(pointer: str, ancestors: Container[str]) -> bool:
    """`within` for many ancestors, at a cost that does not depend on their number."""
    while pointer and pointer not in ancestors:
        pointer = parent(pointer)
    return pointer in ancestors


def get(data: Any, pointer: str) -> Any:
    """The value at `pointer`; raises LookupError where there is none."""
    for part in split(pointer):
        if isinstance(data, dict):
            data = data[part]
        elif isinstance(data, list) and part.isdecimal():
            data = data[int(part)]
        else:
            raise LookupError(pointer)
    return data


def put(data: Any, pointer: str, value: Any) -> Any:
    """Set the value at `pointer`, in place, and return the root (which is `value` for the empty pointer)."""
    if not pointer:
        return value
    holder, last = get(data, parent(pointer)), split(pointer)[-1]
    holder[int(last) if isinstance(holder, list) else last] = value
    return data


def children(data: Any) -> Iterable[tuple[str | int, Any]]:
    if isinstance(data, dict):
        return data.items()
    return enumerate(data) if isinstance(data, list) else ()


def leaves(data: Any, pointer: str = "") -> Iterator[tuple[str, Any]]:
    """Every scalar and every empty container, in document order."""
    if isinstance(data, dict | list) and data:
        for part, item in children(data):
            yield from leaves(item, child(pointer, part))
    else:
        yield pointer, data


def to_json(data: Any) -> str:
    """JSON as models write it: one line, a space after each separator, Chinese as it stands."""
    return _ENCODER.encode(data)


def field_of(place: str) -> str:
    """The pointer with `*` for each position in a list, which the same field of every item shares."""
    return re.sub(r"/\d+(?=/|$)", "/*", place)
