from datetime import date
from decimal import Decimal
from typing import Self

from pydantic import BaseModel, Field, model_validator

from workflows.core.errors import FieldWarning, takes_warnings

from .quoted import Quoted, Verbatim


class Contract(BaseModel):
    """合同的主要条款 (the key terms of a contract)"""

    title: Verbatim | None = Field(description="合同名称 (the agreement's title)")
    parties: list[Verbatim] = Field(description="甲方、乙方等各方的全称 (the full name of each party)")
    effective: Quoted[date] | None = Field(description="生效日期 (the date from which it is effective)")
    expires: Quoted[date] | None = Field(description="到期日期 (the date on which it expires)")
    term: Verbatim | None = Field(description="合同期限或有效期的长度 (the length of its term, in years or months)")
    amount: Quoted[Decimal] | None = Field(description="合同总金额 (the total price or fee)")
    governing_law: Verbatim | None = Field(description="适用法律 (the state or country whose laws govern it)")

    @model_validator(mode="after")
    def _check_dates(self) -> Self:
        if not takes_warnings():
            return self
        if self.effective and self.expires and self.expires <= self.effective:
            raise FieldWarning("/expires", f"It expires on {self.expires}, but is effective from {self.effective}.")
        return self
