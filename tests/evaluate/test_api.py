import json
import random
from datetime import date
from decimal import Decimal

import pandas as pd
import pytest
from pydantic import BaseModel, field_validator

from tests.extract.scripts import scored
from workflows.core.errors import ModelError, UsageError
from workflows.core.scores import Counts
from workflows.evaluate import evaluate
from workflows.evaluate.intervals import intervals_of
from workflows.extract import extract_many
from workflows.learn import learn
from workflows.llm import ScriptedLLM
from workflows.schemas import Quoted


def answering(answers):
    """`answers` has a value or a reply for each text."""

    def answer(messages):
        said = answers[messages[1].content]
        return scored(said) if isinstance(said, dict) else said

    return ScriptedLLM(answer)


def one_case(schema, expected, value, text="A text.", **options):
    return evaluate([{"text": text, "expected": expected}], schema, llm=answering({text: value}), **options)


class Line(BaseModel):
    name: str
    count: int


class Order(BaseModel):
    lines: list[Line]


def test_swapped_quantities_are_wrong():
    bolt, nut = ({"name": name} for name in ("bolt", "nut"))
    expected, swapped = ({"lines": [bolt | {"count": a}, nut | {"count": b}]} for a, b in ((1, 2), (2, 1)))
    result = one_case(Order, expected, swapped)
    assert (result.f1, result.row_accuracy, result.fields["lines.count"]["f1"]) == (0.5, 0, 0)
    assert [(one.kind, one.value, one.expected) for one in result.cases[0].mistakes] == [
        ("wrong record", 2, 1),
        ("wrong record", 1, 2),
    ]
    assert one_case(Order, expected, {"lines": expected["lines"][::-1]}).row_accuracy == 1


class Invoice(BaseModel):
    total: Quoted[Decimal]
    issued: Quoted[date]
    code: str

    @field_validator("code")
    @classmethod
    def upper(cls, code):
        return code.upper()


def test_numbers_and_dates_are_compared_as_values(tmp_path):
    text, said = "717.50 on 19 April 2014", {"total": "717.50", "issued": "19 April 2014", "code": "a7"}
    assert one_case(Invoice, {"total": 717.5, "issued": "2014-04-19", "code": "a7"}, said, text).f1 == 1
    label = {"total": "717.500", "issued": "2014年4月19日", "code": "A7"}
    (tmp_path / "cases.jsonl").write_text(json.dumps({"text": text, "expected": label}))
    assert evaluate(tmp_path, Invoice, llm=answering({text: said})).f1 == 1
    assert one_case("code", {"code": "007"}, {"code": "7"}).f1 == 0


def test_a_label_that_is_not_in_its_text_counts_as_missed():
    said = {"total": "5", "issued": "2014-04-19", "code": ""}
    result = one_case(Invoice, said | {"total": 6}, said, "5 on 2014-04-19")
    assert result.figures["recall"] == 2 / 3


def test_loose_spares_enums():
    grade = {"enum": ["A+", "A-"]}
    schema = {"type": "object", "properties": {"name": {"type": "string"}, "grade": grade}}
    labels = [{"name": "Acme, Inc.", "grade": "A+"}, {"name": "ACME INC", "grade": "A-"}]
    assert [one_case(schema, *labels, loose=loose).f1 for loose in (False, True)] == [0, 0.5]


def test_each_mistake_has_a_kind():
    expected = {"a": "Acme Inc", "b": "New York", "c": "Oslo", "d": None, "e": "Ada", "f": None, "g": "Rome"}
    value = {"a": "ACME, Inc.", "b": "York", "c": "Bern", "d": "Ada", "e": None, "f": "x", "g": "Rome"}
    mistakes = one_case(list(expected), expected, value).cases[0].mistakes
    kinds = ["spelling", "boundary", "wrong value", "wrong field", "missing", "extra"]
    assert {one.field: one.kind for one in mistakes} == dict(zip("abcdef", kinds, strict=True))


def test_a_failed_case_is_wrong_even_if_nothing_was_expected():
    result = one_case("city", {"city": None}, "no", max_attempts=1)
    assert (result.f1, result.row_accuracy, result.min_confidence) == (None, 0, None)
    assert "1 case is too few" in str(result)


