"""The marks for a value that must be quoted from the input, or agree with its other numbers."""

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


class Equals(_Keywords):
    """What a number must add up to: `Annotated[Quoted[Decimal] | None, Equals("subtotal + tax", "subtotal")]`.

    An expression names other numbers of the same object, and may use `+ - * /`, brackets, `abs(field)` and
    `sum(list.field)`. A later expression counts only if no number in the text satisfies an earlier one. Tenon mends
    a result from the text's own numbers, and sends it to review if it still does not add up.

    With `cash_rounding`, the number may also be rounded to five cents, or have dropped its cents (抹零).
    """

    def __init__(self, *expressions: str, cash_rounding: bool = False) -> None:
        if not expressions or not all(isinstance(one, str) and one.strip() for one in expressions):
            raise SchemaError(f'Equals takes one or more expressions, as in Equals("net + tax"), not {expressions!r}.')
        keywords: dict[str, Any] = {"x-equals": list(expressions)}
        if cash_rounding:
            keywords["x-cash-rounding"] = True
        super().__init__(keywords)


_VERBATIM = _Keywords({"x-verbatim": True})

Verbatim = Annotated[str, _VERBATIM]
"""A `str` that must be a span of the input. Write `Verbatim | None` unless every input holds the value."""

Quoted = Annotated[T, _VERBATIM]
"""An `int`, `float`, `Decimal` or `date` whose words the model quotes from the input, and code converts."""
