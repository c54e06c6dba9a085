import datetime
import json
from decimal import Decimal
from typing import Annotated, Literal

import pytest
from llguidance import LLMatcher, LLTokenizer
from pydantic import BaseModel, Field

from workflows.core.pointer import to_json
from workflows.core.quotes import units
from workflows.engine.grammar.values import value_grammar
from workflows.schemas import ExtractedLocations, TicketInfo, Verbatim
from workflows.shape.kinds import shape_of

BYTES = LLTokenizer("byte")


def accepts(schema, value, source=None, **pins):
    matcher = LLMatcher(BYTES, value_grammar(shape_of(schema), source, **pins), log_level=0)
    assert not matcher.is_error(), matcher.get_error()
    tokens = BYTES.tokenize_str(value.decode() if isinstance(value, bytes) else to_json(value))
    return matcher.try_consume_tokens(tokens) == len(tokens) and matcher.is_accepting()


class Node(BaseModel):
    label: Verbatim = Field(alias="名称")
    children: list["Node"] = []


class Cat(BaseModel):
    kind: Literal["cat"] = "cat"
    name: Verbatim


class Dog(BaseModel):
    kind: Literal["dog"] = "dog"
    age: int


TEXT = 'Ada said "hi"\nin 成都市, order A-1042 🎉 c:\\tmp'
LOOKAHEAD = {"type": "string", "pattern": "^(?!x)", "maxLength": 3}
CASES = [
    (
        Verbatim,
        ["Ada", 'said "hi"\nin', "都市", "A-1042", "🎉 c:\\tmp"],
        ["", " Ada", "Ada ", "Ad", "104", "Bob", "Ada hi"],
    ),
    (Annotated[Verbatim, Field(pattern=r"^[A-Z]-\d+$")], ["A-1042"], ["Ada", "A-1"]),
    (Annotated[Verbatim, Field(max_length=3)], ["Ada", "成都市"], ["said"]),
    (
        Node,
        [{"名称": "Ada", "children": [{"名称": "hi", "children": []}]}],
        [{"名称": "Ada", "children": [{"名称": "x"}]}],
    ),
    (dict[str, Verbatim], [{}, {"a": "Ada", "b": "hi"}], [{"a": "Bob"}]),
    (list[Cat | Dog], [[], [{"kind": "cat", "name": "Ada"}, {"kind": "dog", "age": 3}]], [[{"kind": "cat", "age": 3}]]),
    (Annotated[Cat | Dog, Field(discriminator="kind")], [{"kind": "dog", "age": 3}], [{"age": 3}]),
    (Literal["退款", 'a"b', "c\\d"], ["退款", 'a"b', "c\\d"], ["退"]),
    (tuple[int, Verbatim], [[1, "Ada"]], [[1], [1, "Ada", 2]]),
    (Annotated[list[int], Field(min_length=2, max_length=3)], [[1, 2], [1, 2, 3]], [[1], [1, 2, 3, 4]]),
    (set[int], [[1, 2]], [["a"]]),
    (datetime.date, ["2024-02-28"], ["soon"]),
    (Decimal, ["1.5"], [None]),
    (LOOKAHEAD, ["abc"], ["abcd"]),
    ({"type": "array", "items": {"type": "string"}, "x-verbatim": True}, [["Ada"]], [["Bob"]]),
    (
        {"properties": {"a": {"type": "integer"}, "b": {"type": "integer"}}},
        [{}, {"b": 1}, {"a": 1, "b": 2}],
        [{"c": 1}],
    ),
    ("a:int", [{"a": None}], [b'{"a":1}', b'{"a":  1}', b'{"a": 1} ']),
    (None, [{"a": [1, {"b": None}]}, []], [b"{,}"]),
]


@pytest.mark.parametrize(("schema", "good", "bad"), CASES)
def test_what_a_grammar_takes(schema, good, bad):
    assert [value for value in good if not accepts(schema, value, TEXT)] == []
    assert [value for value in bad if accepts(schema, value, TEXT)] == []


