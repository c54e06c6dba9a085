"""Replies that are mended by the sums of their text."""

import json
import math
import random
import re
from decimal import Decimal
from typing import Annotated

import pytest
from pydantic import BaseModel

from workflows.extract import extract, parse_extraction
from workflows.llm import ScriptedLLM
from workflows.llm.backend import Reply
from workflows.schemas import Equals, Invoice, Quoted

TABLE = """Table 12
Item | Quantity | Unit price | Amount
Paper | 10 | 4.50 | 45.00
Toner | 2 | 60.00 | 120.00
"""
PAPER = ("Paper", "10", "4.50", "45.00")
TONER = ("Toner", "2", "60.00", "120.00")
SUMS = "Subtotal: 165.00\nVAT 20%: 33.00\nTotal: 198.00\nCash 200.00\nChange 2.00"
RIGHT = {"subtotal": "165.00", "tax": "33.00", "total": "198.00"}


def reply(lines, **sums):
    """A line is a description and an amount, or has a quantity and a price between them, and perhaps its tax."""
    lines = [(line[0], None, None, line[1]) if len(line) == 2 else line for line in lines]
    names = ("description", "quantity", "unit_price", "amount", "tax_rate", "tax")
    items = [dict.fromkeys(names) | dict(zip(names, line, strict=False)) for line in lines]
    return json.dumps(dict.fromkeys(Invoice.model_fields) | {"items": items} | sums, ensure_ascii=False)


def read(text, answer, schema=Invoice, **options):
    return extract(text, schema, llm=ScriptedLLM(lambda messages: answer), **options)


def plain(result):
    return json.loads(str(result))


def reasons(result):
    return "; ".join(map(str, result.review_reasons))


def scored(text, probability):
    """A reply in which every value has this probability."""
    values = re.finditer(r'(?<=: )(?:"[^"]*"|null)', text)
    return Reply(text=text, logprobs=[(*value.span(), math.log(probability)) for value in values])


@pytest.mark.parametrize(
    ("lines", "sums"),
    [
        ([PAPER, TONER, ("Total", "198.00")], RIGHT),
        ([PAPER, TONER, ("Subtotal", "165.00"), ("VAT", "33.00"), ("Cash", "200.00")], {}),
        ([("Paper", "10", "4.50", "4.50"), TONER], RIGHT),
        ([("Paper", "4.50"), ("Toner", "60.00")], RIGHT),
        ([PAPER, TONER], RIGHT | {"tax": "12"}),
        ([PAPER, TONER], RIGHT | {"tax": "20%"}),
        ([PAPER, TONER], RIGHT | {"total": "165.00"}),
        ([PAPER, TONER], RIGHT | {"total": "200.00"}),
        ([PAPER, TONER], RIGHT | {"shipping": "33.00", "discount": "10"}),
        ([PAPER, TONER], {}),
        ([PAPER], RIGHT),
        ([PAPER, TONER, TONER], RIGHT),
        ([], {}),
        ([("Paper | 10 | 4.50 | 45.00", *PAPER[1:]), ("Toner | 2", *TONER[1:])], RIGHT),
    ],
)
def test_a_usual_mistake_is_mended_and_recorded(lines, sums):
    result = read(TABLE + SUMS, reply(lines, **sums))
    assert plain(result) == json.loads(reply([PAPER, TONER], **RIGHT))
    assert (reasons(result), result.attempts) == ("", 1)
    assert result.adjustments
    assert {one.rule for one in result.adjustments} <= {"follow_sums", "trim_lines"}
    assert result.sources["/total"].start == result.text.index("198.00")


FAPIAO = """电子发票（普通发票）
项目名称 | 数量 | 单价 | 金额 | 税率 | 税额
*纸制品*复印纸 | 10 | 20.00 | 200.00 | 13% | 26.00
*耗材*硒鼓 | 2 | 150.00 | 300.00 | 13% | 39.00
合 计 | ¥500.00 | ¥65.00
价税合计（大写） | 伍佰陆拾伍圆整 | （小写）¥565.00"""
FAPIAO_LINES = [
    ("*纸制品*复印纸", "10", "20.00", "200.00", "13", "26.00"),
    ("*耗材*硒鼓", "2", "150.00", "300.00", "13", "39.00"),
]
FAPIAO_SUMS = {"subtotal": "500.00", "tax": "65.00", "total": "565.00"}


