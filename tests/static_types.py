"""The types that users get. mypy and pyright check this file, and nothing runs it."""

from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import assert_type

from pydantic import BaseModel

from workflows.agent import GuardedAgent, Turn
from workflows.extract import Batch, BatchRow, Extraction, StructuredOutputWorkflow, Usage, extract, extract_many
from workflows.llm import Reply, generate
from workflows.schemas import ExtractedLocations, Quoted, Verbatim


class Order(BaseModel):
    number: Verbatim
    placed: Quoted[date]
    total: Quoted[Decimal] | None


async def results() -> None:
    result = await StructuredOutputWorkflow(Order).run(text="")
    assert_type(result, Extraction[Order])
    assert_type(result.usage, Usage)
    assert_type((result.value.number, result.value.placed, result.value.total), tuple[str, date, Decimal | None])
    assert_type(await StructuredOutputWorkflow().run(text=""), Extraction[ExtractedLocations])
    assert_type(extract(Path("order.pdf"), Order), Extraction[Order])
    assert_type(batch := extract_many([""], Order), Batch[Order])
    assert_type(batch[0], BatchRow[Order | None])
    assert_type(await generate("", Order), Reply)
    assert_type(await GuardedAgent().run(message=""), Turn)
