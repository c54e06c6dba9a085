from datetime import date
from decimal import Decimal
from itertools import combinations
from typing import Annotated

from pydantic import BaseModel, Field

from .quoted import Equals, Quoted, Verbatim


def _with_any_of(start: str, *charges: str) -> list[str]:
    """`start` with all of the charges, then with fewer and fewer. Each may be in `start` already."""
    counts = range(len(charges), -1, -1)
    return [" ".join([start, *chosen]) for count in counts for chosen in combinations(charges, count)]


_Number = Quoted[Decimal] | None
_LINE_AMOUNT = Equals("quantity * unit_price", "quantity * unit_price + tax")
_LINE_TAX = Equals("amount * tax_rate / 100", "amount * tax_rate / (100 + tax_rate)", "amount * tax_rate")
# The lines may hold the tax that the subtotal leaves out.
_SUBTOTAL = Equals(*reversed(_with_any_of("sum(items.amount)", "- tax", "+ shipping", "- abs(discount)")))
_TOTAL = Equals(*_with_any_of("subtotal", "+ tax", "+ shipping", "- abs(discount)"), cash_rounding=True)


class LineItem(BaseModel):
    description: Verbatim = Field(description="货物或服务名称 (the goods or service)")
    quantity: _Number = Field(description="数量 (how many)")
    unit_price: _Number = Field(description="单价 (the price of one)")
    amount: Annotated[_Number, _LINE_AMOUNT] = Field(description="该行金额 (the line's amount)")
    tax_rate: _Number = Field(default=None, description="税率 (the line's tax rate, in percent)")
    tax: Annotated[_Number, _LINE_TAX] = Field(default=None, description="该行税额 (the line's tax)")


class Invoice(BaseModel):
    """发票或收据 (an invoice or a receipt)"""

    number: Verbatim | None = Field(description="发票号码 (the invoice's number)")
    issued: Quoted[date] | None = Field(description="开票日期 (the invoice's date)")
    due: Quoted[date] | None = Field(description="付款截止日期 (when payment is due)")
    seller: Verbatim | None = Field(description="销售方名称 (the name of who issued it)")
    buyer: Verbatim | None = Field(description="购买方名称 (the name of who is billed)")
    items: list[LineItem] = Field(description="每一行货物或服务 (each line of goods or services)")
    subtotal: Annotated[_Number, _SUBTOTAL] = Field(description="合计金额，不含税 (the subtotal, before tax)")
    discount: _Number = Field(description="折扣金额 (the amount of the discount)")
    shipping: _Number = Field(description="运费 (the shipping charge)")
    tax: _Number = Field(description="税额 (the amount of tax, not its rate)")
    total: Annotated[_Number, _TOTAL] = Field(description="价税合计 (the total, with tax)")
    currency: Verbatim | None = Field(description="币种或货币符号 (the currency's name or symbol)")
    seller_tax_id: Verbatim | None = Field(default=None, description="销售方纳税人识别号 (the seller's tax id)")
    buyer_tax_id: Verbatim | None = Field(default=None, description="购买方纳税人识别号 (the buyer's tax id)")