@pytest.mark.parametrize(
    ("text", "lines", "sums"),
    [
        (TABLE + SUMS, [PAPER, TONER], RIGHT),
        (FAPIAO, FAPIAO_LINES, FAPIAO_SUMS),
        (
            "Paper cost 45.00 and toner 120.00, so you owe 165.00.",
            [("Paper", "45.00"), ("toner", "120.00")],
            {"total": "165.00"},
        ),
        ("1 | Paper | 10 | 45.00\nTotal 45.00", [("Paper", "10", None, "45.00")], {"total": "45.00"}),
        ("Taxi fare 25.00\nThank you", [("Taxi fare", "25.00")], {"total": "25.00"}),
        ("Please pay 500 by Friday. Our rate is 2.50 a day.", [], {"total": "500"}),
        (
            "Tax advice 300.00\nTotal Wine gift box 40.00\nShipping 5.00\nTotal 345.00",
            [("Tax advice", "300.00"), ("Total Wine gift box", "40.00"), ("Shipping", "5.00")],
            {"total": "345.00"},
        ),
        (
            "Tea 10.00\nCake 20.00\nWine 30.00\nTotal 60.00",
            [("Tea", "10.00"), ("Cake", "20.00"), ("Wine", "30.00")],
            {"total": "60.00"},
        ),
        (
            "7 Up 2.00\nCake 4.00\nTea 3.00\nTotal 9.00",
            [("7 Up", "2.00"), ("Cake", "4.00"), ("Tea", "3.00")],
            {"total": "9.00"},
        ),
        (
            "Item: Paper\nQuantity: 10\nPrice: 4.50\nAmount: 45.00\n"
            "Item: Toner\nQuantity: 2\nPrice: 60.00\nAmount: 120.00\nTotal: 165.00",
            [PAPER, TONER],
            {"total": "165.00"},
        ),
        (
            "Tea 3.00\nCake 4.00\nCarried forward 7.00\nBrought forward 7.00\n"
            "Wine 9.00\nSoup 5.00\nSubtotal 21.00\nTotal 21.00",
            [("Tea", "3.00"), ("Cake", "4.00"), ("Wine", "9.00"), ("Soup", "5.00")],
            {"subtotal": "21.00", "total": "21.00"},
        ),
        (
            "复印纸 3.00\n硒鼓 4.00\n小计 7.00\n墨水 9.00\n胶带 5.00\n小计 14.00\n合计 21.00 2.73\n价税合计 23.73",
            [("复印纸", "3.00"), ("硒鼓", "4.00"), ("墨水", "9.00"), ("胶带", "5.00")],
            {"subtotal": "21.00", "tax": "2.73", "total": "23.73"},
        ),
        ("ラーメン 900\n餃子 450\n合計 1,350", [("ラーメン", "900"), ("餃子", "450")], {"total": "1350"}),
    ],
)
def test_a_right_answer_is_left_alone(text, lines, sums):
    result = read(text, reply(lines, **sums))
    assert plain(result) == json.loads(reply(lines, **sums))
    assert (reasons(result), result.adjustments) == ("", [])


@pytest.mark.parametrize("answer", [reply([]), reply(FAPIAO_LINES, total="500.00")])
def test_a_chinese_invoice_is_read_from_its_sums(answer):
    result = read(FAPIAO, answer)
    assert (plain(result), reasons(result)) == (json.loads(reply(FAPIAO_LINES, **FAPIAO_SUMS)), "")


def test_a_count_before_a_lines_words_is_its_quantity():
    result = read("2 Coffee 7.00\n1x Cake 4.50\nTotal 11.50", reply([("2 Coffee 7.00", "7.00"), ("1x Cake", "4.50")]))
    assert [(one.description, one.quantity) for one in result.value.items] == [("Coffee", 2), ("Cake", 1)]


