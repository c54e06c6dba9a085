"""Expressions, and checking them without a repair."""

from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from workflows.core.errors import SchemaError
from workflows.schemas import Equals
from workflows.shape.kinds import shape_of

NUMBER = {"type": ["number", "null"]}


def shape(*expressions):
    rows = {"type": "array", "items": {"type": "object", "properties": {"amount": NUMBER}}}
    fields = {"a": NUMBER, "b": NUMBER, "unit price": NUMBER, "单价": NUMBER, "note": {"type": "string"}, "rows": rows}
    return shape_of({"properties": fields | {"x": NUMBER | {"x-equals": list(expressions)}}})


@pytest.mark.parametrize(
    ("expression", "data", "holds"),
    [
        ("a + b * 2", {"a": 1, "b": 3, "x": 7}, True),
        ("a + b * 2", {"a": 1, "b": 3, "x": 8}, False),
        ("(a + b) * 2", {"a": 1, "b": 3, "x": 8}, True),
        ("-a - abs(b) / 4", {"a": 1, "b": -8, "x": -3}, True),
        ("unit price × 单价", {"unit price": 2, "单价": 3, "x": 7}, False),
        ("a * b", {"a": 3, "b": 3.33, "x": 10.0}, True),
        ("a + b", {"a": 1.25, "b": 1.25, "x": 2.6}, False),
        ("a + b", {"a": 1, "b": None, "x": 1}, True),
        ("a + b", {"a": 1, "b": None, "x": 2}, False),
        ("a + b", {"a": None, "b": None, "x": 2}, True),
        ("a * b", {"a": 1, "b": None, "x": 2}, True),
        ("a / b", {"a": 1, "b": 0, "x": 2}, True),
        ("a + b", {"a": 1, "b": 1, "x": None}, True),
        ("sum(rows.amount)", {"rows": [{"amount": 1}, {"amount": None}], "x": 1}, True),
        ("sum(rows.amount)", {"rows": [{"amount": 1}, {"amount": None}], "x": 2}, False),
        ("sum(rows.amount) + a", {"rows": [], "a": 1, "x": 2}, True),
    ],
)
def test_a_sum_that_fails_is_a_warning(expression, data, holds):
    assert [one.pointer for one in shape(expression).check(data).warnings] == ([] if holds else ["/x"])


@pytest.mark.parametrize(
    ("text", "holds"), [("100, of which 20", True), ("100, 20, 120", False), ("100 20 120%", True)]
)
def test_a_later_expression_counts_only_if_the_text_does_not_satisfy_an_earlier_one(text, holds):
    assert bool(shape("a + b", "a").check({"a": 100, "b": 20, "x": 100}, text).warnings) != holds


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("a + c", 'no field "c" .there are: a, b'),
        ("a + note", "not a number"),
        ("rows.amount", r"Write sum\(rows.amount\)"),
        ("sum(a)", "not in a list"),
        ("x + a", "the field itself"),
        ("a +", "a field or a number is missing"),
        ("(a", "is missing"),
        ("a)", "out of place"),
        ("a ** b", "a field or a number is missing"),
        ("__import__('os')", 'no function "__import__"'),
        ("(" * 100 + "a" + ")" * 100, "nested more than"),
        ("a + " * 200 + "a", "the limit is 500"),
        (7, "must be a list of expressions"),
    ],
)
def test_an_expression_that_cannot_be_meant_is_refused_with_the_schema(expression, message):
    with pytest.raises(SchemaError, match=message):
        shape(expression)


def test_equals_is_only_for_numbers():
    with pytest.raises(SchemaError, match="is for numbers"):
        shape_of({"properties": {"a": NUMBER, "x": {"type": "string", "x-equals": ["a"]}}})
    with pytest.raises(SchemaError, match="one or more expressions"):
        Equals()


class Sale(BaseModel):
    kind: Literal["sale"]
    net: int = Field(alias="净额")
    gross: Annotated[int, Equals("net * 2")]


class Gift(BaseModel):
    kind: Literal["gift"]
    net: int = Field(alias="净额")
    gross: int


def test_an_expression_has_pythons_names_and_belongs_to_its_branch_of_a_union():
    data = [{"kind": kind, "净额": 1, "gross": 5} for kind in ("gift", "sale")]
    assert [one.pointer for one in shape_of(list[Sale | Gift]).check(data).warnings] == ["/1/gross"]
