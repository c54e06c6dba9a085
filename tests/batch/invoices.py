"""Two invoices with line items, and a batch of them."""

from datetime import date
from decimal import Decimal
from typing import Literal

from pydantic import BaseModel

from tests.extract.scripts import scored
from workflows.extract import extract_many
from workflows.llm import ScriptedLLM
from workflows.schemas import Verbatim


class Line(BaseModel):
    text: Verbatim
    count: int | None
    amount: Decimal


class Bill(BaseModel):
    number: Verbatim
    issued: date | None
    status: Literal["open", "paid"]
    total: Decimal | None
    lines: list[Line]


TEXTS = ["Bill 007 of 2025-03-04: 2 lamps 1200.50, 1 台灯 30.00, 1 =desk 9.00", "Bill 008: chairs 5.00"]
LINES = [("lamps", 2, "1200.50"), ("台灯", 1, "30.00"), ("chairs", None, "5.00")]
LAMPS, LIGHT, CHAIRS = (dict(zip(Line.model_fields, line, strict=True)) for line in LINES)
VALUES = [
    {"number": "007", "issued": "2025-03-04", "status": "open", "total": "1230.50", "lines": [LAMPS, LIGHT]},
    {"number": "008", "issued": None, "status": "paid", "total": None, "lines": [CHAIRS]},
]


def bills(inputs=TEXTS):
    """The model doubts the first bill's second amount."""
    llm = ScriptedLLM([scored(VALUES[0], lines_1_amount=0.2), scored(VALUES[1])])
    return extract_many(inputs, Bill, llm=llm, min_confidence=0.5, concurrency=1)
