"""Enum values and keys that are not in Unicode's composed form (NFC), such as kΩ with the ohm sign.

Qwen's tokenizer composes the prompt, so the model sees, and tends to write, a spelling that the schema does not have.
"""

from typing import Any
from unicodedata import normalize

from workflows.core import pointer
from workflows.shape.deadline import check_deadline
from workflows.shape.outline import Outline, values_of


def forms_of(value: Any) -> list[Any]:
    """The ways in which a model may write one of an enum's values."""
    return list(dict.fromkeys([value, normalize("NFC", value)])) if isinstance(value, str) else [value]


def respell(data: Any, outline: Outline, place: str = "") -> Any:
    """`data` with each enum value and key spelt as the schema spells it."""
    check_deadline()
    if isinstance(data, list):
        return [respell(item, outline, pointer.child(place, index)) for index, item in enumerate(data)]
    if isinstance(data, dict):
        names = [name for branch in outline.at(place) for name in branch.get("properties", {})]
        keys = {key: key if (name := _declared(key, names)) in data else name for key in data}
        return {name: respell(data[key], outline, pointer.child(place, name)) for key, name in keys.items()}
    return _declared(data, [value for branch in outline.at(place) for value in values_of(branch) or ()])


def _declared(written: Any, declared: list[Any]) -> Any:
    if not isinstance(written, str) or written in declared:
        return written
    return next((one for one in declared if written in forms_of(one)), written)
