"""Workflows such as a user writes. The model that they leave unnamed is the one that the batch is given."""

import json
import re
from decimal import Decimal

from pydantic import BaseModel, field_validator

from workflows import Context, Workflow, step
from workflows.agent import User, call_tool, tool
from workflows.events import Event, HumanResponseEvent, InputRequiredEvent, StartEvent, StopEvent
from workflows.extract import FieldWarning, aextract
from workflows.llm import ScriptedLLM
from workflows.schemas import Verbatim

TEXTS = ["Acme bills 12.50 for lamps.", "Zeta bills 99 for chairs.", "Acme bills 7 for ink."]


class Bill(BaseModel):
    supplier: Verbatim
    total: Decimal


def reader():
    def reply(messages):
        supplier, total = re.search(r"(\w+) bills ([\d.]+)", messages[-1].content).groups()
        return json.dumps({"supplier": supplier, "total": total})

    return ScriptedLLM(reply)


def known_supplier(bill, text):
    if bill.supplier != "Acme":
        raise FieldWarning("/supplier", "is not known")


class Reading(Workflow):
    """`finish` makes the result from the inner extraction."""

    def __init__(self, finish=lambda result: result, **options):
        super().__init__(**options)
        self.finish = finish
        self.runs = 0

    @step
    async def read(self, ev: StartEvent) -> StopEvent:
        self.runs += 1
        return StopEvent(result=self.finish(await aextract(ev.text, Bill, validators=known_supplier)))


class SupplierQuestion(InputRequiredEvent):
    supplier: str


class SupplierAnswer(HumanResponseEvent):
    supplier: str
    is_trusted: bool

    @field_validator("supplier")
    @classmethod
    def capitalised(cls, supplier):
        if not supplier[0].isupper():
            raise ValueError("a name begins with a capital")
        return supplier


class Checked(Event):
    bill: Bill


class Intake(Workflow):
    """It asks about an unknown supplier, and books the bill. With `risk="submit"`, a manager approves that."""

    def __init__(self, risk="draft", **options):
        super().__init__(**options)
        self.booked = []

        @tool(risk=risk, approvers=["manager"] if risk == "submit" else None, self_approval=risk != "submit")
        def book(supplier: str, total: str) -> str:
            """Book a bill."""
            self.booked.append(supplier)
            return "booked"

        self.book = book

    @step
    async def check(self, ctx: Context, ev: StartEvent) -> Checked:
        bill = (await aextract(ev.text, Bill)).value
        if bill.supplier != "Acme":
            question = SupplierQuestion(prefix=f"Who is {bill.supplier}?", supplier=bill.supplier)
            bill.supplier = (await ctx.wait_for_event(SupplierAnswer, question)).supplier
        return Checked(bill=bill)

    @step
    async def enter(self, ctx: Context, ev: Checked) -> StopEvent:
        arguments = ev.bill.model_dump(mode="json")
        await call_tool(self.book, arguments, ctx=ctx, user=User(id="clerk"), key=json.dumps(arguments))
        return StopEvent(result=ev.bill)
