from datetime import date
from decimal import Decimal
from itertools import product
from typing import Self

from pydantic import BaseModel, Field, model_validator

from workflows.core.errors import FieldWarning, takes_warnings

from .quoted import Quoted, Verbatim

_ZERO = Decimal(0)
_HALF_CENT = Decimal("0.005")
_CASH_ROUNDING = Decimal("0.025")  # To the nearest five cents.
_ROUNDED_OFF_SHARE = Decimal("0.005")  # A whole total may have dropped its cents (抹零), if they matter less than this.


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

    @model_validator(mode="after")
    def _check_sums(self) -> Self:
        if not takes_warnings():
            return self
        lines, subtotal, total = _sum_of(self.items), self.subtotal, self.total
        discount, shipping, tax = -abs(self.discount or _ZERO), self.shipping or _ZERO, self.tax or _ZERO
        rounding = _HALF_CENT * (len(self.items) + 1)  # Each line is rounded, and so is the tax.
        # The lines may hold the tax that the subtotal leaves out.
        if lines is not None and subtotal is not None and _gap(lines, subtotal, [discount, shipping, -tax]) > rounding:
            raise FieldWarning("/subtotal", f"The line items add up to {lines}, but the subtotal is {subtotal}.")
        start, name = (lines, "line items") if subtotal is None else (subtotal, "subtotal")
        charges = [discount, shipping, tax]
        if start is not None and total is not None and _gap(start, total, charges) > rounding + _rounded_off(total):
            added = f"The {name}, discount, shipping and tax add up to {start + sum(charges)}"
            raise FieldWarning("/total", f"{added}, but the total is {total}.")
        return self


def _sum_of(items: list[LineItem]) -> Decimal | None:
    """None unless there are items, and each has an amount."""
    amounts = [amount for item in items if (amount := _amount_of(item)) is not None]
    return sum(amounts, _ZERO) if items and len(amounts) == len(items) else None


def _amount_of(item: LineItem) -> Decimal | None:
    if item.amount is None and item.quantity is not None and item.unit_price is not None:
        return item.quantity * item.unit_price
    return item.amount


def _gap(start: Decimal, stated: Decimal, charges: list[Decimal]) -> Decimal:
    """How near `start` and the charges come to `stated`. Each charge may or may not be in `start` already."""
    return min(abs(start + sum(added, _ZERO) - stated) for added in product(*((charge, _ZERO) for charge in charges)))


def _rounded_off(total: Decimal) -> Decimal:
    """How far the seller may have rounded to arrive at `total`."""
    if total == total.to_integral_value():
        return max(_CASH_ROUNDING, min(abs(total) * _ROUNDED_OFF_SHARE, Decimal("0.9")))
    return _CASH_ROUNDING if total * 20 == (total * 20).to_integral_value() else _ZERO
