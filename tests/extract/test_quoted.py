"""Quoted values, their sources, and warnings."""

import json
import logging
from datetime import date
from decimal import Decimal
from typing import Annotated, Literal

import pytest
from pydantic import AfterValidator, BaseModel, Field, field_validator, model_validator

from workflows.extract import ExtractionError, FieldWarning, SchemaError, UsageError, extract
from workflows.extract.result import restored_result
from workflows.llm import ScriptedLLM
from workflows.parse import parse_reply
from workflows.schemas import MeetingMinutes, Quoted, Units, Verbatim
from workflows.shape.kinds import ready_made_or, shape_of


def run(text, schema, *values, **options):
    llm = ScriptedLLM([json.dumps(value, ensure_ascii=False) for value in values])
    return extract(text, schema, llm=llm, **{"max_attempts": len(values), **options})


class Bill(BaseModel):
    issued: Quoted[date] | None
    total: Annotated[Quoted[Decimal], Field(gt=0)] | None


def test_the_model_quotes_and_code_converts():
    text = "Factuur van 19 april 2014. Totaal: € 717,97"
    result = run(text, Bill, {"issued": "19 april 2014", "total": "717,97"})
    assert result.value == Bill(issued=date(2014, 4, 19), total=Decimal("717.97"))
    assert {place: span.text for place, span in result.sources.items()} == {
        "/issued": "19 april 2014",
        "/total": "717,97",
    }
    assert (result.needs_review, result.unsourced) == (False, [])
    assert restored_result(result.model_dump(mode="json"), shape_of(Bill)).value == result.value


@pytest.mark.parametrize(
    ("text", "field", "written", "value", "words"),
    [
        ("回购294.9万股", "quoted[int 股]", "294.9万股", 2_949_000, "294.9万股"),
        ("回购294.9万股", "quoted[int]", 2949000, 2_949_000, "294.9万"),
        ("占1.5%", "quoted[float]", "1.5%", 1.5, "1.5%"),
        ("paid $2.5m", "quoted[decimal]", "$2.5m", "2500000", "$2.5m"),
        ("on 3 May\n2021", "quoted[date]", "3 May 2021", "2021-05-03", "3 May\n2021"),
        ("on 3 May 2021", "quoted[date]", "2021-05-03", "2021-05-03", "3 May 2021"),
        ("5 million, and 5 more", "quoted[int]", "5", 5, "5"),
    ],
)
def test_what_reads_as_a_value(text, field, written, value, words):
    result = run(text, f"x:{field}", {"x": written})
    assert (result.value["x"], result.sources["/x"].text) == (value, words)
    assert result.sources["/x"].start == text.rindex(words)


@pytest.mark.parametrize(
    ("text", "field", "written", "error"),
    [
        ("回购294.9万股", "quoted[float]", "294.9", 'only a part of "294.9万"'),
        ("paid 5 million", "quoted[int]", "5", 'only a part of "5 million"'),
        ("回购294.9万股", "quoted[int]", 294, "no words of the text read as 294"),
        ("耗资90万元", "quoted[int 股]", "90万元", "cannot be read as a whole number in 股"),
        ("2.5 years", "quoted[int]", "2.5", "cannot be read as a whole number"),
        ("signed in May", "quoted[date]", "2023-01-01", "not in the text"),
        ("due next Friday", "quoted[date]", "next Friday", "cannot be read as a date"),
        ("Order 77123", "verbatim", "7712", 'only a part of "77123"'),
    ],
)
def test_what_is_refused(text, field, written, error):
    with pytest.raises(ExtractionError, match=error) as caught:
        run(text, f"x:{field}", {"x": written})
    assert len(caught.value.best.errors) == 1


def test_bounds_apply_to_the_converted_value():
    with pytest.raises(ExtractionError, match="/total: Input should be greater than 0"):
        run("Total -5.00", Bill, {"issued": None, "total": "-5.00"})


def test_two_readings_are_settled_by_the_locale_or_the_document_or_else_go_to_review():
    reply = {"x": "03/04/2021"}
    open_question = run("Dated 03/04/2021", "x:quoted[date]", reply)
    assert open_question.needs_review
    assert all(day in str(open_question.review_reasons[0]) for day in ("2021-03-04", "2021-04-03"))
    for text, options in [("Dated 03/04/2021", {"locale": "en-GB"}), ("Dated 03/04/2021, due 25/04/2021", {})]:
        settled = run(text, "x:quoted[date]", reply, **options)
        assert (settled.value, settled.needs_review) == ({"x": "2021-04-03"}, False)
    assert run("due tomorrow", "x:quoted[date]", {"x": "tomorrow"}, on="2025-03-31").value == {"x": "2025-04-01"}
    with pytest.raises(UsageError, match="klingon"):
        run("x", "x", {}, locale="klingon")