@pytest.mark.parametrize("ending", ["", "\u3000é\u00a0"], ids=["ASCII", "beyond ASCII"])
def test_a_quote_is_any_run_of_units_with_visible_ends(ending):
    text = 'a "b"\t\x01\\n ~\x7f' + ending
    parts = units(text)
    runs = {"".join(parts[start:end]) for start in range(len(parts)) for end in range(start, len(parts) + 1)}
    visible = {run for run in runs if run and run == run.strip() and "\x01" not in (run[0], run[-1])}
    assert {run for run in runs if accepts(Verbatim, run, text)} == visible


def test_kept_fields_are_fixed_and_rejected_values_are_gone():
    ticket = {"title": "Late", "category": "shipping", "urgency": 2, "customer_id": "A-1042", "action": "Call"}
    banned = {"category": "other", "urgency": 5, "customer_id": "Ada", "action": "Wait"}
    pins = {"keep": {"/title": "Late"}, "reject": {f"/{key}": [value] for key, value in banned.items()}}
    assert accepts(TicketInfo, ticket, TEXT, **pins)
    for key, value in [*banned.items(), ("title", "Early"), ("urgency", 9)]:
        assert not accepts(TicketInfo, ticket | {key: value}, TEXT, **pins)


def test_pins_reach_into_lists():
    first, second = {"province": None, "city": "成都市"}, {"province": "Ada", "city": "hi"}
    pins = {"keep": {"/regions/0": first, "/regions/1/province": "Ada"}, "reject": {"/regions/1/city": ["said", None]}}
    assert accepts(ExtractedLocations, {"regions": [first, second]}, TEXT, **pins)
    for regions in ([first], [second, second], [first, second | {"city": "said"}], [first, second | {"city": None}]):
        assert not accepts(ExtractedLocations, {"regions": regions}, TEXT, **pins)


def test_a_field_whose_every_value_was_rejected_still_has_a_grammar():
    assert accepts(bool, True, reject={"": [True, False]})


def test_real_schemas(shared):
    lines = (shared / "data/schemas/schemas.jsonl").read_text(encoding="utf-8").splitlines()
    cases = [json.loads(line) for line in lines]
    assert all(not accepts(case["schema"], b"\x00") for case in cases)
    rejected = [not accepts(case["schema"], value) for case in cases for value in case["invalid"]]
    accepted = [accepts(case["schema"], value) for case in cases for value in case["valid"]]
    assert sum(rejected) >= 0.8 * len(rejected)
    assert sum(accepted) >= 0.8 * len(accepted)  # A grammar takes only the schema's order of keys.


def test_a_refused_quote_may_be_lengthened_once():
    assert accepts(Verbatim, "A-1042", TEXT, reject={"": ["A"]})
    assert not accepts(Verbatim, "A-1042", TEXT, reject={"": ["A", "A-"]})
    assert accepts(Verbatim, "1042", TEXT, reject={"": ["A", "A-"]})


def test_a_retry_keeps_bounds_and_lengths():
    age = Annotated[int, Field(ge=0, le=300)]
    assert [one for one in (-1, 0, 33, 34, 35, 300, 340) if accepts(age, one, reject={"": [34, 999]})] == [
        0,
        33,
        35,
        300,
    ]
    assert [one for one in (1.4, 1.5, 1.55) if accepts(float, one, reject={"": [1.5]})] == [1.4, 1.55]
    code = Annotated[str, Field(max_length=2, pattern="^a")]
    assert [one for one in ("a", "ab", "ac", "acc", "b") if accepts(code, one, reject={"": ["ab"]})] == ["a", "ac"]


def test_a_time_has_a_zone_only_if_the_text_names_one():
    assert accepts(datetime.datetime, "2024-03-05T10:30:00", "at 10:30")
    assert not accepts(datetime.datetime, "2024-03-05T10:30:00Z", "at 10:30")
    assert accepts(datetime.datetime, "2024-03-05T10:30:00Z", "at 10:30 UTC")


def test_a_decimal_is_digits_alone_and_keeps_them():
    assert not accepts(Decimal, "$1,250.00")
    assert accepts(Decimal, "12345678901234567.80")
    assert str(shape_of(Decimal).validate("12345678901234567.80")) == "12345678901234567.80"
