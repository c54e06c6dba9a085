"""The mark for a string that must be copied from the input."""

from typing import Annotated, Any

from pydantic import GetJsonSchemaHandler


class _VerbatimMark:
    def __get_pydantic_json_schema__(self, core_schema: Any, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        return {**handler(core_schema), "x-verbatim": True}


Verbatim = Annotated[str, _VerbatimMark()]
"""A `str` that must be a span of the input. Write `Verbatim | None` unless every input holds the value."""
