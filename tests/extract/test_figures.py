"""Every word of a quote counts, and so do the words beside it. Each case goes through `extract`."""

import json

import pytest

from workflows.extract import ExtractionError, extract
from workflows.llm import ScriptedLLM


def run(text, fields, **value):
    return extract(text, fields, llm=ScriptedLLM([json.dumps(value)]), max_attempts=1)


def reasons(text, field, written):
    return " ".join(one.message for one in run(text, f"x:{field}", x=written).review_reasons)


@pytest.mark.parametrize(
    ("text", "kind", "quote", "value"),
    [
        ("Due 30 days after January 12, 2025.", "date", "30 days after January 12, 2025", "2025-02-11"),
        ("Invoice date: 3 May 2021", "date", "Invoice date: 3 May 2021", "2021-05-03"),
        ("It runs from May 1 to June 30, 2024.", "date", "from May 1", "2024-05-01"),
        ("Till 1, 02/17/14,02:21 PM", "date", "02/17/14", "2014-02-17"),
        ("Bulb | - $15.00", "decimal", "- $15.00", "-15.00"),
        ("Bulb - $15.00", "decimal", "$15.00", "15.00"),
        ("Amount due $84.20", "decimal", "Amount due $84.20", "84.20"),
        ("合计约500元/月", "decimal", "约500元/月", "500"),
        ("价款为人民币【120】万元", "decimal", "【120】万", "1200000"),
        ("按5‰计", "decimal ‰", "5‰", "5"),
        ("Signed 3 May 2021. It ends two years from 3 May 2021.", "date", "3 May 2021", "2021-05-03"),
    ],
)
def test_a_quote_is_read_whole(text, kind, quote, value):
    result = run(text, f"x:quoted[{kind}]", x=quote)
    assert (result.value["x"], result.review_reasons) == (value, [])


@pytest.mark.parametrize(
    ("text", "kind", "quote"),
    [
        ("预算为3-5万元", "decimal", "3-5万元"),
        ("Due 5 business days after May 3, 2021", "date", "5 business days after May 3, 2021"),
        ("于2025年1月12日后30天付款", "date", "2025年1月12日后30天"),
        ("Bulb | - $15.00", "decimal", "$15.00"),
        ("Due $84.20 CR", "decimal", "$84.20"),
    ],
)
def test_a_quote_with_figures_that_cannot_be_read_or_without_its_sign_is_asked_again(text, kind, quote):
    with pytest.raises(ExtractionError, match=r"cannot be read as|only a part of"):
        run(text, f"x:quoted[{kind}]", x=quote)


@pytest.mark.parametrize(
    ("text", "field", "written", "reason"),
    [
        ("He gets double $500", "quoted[int]", "double $500", 'only "$500" could be read'),
        ("Pay after May 3, 2021", "quoted[date]", "after May 3, 2021", 'only "May 3, 2021" could be read'),
        ("Credits\n- $15.00", "quoted[decimal]", "- $15.00", "-15.00 or as 15.00"),
        ("Due 30 days after January 12, 2025.", "quoted[date]", "January 12, 2025", '"30 days after"'),
        ("Due within thirty (30) days of 3 May 2021", "date", "2021-05-03", "counts from this date"),
        ("自2025年1月12日起三十日内付款", "quoted[date]", "2025年1月12日", '"起三十日"'),
        ("预算为3-5万元", "quoted[int]", "5万元", 'one end of the range "3-5万元"'),
        ("预算为3-5万元", "quoted[int]", "3", 'one end of the range "3-5万元"'),
        ("预算为三至五万元", "quoted[int]", "五万元", "one end of the range"),
        ("three to five million", "quoted[int]", "five million", "one end of the range"),
        ("the first Monday after March 3, 2025", "quoted[date]", "March 3, 2025", '"Monday after"'),
        ("Due $84.20 credit", "quoted[decimal]", "$84.20 credit", "could be read"),
        ("單位：新台幣仟元\n收入 125", "quoted[int]", "125", "新台幣仟元"),
        ("Unit: RMB million\nSales 125", "quoted[int]", "125", "RMB million"),
        ("Amounts in €m\nSales 125", "quoted[int]", "125", "in €m"),
        ("Revenue ($000)\n125", "quoted[int]", "125", "$000"),
        ("(dollars in millions)\nSales 125", "quoted[int]", "125", "in millions"),
        ("It costs $300 to $500.", "quoted[int]", "$300", "one end of the range"),
        ("between 3 and 5 years", "int", 5, "one end of the range"),
        ("价款为（120）万元", "quoted[int]", "120", "not scaled"),
        ("单位：万元\n项目 | 金额\n收入 | 1,250", "quoted[int]", "1,250", 'in "万元"'),
        ("单位：人民币千元\n\n收入 1,250", "float", 1250, 'in "人民币千元"'),
        ("(In thousands, except per share data)\nSales $1,250", "quoted[int]", "$1,250", '"In thousands"'),
        ("项目 | 数量 | 金额（万元）\n甲 | 3 | 85", "quoted[int]", "85", 'in "万元"'),
        ("注册资本（万元）：500", "quoted[int]", "500", 'in "万元"'),
        ("Item | 2024 HK$'000\nSales | 850", "quoted[int]", "850", "HK$'000"),
        ("耗资92.4万港元", "float", 92.4, '"92.4万港元", which is 924000'),
        ("It raised $2.5m.", "int", 25000, "which is 2500000"),
        ("Dated 03/04/2021.", "date", "2021-03-04", "2021-03-04 or as 2021-04-03"),
        ("Dated 03/04/2021, due 25/04/2021.", "date", "2021-03-04", "which is 2021-04-03"),
    ],
)
def test_what_the_text_puts_in_doubt_goes_to_review(text, field, written, reason):
    assert reason in reasons(text, field, written)


@pytest.mark.parametrize(
    ("text", "field", "written"),
    [
        ("项目 | 数量 | 金额（万元）\n甲 | 3 | 85", "quoted[int]", "3"),
        ("注册资本（万元）：500\n员工：35", "quoted[int]", "35"),
        ("单位：万元\n收入 | 1,250\n单位：元\n单价 | 35", "quoted[int]", "35"),
        ("单位：万元\n收入 | 1,250\n增长 | 12%", "quoted[int]", "12"),
        ("单位：万元\n收入 | 1,250", "float", 12_500_000),
        ("Sold in thousands of shops for 35 each", "quoted[int]", "35"),
        ("Item 1 - $50.00", "quoted[decimal]", "$50.00"),
        ("耗资92.4万港元", "float", 924000),
        ("Dated 03/04/2021, due 25/04/2021.", "date", "2021-04-03"),
    ],
)
def test_what_it_does_not_passes(text, field, written):
    assert reasons(text, field, written) == ""


def test_a_range_passes_if_the_result_holds_both_ends():
    result = run("每股0.156-0.157港元", "low:quoted[decimal], high:quoted[decimal]", low="0.156", high="0.157港元")
    assert result.review_reasons == []
