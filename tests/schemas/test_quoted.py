from datetime import date
from decimal import Decimal
from typing import Annotated

import pytest
from pydantic import Field, TypeAdapter, ValidationError

from workflows.core.errors import SchemaError
from workflows.schemas import Quoted, Units


@pytest.mark.parametrize("kind", [int, float, Decimal, date])
def test_quoted_only_marks_each_branch_but_null(kind):
    *plain, null = TypeAdapter(kind | None).json_schema()["anyOf"]
    marked = [*(branch | {"x-verbatim": True} for branch in plain), null]
    assert TypeAdapter(Quoted[kind] | None).json_schema() == {"anyOf": marked}


@pytest.mark.parametrize(
    "shares",
    [
        Annotated[Quoted[int], Units("股"), Field(ge=1)] | None,
        Annotated[Quoted[int] | None, Units("股"), Field(ge=1)],
        Annotated[Quoted[int] | None, Field(ge=1), Units("股")],
    ],
)
def test_units_and_bounds_stand_on_the_number(shares):
    type_adapter = TypeAdapter(shares)
    number = {"type": "integer", "minimum": 1, "x-verbatim": True, "x-units": ["股"]}
    assert type_adapter.json_schema() == {"anyOf": [number, {"type": "null"}]}
    assert type_adapter.validate_python(5) == 5
    with pytest.raises(ValidationError):
        type_adapter.validate_python(0)


@pytest.mark.parametrize("units", [(), ("",), (["元"],)])
def test_units_need_words(units):
    with pytest.raises(SchemaError, match="one or more words"):
        Units(*units)
