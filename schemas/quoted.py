"""The marks for a value that must be quoted from the input."""

from typing import Annotated, Any, TypeVar

from pydantic import GetJsonSchemaHandler

from workflows.core.errors import SchemaError

T = TypeVar("T")


class _Keywords:
    """Adds keywords to a field's JSON Schema or, if that has branches, to each of them but null."""

    def __init__(self, keywords: dict[str, Any]) -> None:
        self._keywords = keywords

    def __get_pydantic_json_schema__(self, core_schema: Any, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        return self._marked(handler(core_schema))

    def _marked(self, schema: dict[str, Any]) -> dict[str, Any]:
        if "anyOf" in schema:
            return schema | {"anyOf": [self._marked(branch) for branch in schema["anyOf"]]}
        return schema if schema.get("type") == "null" else schema | self._keywords


class Units(_Keywords):
    """The units that a quoted number's words carry: `Annotated[Quoted[int], Units("股")]`."""

    def __init__(self, *units: str) -> None:
        if not units or not all(isinstance(unit, str) and unit.strip() for unit in units):
            raise SchemaError(f'Units takes one or more words, as in Units("元", "$"), not {units!r}.')
        super().__init__({"x-units": list(units)})


_VERBATIM = _Keywords({"x-verbatim": True})

Verbatim = Annotated[str, _VERBATIM]
"""A `str` that must be a span of the input. Write `Verbatim | None` unless every input holds the value."""

Quoted = Annotated[T, _VERBATIM]
"""An `int`, `float`, `Decimal` or `date` whose words the model quotes from the input, and code converts."""