TEXTS = [f"Trip {number} to Oslo or Rome" for number in range(40)]
CASES = [{"text": text, "expected": {"city": "Oslo"}} for text in TEXTS]
GOOD = {text: scored({"city": "Oslo"}, city=0.8) for text in TEXTS}
POOR = GOOD | {text: scored({"city": "Rome"}, city=0.3) for text in TEXTS[:8]}


def test_a_threshold_and_a_comparison():
    result = evaluate(CASES, "city", llm=answering(GOOD), baseline=answering(POOR))
    assert (result.f1, result.min_confidence) == (1, 0.8)
    assert (result.baseline.f1, result.baseline.min_confidence) == (0.8, 0.8)
    assert "80% of rows can be accepted unseen" in str(result)
    assert "Against baseline, F1 changes by +0.200" in str(result)
    assert "chance" not in str(result)
    few = evaluate(CASES, "city", llm=answering(GOOD), baseline=answering(POOR), limit=3)
    assert (few.min_confidence, "may be chance" in str(few)) == (None, True)


def test_a_cascade_is_scored_whole():
    result = evaluate(CASES[6:10], "city", llm=answering(POOR), escalate_to=answering(GOOD), min_confidence=0.5)
    assert (result.f1, result.figures["escalated"], result.min_confidence) == (1, 0.5, None)


def test_a_workbook_and_a_frame_are_cases(tmp_path):
    file = extract_many(TEXTS[6:10], "city", llm=answering(GOOD)).save(tmp_path / "checked.xlsx")
    assert [case.id for case in evaluate(file, "city", llm=answering(POOR)).cases if not case.is_right] == [0, 1]
    frame = pd.DataFrame({"body": TEXTS[6:10], "city": "Oslo"})
    assert evaluate(frame, "city", llm=answering(POOR), column="body").row_accuracy == 0.5


def test_intervals_hold_the_truth_though_a_rows_values_err_together():
    dice, held = random.Random(0), 0
    for _ in range(30):
        low, high = intervals_of([Counts(8, 8, 8 * (dice.random() < 0.7)) for _ in range(40)])["f1"]
        held += low <= 0.7 <= high
        assert high - low < 0.4
    assert held >= 27
    assert intervals_of([Counts(1, 1, 1)] * 3)["precision"][0] < 0.5


@pytest.mark.parametrize(
    ("cases", "options", "error", "message"),
    [
        ([], {}, UsageError, "no cases"),
        (CASES, {"schema": None}, UsageError, "with a schema"),
        ([{"text": "x", "expected": {"city": 3}}], {}, UsageError, "Example 1 does not fit"),
        ("nowhere.xlsx", {}, UsageError, "no file nowhere.xlsx"),
        (CASES, {"precision": 95}, UsageError, "between 0 and 1"),
        (CASES, {"model": "x"}, UsageError, "no keyword model"),
        (CASES[:1], {}, ModelError, "no answer in 1 of the cases: down"),
    ],
)
def test_errors(cases, options, error, message):
    with pytest.raises(error, match=message):
        evaluate(cases, **{"schema": "city", "llm": ScriptedLLM([ModelError("down")])} | options)


def test_a_prompt_with_examples_against_a_learnt_model_and_the_two_as_a_cascade(tmp_path):
    cities = ["Oslo", "Rome", "Bern", "Lima", "Kyiv", "Baku", "Doha", "Riga", "Nice", "Graz", "Pisa", "Cork", "Bonn"]
    lines = [{"text": f"We are flying to {city} soon.", "expected": {"city": city}} for city in cities]
    examples, cases = lines[:-1], lines[-1:]
    learnt = learn(examples, "city:verbatim", method="crf", hold_back=0.5, out=tmp_path / "trips").folder
    prompted = ScriptedLLM(lambda messages: '{"city": "soon"}')

    result = evaluate(cases, llm=learnt, baseline=prompted, examples=examples)
    assert (result.f1, result.baseline.f1, result.baseline.name) == (1, 0, "scripted + examples")
    assert "Oslo" in str(prompted.requests[0].messages)
    cascade = evaluate(cases, llm=learnt, baseline=learnt, escalate_to=prompted, min_confidence=1, examples=examples)
    assert (cascade.f1, cascade.figures["escalated"], cascade.baseline.f1) == (0, 1, 1)
    assert "Oslo" in str(prompted.requests[1].messages)
    with pytest.raises(UsageError, match="takes no instructions"):
        evaluate(cases, llm=learnt, examples=examples)