@pytest.mark.parametrize(
    ("text", "lines", "sums", "reason"),
    [
        (
            TABLE + "Subtotal: 175.00\nTotal: 175.00",
            [PAPER, TONER],
            {"subtotal": "175.00", "total": "175.00"},
            "/subtotal: The items add up to 165.00, but the subtotal is 175.00.",
        ),
        (
            TABLE + "Subtotal: 175.00\nTotal: 175.00",
            [PAPER, TONER],
            {"shipping": "10", "total": "175.00"},
            "/subtotal: The items add up to 165.00",
        ),
        (
            TABLE + "Subtotal: 175.00\nTax: 10.00\nTotal: 175.00",
            [PAPER, TONER],
            {"tax": "10.00", "total": "175.00"},
            "/subtotal: The items",
        ),
        (
            TABLE + "Pens | 1 | 9.00 | 9.00\nTotal: 165.00",
            [PAPER, TONER, ("Pens", "9.00")],
            {"total": "165.00"},
            "/total: The items add up to 174.00",
        ),
        (
            TABLE + "Subtotal: 175.00\nTotal: 165.00",
            [PAPER, TONER],
            {"subtotal": "165.00", "total": "165.00"},
            "175.00",
        ),
        (
            TABLE + "Total: 170.00\nPaid: 165.00",
            [PAPER, TONER],
            {"total": "165.00"},
            "/total: The items add up to 165.00, but the total is 170.00.",
        ),
        (TABLE + "Total: 170.00\nAmount due: 165.00", [PAPER, TONER], {"total": "170.00"}, "170.00"),
        (TABLE + "Yhteensä 170.00", [PAPER, TONER], {"total": "170.00"}, "/total: The items add up to 165.00"),
        ("Paper | 10.00 | 4 | 44.00", [("Paper", "10.00", "4", "44.00")], {}, "quantity * unit_price is 40.00"),
        (
            "Paper | 10 | 4.50 | 54.00\nTotal: 54.00",
            [("Paper", "10", "4.50", "54.00")],
            {"total": "54.00"},
            "/items/0/amount: quantity * unit_price is 45.00",
        ),
    ],
)
def test_a_repair_never_hides_the_documents_own_wrong_sum(text, lines, sums, reason):
    result = read(text, reply(lines, **sums))
    assert reason in reasons(result)
    assert len(result.value.items) == len(lines)


@pytest.mark.parametrize(
    ("text", "lines", "reason"),
    [
        ("Tea 3.00\nCake 4.00\nSoup 4.00\nTotal 7.00", [("Tea", "3.00")], "/items: "),
        ("Tea 3.00\nCake 4.00\nTotal 7.00\nVAT 0.50\nVAT 0.40", [("Tea", "3.00"), ("Cake", "4.00")], "also adds up"),
        ("Tea 3.00\nCake 4.00\nSubtotal 7.00\nXY 1.40\nTotal 8.40", [("Tea", "3.00"), ("Cake", "4.00")], "no label"),
        ("Total due: 80.00", [], "/total: it was taken from the text by its label"),
        ("Tea 3.00\nTotal S3b0", [("Tea", "3.00")], "/total: "),
    ],
)
def test_a_repair_that_the_text_does_not_settle_goes_to_review(text, lines, reason):
    assert reason in reasons(read(text, reply(lines)))


@pytest.mark.parametrize("foot", ["Total 7.00\nTip 1.00\nTotal due 8.00", "Levy 1.00\nAmount paid 8.00"])
def test_a_total_with_a_charge_that_the_schema_lacks_is_kept_for_review(foot):
    answer = reply([("Tea", "3.00"), ("Cake", "4.00")], subtotal="7.00", total="8.00")
    result = read(f"Tea 3.00\nCake 4.00\nSubtotal 7.00\n{foot}", answer)
    assert (result.value.total, result.needs_review) == (8, True)


def test_a_repair_does_not_make_a_value_look_surer():
    result = read(TABLE + SUMS, scored(reply([PAPER], **RIGHT | {"total": "200.00"}), 0.4))
    assert (result.value.total, len(result.value.items)) == (198, 2)
    assert {result.confidence[place] for place in ("/total", "/tax", "/subtotal", "/items/1/amount")} == {0.4}
    assert [(one.old, one.old_confidence) for one in result.adjustments if one.pointer == "/total"] == [("200.00", 0.4)]


def test_numbers_that_add_up_as_the_model_gave_them_are_surer():
    confidence = read(TABLE + SUMS, scored(reply([PAPER, TONER], **RIGHT), 0.4)).confidence
    assert {confidence[place] for place in ("/total", "/tax", "/items/0/quantity", "/items/1/amount")} == {0.94}
    assert {confidence[place] for place in ("/seller", "/discount", "/items/0/description")} == {0.4}
    alone = read("Taxi 25.00\nTotal 25.00", scored(reply([("Taxi", "25.00")], total="25.00"), 0.4))
    assert alone.confidence["/total"] == 0.4


UNSETTLED = "Paper and toner, 45.00 and 120.00, come to 165.00"


def test_the_model_is_told_which_sum_fails_and_is_asked_once_more():
    right = reply([("Paper", "45.00"), ("toner", "120.00")], total="165.00")
    llm = ScriptedLLM([reply([("Paper", "45.00")], total="165.00"), right])
    result = extract(UNSETTLED, Invoice, llm=llm)
    assert (plain(result), result.attempts, reasons(result)) == (json.loads(right), 2, "")
    second = llm.backend.requests[1]
    assert "The items add up to 45.00, but the total is 165.00." in second.messages[-1].content
    assert "/seller" in second.keep
    assert not second.reject
    assert not [place for place in second.keep if place.startswith(("/items", "/total"))]