def test_a_plain_number_has_a_source_or_is_unsourced():
    value = {"n": 1200, "stars": 4, "day": "2021-05-03", "due": "2023-01-01", "ok": True}
    result = run("1,200 boxes came on May 3, 2021", "n:int, stars:int, day:date, due:date, ok:bool", value)
    assert {place: span.text for place, span in result.sources.items()} == {"/n": "1,200", "/day": "May 3, 2021"}
    assert (result.unsourced, result.needs_review) == (["/stars", "/due"], False)


def test_examples_hold_values_and_are_shown_as_words(caplog):
    examples = [{"text": "第2条：回购2万股", "expected": {"x": 20000}}, {"text": "十八个月", "expected": {"x": 2}}]
    llm = ScriptedLLM(['{"x": "3万股"}'])
    assert extract("回购3万股", "x:quoted[int]", llm=llm, examples=examples).value == {"x": 30000}
    assert [one.content for one in llm.requests[0].messages[1:-1]] == ["第2条：回购2万股", '{"x": "2万股"}']
    assert "1 of the examples are left out" in caplog.text
    with pytest.raises(UsageError, match=r"Example 1 .* no words"):
        extract("回购3万股", "x:quoted[int]", llm=llm, examples=examples[1:])


def test_a_mark_on_a_list_marks_its_items_and_one_on_a_boolean_warns(caplog):
    amounts = {"type": "array", "items": {"type": "number"}, "x-verbatim": True}
    assert parse_reply('["2k", 3]', amounts, source="$2k and 3").value == [2000, 3]
    assert shape_of(amounts).reply_schema["items"] == {"type": "string", "x-verbatim": True}
    with caplog.at_level(logging.WARNING):
        assert parse_reply("true", {"type": "boolean", "x-verbatim": True}, source="yes").value is True
    assert "of type boolean is ignored" in caplog.text


def test_a_quote_inside_a_union_of_records_is_converted():
    class Cash(BaseModel):
        kind: Literal["cash"]
        amount: Quoted[int]

    class Note(BaseModel):
        kind: Literal["note"]
        amount: str

    reply = '[{"kind": "cash", "amount": "five"}, {"kind": "note", "amount": "unknown"}]'
    assert [one.amount for one in parse_reply(reply, list[Cash | Note], source="five").value] == [5, "unknown"]


def test_the_field_list_has_decimals_and_choices():
    result = run(
        "Open: 1.10", "status:open|Closed, tags:list[a|b], n:decimal", {"status": "Closed", "tags": ["a"], "n": "1.10"}
    )
    assert (result.value["status"], result.sources["/n"].text) == ("Closed", "1.10")
    with pytest.raises(ExtractionError, match="/status"):
        run("x", "status:open|closed", {"status": "lost"})
    for broken in ("a:quoted[bool]", "a:open|", "a:quoted[int"):
        with pytest.raises(SchemaError, match='"a"'):
            shape_of(broken)


class Line(BaseModel):
    quantity: Quoted[int]
    name: Verbatim
    amount: Annotated[Quoted[float], Units("$")]


TABLE = "Total $5.00\n2 | Pen | $5.00\n2 | Ink | $5.00\n3 | Pad | $7.00\n2 | Pen | $5.00"


def test_the_fields_of_a_record_come_from_its_own_row():
    lines = [{"quantity": "2", "name": name, "amount": "$5.00"} for name in ("Pen", "Ink", "Pen")]
    result = run(TABLE, list[Line], lines)
    rows = {place: TABLE.count("\n", 0, span.start) for place, span in result.sources.items()}
    assert rows == {f"/{index}/{name}": row for index, row in enumerate((1, 2, 4)) for name in Line.model_fields}
    assert not result.needs_review


