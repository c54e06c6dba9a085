"""What was made for `Invoice` before it had tax ids, lines' taxes and equations."""

import json
from datetime import date
from decimal import Decimal

import pytest
from pydantic import BaseModel, Field, create_model

from workflows import schemas
from workflows.extract import extract, extract_many
from workflows.learn import learn
from workflows.llm import ScriptedLLM
from workflows.schemas import Quoted, Verbatim
from workflows.shape.kinds import ready_made_or, shape_of


class LineItem(BaseModel):
    description: Verbatim = Field(description="货物或服务名称 (the goods or service)")
    quantity: Quoted[Decimal] | None = Field(description="数量 (how many)")
    unit_price: Quoted[Decimal] | None = Field(description="单价 (the price of one)")
    amount: Quoted[Decimal] | None = Field(description="该行金额 (the line's amount)")


class Invoice(BaseModel):
    """发票或收据 (an invoice or a receipt)"""

    number: Verbatim | None = Field(description="发票号码 (the invoice's number)")
    issued: Quoted[date] | None = Field(description="开票日期 (the invoice's date)")
    due: Quoted[date] | None = Field(description="付款截止日期 (when payment is due)")
    seller: Verbatim | None = Field(description="销售方名称 (the name of who issued it)")
    buyer: Verbatim | None = Field(description="购买方名称 (the name of who is billed)")
    items: list[LineItem] = Field(description="每一行货物或服务 (each line of goods or services)")
    subtotal: Quoted[Decimal] | None = Field(description="合计金额，不含税 (the subtotal, before tax)")
    discount: Quoted[Decimal] | None = Field(description="折扣金额 (the amount of the discount)")
    shipping: Quoted[Decimal] | None = Field(description="运费 (the shipping charge)")
    tax: Quoted[Decimal] | None = Field(description="税额 (the amount of tax, not its rate)")
    total: Quoted[Decimal] | None = Field(description="价税合计 (the total, with tax)")
    currency: Verbatim | None = Field(description="币种或货币符号 (the currency's name or symbol)")


def example(number):
    amount = f"{number}.50"
    item = {"description": "Paper", "quantity": None, "unit_price": None, "amount": amount}
    expected = dict.fromkeys(Invoice.model_fields) | {"number": f"A{number}", "items": [item], "total": amount}
    return {"text": f"Invoice A{number}\nPaper {amount}\nTotal {amount}", "expected": expected}


def test_its_stored_schema_is_still_known_as_invoice():
    assert ready_made_or(shape_of(Invoice).json_schema) is schemas.Invoice


def test_the_checkpoint_and_the_examples_of_a_subclass_still_fit(tmp_path):
    old, new = (create_model("Bill", __base__=base, order=(str | None, None)) for base in (Invoice, schemas.Invoice))
    options = {"checkpoint": tmp_path / "done.jsonl", "examples": [example(2)]}
    extract_many([example(1)["text"]], old, llm=ScriptedLLM([json.dumps(example(1)["expected"])]), **options)
    [row] = extract_many([example(1)["text"]], new, llm=ScriptedLLM([]), **options)
    assert (row.value.total, row.value.seller_tax_id, row.value.items[0].tax) == (Decimal("1.50"), None, None)


@pytest.mark.slow
def test_a_model_that_was_learnt_for_it_gives_todays_invoice(tmp_path):
    learn([example(number) for number in range(1, 13)], Invoice, out=tmp_path / "model", method="crf")
    for schema in ([], [schemas.Invoice]):
        value = extract(example(33)["text"], *schema, llm=tmp_path / "model").value
        assert (type(value), value.total, value.buyer_tax_id) == (schemas.Invoice, Decimal("33.50"), None)
