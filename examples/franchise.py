"""A franchise adviser: it looks up a brand, drafts a plan, and submits an application only once that is approved.

python -m workflows.agent examples/franchise.py:agent
> Draft a plan for a Jade Tea shop in Chengdu, and submit it if it looks good.
"""

from typing import Literal

from pydantic import BaseModel

from workflows.agent import Call, GuardedAgent, IdempotencyKey, ToolError, User, tool
from workflows.schemas import Verbatim

BrandName = Literal["Jade Tea", "Noodle Lane", "Morning Bun"]


class Brand(BaseModel):
    name: BrandName
    fee: int
    fit_out: int
    monthly_profit: int


class Plan(BaseModel):
    plan_id: str
    brand: BrandName
    city: str
    investment: int
    months_to_pay_back: int


BRANDS = {
    "Jade Tea": Brand(name="Jade Tea", fee=80_000, fit_out=160_000, monthly_profit=20_000),
    "Noodle Lane": Brand(name="Noodle Lane", fee=120_000, fit_out=330_000, monthly_profit=30_000),
    "Morning Bun": Brand(name="Morning Bun", fee=40_000, fit_out=80_000, monthly_profit=12_000),
}
plans: dict[tuple[str, str], Plan] = {}
applications: dict[str, tuple[str, Plan]] = {}


@tool(risk="read", cache=True)
def look_up_brand(brand: BrandName) -> Brand:
    """Get a brand's franchise fee, fit-out cost and monthly profit, in yuan."""
    return BRANDS[brand]


@tool(risk="draft")
def draft_plan(brand: BrandName, city: Verbatim, user: User, key: IdempotencyKey) -> Plan:
    """Draft a plan for a shop of a brand in a city. This submits nothing."""
    investment = BRANDS[brand].fee + BRANDS[brand].fit_out
    months = round(investment / BRANDS[brand].monthly_profit)
    plan = Plan(
        plan_id=f"P{int(key, 16) % 10**5}", brand=brand, city=city, investment=investment, months_to_pay_back=months
    )
    plans[user.id, plan.plan_id] = plan
    return plan


@tool(risk="submit")
def submit_application(plan_id: Verbatim, user: User, key: IdempotencyKey) -> str:
    """Submit the franchise application for a drafted plan."""
    if (user.id, plan_id) not in plans:
        raise ToolError(f"There is no plan {plan_id}.", hint="Draft one first.")
    applications[key] = (user.id, plans[user.id, plan_id])
    return f"The application for plan {plan_id} is submitted."


def draft_comes_first(call: Call) -> str | None:
    """Nobody is asked to approve an application for a plan that they have not been shown."""
    drafted = [one.result["plan_id"] for one in call.actions if one.name == "draft_plan" and one.status == "done"]
    if call.name == "submit_application" and call.arguments["plan_id"] not in drafted:
        return "Call draft_plan first, and use the plan_id that it gives."
    return None


def state(user: User) -> dict[str, int]:
    """What scenarios/scenarios.yaml checks at the end of a conversation."""
    return {
        "plans": sum(owner == user.id for owner, _ in plans),
        "applications": sum(owner == user.id for owner, _ in applications.values()),
    }


agent = GuardedAgent(
    [look_up_brand, draft_plan, submit_application],
    instructions="You advise people who want to open a franchise shop. Draft a plan before you submit an application.",
    guards=[draft_comes_first],
    max_tokens=300,
)