@pytest.mark.parametrize("second", [["not JSON"], [reply([("toner", "120.00")], total="165.00")], []])
def test_the_first_result_stands_unless_the_second_adds_up(second):
    first = reply([("Paper", "45.00")], total="165.00")
    result = extract(UNSETTLED, Invoice, llm=ScriptedLLM([first, *second]))
    assert (plain(result), result.attempts) == (json.loads(first), 2)
    assert reasons(result) == "/total: The items add up to 45.00, but the total is 165.00."


def test_a_second_answer_cannot_hide_a_wrong_sum_by_leaving_out_a_line():
    replies = [reply([("Pens", "9.00"), PAPER, TONER], total="165.00"), reply([PAPER, TONER], total="165.00")]
    result = extract(f"Pens 9.00\n{TABLE}Total: 165.00", Invoice, llm=ScriptedLLM(replies))
    assert "left out a number" in reasons(result)


def test_a_workflow_of_ones_own_gets_the_repair():
    assert parse_extraction(reply([PAPER, TONER]), Invoice, source=TABLE + SUMS).value.total == 198


class Shift(BaseModel):
    hours: Quoted[Decimal] | None
    wage: Quoted[Decimal] | None
    pay: Annotated[Quoted[Decimal] | None, Equals("hours * wage")]


def test_the_items_of_a_list_that_has_no_sum_are_mended_one_by_one():
    shifts = [{"hours": "8", "wage": "12.50", "pay": "12.50"}, {"hours": "4", "wage": "15.00", "pay": "60.00"}]
    result = read("Monday 8 12.50 100.00\nTuesday 4 15.00 60.00", json.dumps(shifts), list[Shift])
    assert ([shift.pay for shift in result.value], reasons(result)) == ([100, 60], "")


@pytest.mark.parametrize(
    ("said", "printed", "expected", "reason"),
    [
        (None, 30, 30, ""),
        (18, 30, 30, ""),
        (31, 31, 31, "/all: The men and women add up to 30, but the all is 31."),
    ],
)
def test_plain_numbers_of_a_json_schema_are_mended_too(said, printed, expected, reason):
    number = {"type": ["integer", "null"]}
    schema = {"properties": {"men": number, "women": number, "all": number | {"x-equals": ["men + women"]}}}
    result = read(
        f"We had 12 men and 18 women, {printed} guests.", json.dumps({"men": 12, "women": 18, "all": said}), schema
    )
    assert (result.value, reasons(result)) == ({"men": 12, "women": 18, "all": expected}, reason)


def random_invoice(rng, count):
    prices = [(rng.randint(1, 9), Decimal(rng.randint(100, 9999)) / 100) for _ in range(count)]
    names = ["".join(rng.choices("bcdfgkmpz", k=7)).title() for _ in prices]
    lines = [(name, str(n), f"{price:.2f}", f"{n * price:.2f}") for name, (n, price) in zip(names, prices, strict=True)]
    subtotal = sum(n * price for n, price in prices)
    tax = round(subtotal * Decimal("0.19"), 2)
    return lines, {"subtotal": f"{subtotal:.2f}", "tax": f"{tax:.2f}", "total": f"{subtotal + tax:.2f}"}


def printed(lines, sums, separator=" | "):
    return "\n".join([*map(separator.join, lines), *(f"{name} {figure}" for name, figure in sums.items())])


@pytest.mark.parametrize("seed", range(12))
def test_a_careless_reply_is_mended_and_a_misprint_is_never_passed(seed):
    rng = random.Random(seed)
    lines, sums = random_invoice(rng, rng.randint(2, 12))
    separator = rng.choice([" | ", " ", "\t"])
    careless = [(*line[:3], rng.choice(line[2:])) for line in lines if rng.random() < 0.8]
    result = read(printed(lines, sums, separator), reply(careless, total=rng.choice([None, sums["subtotal"]])))
    assert (plain(result), reasons(result)) == (json.loads(reply(lines, **sums)), "")

    name = rng.choice(list(sums))
    sums[name] = f"{Decimal(sums[name]) + rng.choice([1, Decimal(rng.choice(lines)[3])]):.2f}"
    assert read(printed(lines, sums, separator), reply(lines, **sums)).needs_review


def test_a_long_invoice_is_mended():
    lines, sums = random_invoice(random.Random(0), 150)
    result = read(printed(lines, sums), reply(lines[:70] + lines[71:], **sums))
    assert [str(one.amount) for one in result.value.items] == [line[3] for line in lines]