@pytest.mark.parametrize(
    ("layout", "footer"),
    [
        ("{}\n3 x $7.00\n", ""),
        ("3 x $7.00\n{}\n", ""),
        ("$7.00\n3\n{}\n", ""),
        ("Item: {}\nQuantity: 3\nSum: $7.00\n", "3 items, and $7.00 for postage"),
    ],
)
def test_the_fields_of_a_record_of_several_lines_come_from_its_own_lines(layout, footer):
    names = ("Pad", "Ink", "Pen")
    lines = [{"quantity": "3", "name": name, "amount": "$7.00"} for name in names]
    result = run("".join(map(layout.format, names)) + footer, list[Line], lines)
    blocks = {place: span.start // len(layout.format("Pad")) for place, span in result.sources.items()}
    assert blocks == {f"/{index}/{name}": index for index in range(3) for name in Line.model_fields}


def test_an_amount_from_another_records_row_goes_to_review():
    lines = [{"quantity": "2", "name": "Ink", "amount": "$7.00"}, {"quantity": "3", "name": "Pad", "amount": "$7.00"}]
    assert [str(one) for one in run(TABLE, list[Line], lines).review_reasons] == [
        "/0/amount: it stands in the row of /1, not in its own"
    ]


def test_a_record_that_repeats_numbers_which_the_text_has_once_goes_to_review():
    lines = [{"quantity": "3", "name": name, "amount": "$7.00"} for name in ("Pad", "Acme")]
    result = run("Acme sold 3 of the Pad for $7.00.", list[Line], lines)
    assert [line.name for line in result.value] == ["Pad", "Acme"]
    assert [str(one) for one in result.review_reasons] == [
        "/1: it repeats the numbers of /0 more often than the text does"
    ]


@pytest.mark.parametrize(
    ("text", "amounts"),
    [
        ("Pad\n3 x $7.00\nInk\n3 x $7.00", ["$7.00", "$7.00"]),
        ("3 each of Pad, for $7.00, and Ink, for $5.00", ["$7.00", "$5.00"]),
    ],
)
def test_records_may_have_equal_numbers_and_may_share_one(text, amounts):
    lines = [{"quantity": "3", "name": name, "amount": one} for name, one in zip(("Pad", "Ink"), amounts, strict=True)]
    assert run(text, list[Line], lines).review_reasons == []


def test_a_quote_that_a_validator_tidies_keeps_its_source():
    class Tidy(BaseModel):
        code: Annotated[Verbatim, AfterValidator(lambda one: one.replace("-", "").upper())]
        names: Annotated[list[Verbatim], AfterValidator(lambda some: sorted(one.title() for one in some))]

    result = run("ab-12 for zoe and ada", Tidy, {"code": "ab-12", "names": ["zoe", "ada"]})
    assert result.value == Tidy(code="AB12", names=["Ada", "Zoe"])
    assert [span.text for span in result.sources.values()] == ["ab-12", "ada", "zoe"]


def test_a_wrapped_quote_is_the_texts_own_unless_a_pattern_forbids_that():
    text = "Northwind Trading\nCompany orders AB-\n1234."
    part = {"type": "string", "x-verbatim": True, "pattern": r"^AB-\d+$"}
    schema = {"properties": {"buyer": {"type": "string", "x-verbatim": True}, "part": part}}
    result = run(text, schema, {"buyer": "Northwind Trading Company", "part": "AB-1234"})
    assert result.value == {"buyer": "Northwind Trading\nCompany", "part": "AB-1234"}
    assert result.sources["/part"].text == "AB-\n1234"


class Item(BaseModel):
    price: int

    @field_validator("price")
    @classmethod
    def plausible(cls, price):
        if price > 100:
            raise FieldWarning("", "is unusually high")
        return price


class Order(BaseModel):
    items: list[Item]
    total: int = Field(ge=0)

    @model_validator(mode="after")
    def adds_up(self):
        if sum(item.price for item in self.items) != self.total:
            raise FieldWarning("/total", "the items do not add up to it")
        return self


def test_a_warning_keeps_the_value_and_asks_for_review():
    def too_few(order, text):
        raise FieldWarning("/items", "there may be more")

    value = {"items": [{"price": 1}, {"price": 500}], "total": 7}
    result = run("text", Order, value | {"total": -1}, value, validators=[too_few])
    assert (result.value.model_dump(), result.attempts, result.needs_review) == (value, 2, True)
    assert [one.pointer for one in result.review_reasons] == ["/items/1/price", "/total", "/items"]
    assert restored_result(result.model_dump(mode="json"), shape_of(Order)).value == result.value


def test_a_stored_schema_finds_its_class_after_the_wording_changes():
    stored = json.loads(json.dumps(shape_of(MeetingMinutes).json_schema))
    stored["description"], stored["properties"]["date"]["description"] = "Older words", "Older words"
    assert ready_made_or(stored) is MeetingMinutes
    del stored["properties"]["date"]
    assert ready_made_or(stored) is stored


@pytest.mark.parametrize("place", ["", "/number"])
def test_a_fields_validator_may_name_its_own_field(place):
    class Order(BaseModel):
        number: str

        @field_validator("number")
        @classmethod
        def known(cls, number):
            raise FieldWarning(place, "is unknown")

    result = extract("Order 7", Order, llm=ScriptedLLM(['{"number": "7"}']))
    assert [one.pointer for one in result.review_reasons] == ["/number"]
