import dataclasses
import datetime
import json
from typing import Literal

import pytest
from pydantic import BaseModel, ConfigDict, Field, model_validator

from workflows.core.errors import FieldError, ReplyError, SchemaError
from workflows.core.prompts import Prompts
from workflows.schemas import TicketInfo, Verbatim
from workflows.shape.description import describe
from workflows.shape.kinds import shape_of
from workflows.shape.patterns import pattern_budget


def errors(schema, data, source=None):
    try:
        shape_of(schema).validate(data, source)
    except ReplyError as error:
        return {one.pointer: one.message for one in error.errors}
    return {}


class Quote(BaseModel):
    """Words from the text."""

    kind: Literal["quote"]
    text: Verbatim = Field(description="照抄")


class Note(BaseModel):
    kind: Literal["note"]
    text: str


class Stay(BaseModel):
    model_config = ConfigDict(strict=True)
    first: datetime.date
    last: datetime.date

    @model_validator(mode="after")
    def ordered(self):
        if self.last < self.first:
            raise FieldError("/last", "lies before the first day")
        return self


def test_the_four_kinds():
    point = dataclasses.make_dataclass("Point", [("x", int)])
    assert shape_of(list[point]).validate([{"x": 1}]) == [point(1)]
    assert shape_of("TicketInfo").json_schema == TicketInfo.model_json_schema()
    assert errors({"type": "object", "required": ["a/b"]}, {}) == {"/a~1b": "is missing"}
    assert shape_of(None).validate([1, {"a": None}]) == [1, {"a": None}]
    fields = "姓名，age:int, tags:list, where: Verbatim"
    assert not errors(fields, {"姓名": None, "age": 3, "tags": ["a"], "where": "Oslo"}, "in Oslo")
    assert set(errors(fields, {"姓名": 1, "age": "3", "tags": [1], "where": "Rome"}, "in Oslo")) == {
        "/姓名",
        "/age",
        "/tags/0",
        "/where",
    }


def test_only_the_union_member_that_is_marked_must_be_verbatim():
    data = [{"kind": "note", "text": "mine"}, {"kind": "quote", "text": "mine"}]
    assert list(errors(list[Quote | Note], data, "theirs")) == ["/1/text"]


def test_look_alike_characters_match_and_the_original_is_quoted():
    assert shape_of(list[Verbatim]).validate(["用人单位", "A1"], "由用⼈单位 Ａ１ 支付") == ["用⼈单位", "Ａ１"]


def test_a_models_own_validators_name_their_field():
    assert errors(list[Stay], [{"first": "2024-03-02", "last": "2024-03-01"}]) == {
        "/0/last": "lies before the first day"
    }


@pytest.mark.parametrize(
    ("schema", "data"),
    [
        (datetime.date, "2023-02-29"),
        ({"type": "string", "format": "date"}, "2023-02-29"),
        ({"type": "array", "uniqueItems": True}, [1, 1]),
        ({"type": "string", "pattern": r"^\p{Han}+$"}, "abc"),
        (float, float("nan")),
    ],
)
def test_what_a_grammar_would_pass_is_refused(schema, data):
    assert list(errors(schema, data)) == [""]


def nested(depth):
    return {"items": nested(depth - 1)} if depth else {}


@pytest.mark.parametrize(
    ("schema", "message"),
    [
        ({"type": "strng"}, "broken at /type"),
        ({"$ref": "#/$defs/gone"}, "not inside it"),
        ({"$ref": "other.json"}, "not inside it"),
        ({"type": "string", "pattern": "("}, "pattern"),
        ({"name": "string"}, "no JSON Schema keyword"),
        ('{"type": ', "not JSON"),
        (nested(150), "nested more than"),
        ("TicketInf", "TicketInfo"),
        ("a, a", "twice"),
        ("a:money", "unknown type"),
        (" , ", "empty"),
        (type("Plain", (), {}), "cannot be used"),
        (3, "int value"),
    ],
)
def test_a_broken_schema_says_why(schema, message):
    with pytest.raises(SchemaError, match=message):
        shape_of(schema)


def test_descriptions_and_docstrings_reach_the_prompt():
    class Tree(BaseModel):
        """A tree."""

        best: Quote | None = Field(description="The best one.")
        children: list["Tree"]

    prompt = Prompts().render("generate", "en", schema=describe(shape_of(Tree)))
    assert all(words in prompt for words in ("A tree.", "The best one.", "Words from the text.", "照抄", "children"))


def test_validation_agrees_with_the_labels_of_real_schemas(shared):
    for line in (shared / "data/schemas/schemas.jsonl").read_text(encoding="utf-8").splitlines():
        case = json.loads(line)
        describe(shape_of(case["schema"]))
        assert not any(errors(case["schema"], value) for value in case["valid"]), case["id"]
        assert all(errors(case["schema"], value) for value in case["invalid"]), case["id"]


def test_a_pattern_budget_is_shared_by_all_values():
    shape = shape_of({"type": "array", "items": {"type": "string", "pattern": "^(a|aa)+$"}})
    with pattern_budget(), pytest.raises(ReplyError) as caught:
        shape.validate(["a" * 60 + "!", "a" * 24 + "!"])
    assert ["took more than" in error.message for error in caught.value.errors] == [True, True]
