import json
from datetime import date
from decimal import Decimal

import pytest

from workflows.extract import extract
from workflows.llm import ScriptedLLM
from workflows.schemas import Contract, Invoice


def invoice(lines, **sums):
    """The result of a model that quotes these figures rightly. A line is an amount, or a quantity and a price."""
    figures = [(*line, None) if isinstance(line, tuple) else (None, None, line) for line in lines]
    items = [
        {"description": f"Item {name}", "quantity": quantity, "unit_price": price, "amount": amount}
        for name, (quantity, price, amount) in zip("ABC", figures, strict=False)
    ]
    rows = [" | ".join(filter(None, item.values())) for item in items]
    text = "\n".join(["The invoice", *rows, *(f"{name}: {figure}" for name, figure in sums.items())])
    reply = dict.fromkeys(Invoice.model_fields) | {"items": items, **sums}
    return extract(text, Invoice, llm=ScriptedLLM(lambda messages: json.dumps(reply)))


@pytest.mark.parametrize(
    ("lines", "sums"),
    [
        (["60.00", "40.00"], {"subtotal": "100.00", "tax": "13.00", "total": "113.00"}),
        (["60.00", "40.00"], {"discount": "-10.00", "shipping": "5.00", "tax": "9.50", "total": "104.50"}),
        (["60.00", "40.00"], {"discount": "10.00", "subtotal": "90.00", "tax": "9.00", "total": "99.00"}),
        (["60.00", "59.00"], {"subtotal": "100.00", "tax": "19.00", "total": "119.00"}),
        (["60.00", "59.00"], {"tax": "19.00", "total": "119.00"}),
        (["60.00", "(10.00)"], {"total": "50.00"}),
        (["3.33", "3.34", "3.35"], {"subtotal": "10.01"}),
        (["12.42"], {"total": "12.40"}),
        (["1,180.60"], {"total": "1,180"}),
        ([("3", "2.50"), "1.00"], {"total": "8.50"}),
        ([None, "8.50"], {"total": "8.50"}),
        ([], {"total": "8.50"}),
    ],
)
def test_an_invoice_that_adds_up_has_no_warning(lines, sums):
    assert invoice(lines, **sums).review_reasons == []


@pytest.mark.parametrize(
    ("lines", "sums", "reason"),
    [
        (["60.00"], {"subtotal": "100.00"}, "/subtotal: The items add up to 60.00, but the subtotal is 100.00."),
        (["12.42"], {"total": "12.00"}, "/total: The items add up to 12.42, but"),
        (["9,000"], {"total": "9,001"}, "/total: The items"),
        ([], {"subtotal": "100", "tax": "13", "total": "131"}, "/total: The subtotal and tax add"),
    ],
)
def test_an_invoice_that_does_not_add_up_is_kept_for_review(lines, sums, reason):
    result = invoice(lines, **sums)
    assert [str(found)[: len(reason)] for found in result.review_reasons] == [reason]
    assert all(getattr(result.value, name) == Decimal(figure.replace(",", "")) for name, figure in sums.items())
    assert Invoice.model_validate_json(result.value.model_dump_json()) == result.value


@pytest.mark.parametrize(("expires", "doubted"), [("2025年2月28日", []), ("2024年2月1日", ["/expires"])])
def test_a_contract_that_expires_before_it_is_effective_is_kept_for_review(expires, doubted):
    text = f"本合同自2024年3月1日起生效，至{expires}止，总价人民币叁拾万元整。"
    quotes = {"parties": [], "effective": "2024年3月1日", "expires": expires, "amount": "叁拾万元整"}
    result = extract(text, Contract, llm=ScriptedLLM([json.dumps(dict.fromkeys(Contract.model_fields) | quotes)]))
    assert (result.value.effective, result.value.amount) == (date(2024, 3, 1), 300_000)
    assert [reason.pointer for reason in result.review_reasons] == doubted
