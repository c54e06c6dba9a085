"""What waits for a person: approvals, and the review queue."""

import asyncio
from contextlib import suppress
from itertools import islice

from workflows.agent.events import ApprovalResponseEvent
from workflows.agent.user import User
from workflows.core.errors import UsageError
from workflows.review.items import failed_checks, is_extraction, value_in
from workflows.review.reviewer import Reviewer
from workflows.runs.errors import ApprovalError, NotFoundError
from workflows.runs.store.review import ReviewItem
from workflows.serve.http import bodies
from workflows.serve.http.errors import ApiError
from workflows.serve.routes.parameters import Id, Limit, ServiceDep, UserDep, router_for
from workflows.serve.service import Service
from workflows.shape.json_schema import pattern_budget

router = router_for("decisions")

_SECONDS_FOR_THE_TURN = 30.0


@router.get("/approvals")
async def list_approvals(service: ServiceDep, me: UserDep, limit: Limit = 100) -> list[bodies.ApprovalResponse]:
    """The calls that the caller may decide on, oldest first."""
    waiting = (await service.chat.agent.pending(me))[:limit]
    return await asyncio.to_thread(lambda: [service.chat.approval(one.approval_id) for one in waiting])


@router.post("/approvals/{id}")
async def decide(id: Id, body: bodies.DecisionBody, service: ServiceDep, me: UserDep) -> bodies.DecisionResponse:
    """Approve, edit or refuse a call. Its turn goes on, on any replica; this waits up to 30 s for it."""
    service.admission.require_ready()
    approvals, agent = service.store.approvals, service.chat.agent
    approval = await asyncio.to_thread(approvals.get, id)
    if not approval.may_decide(me.id, me.roles) or approval.tool not in agent.tools:
        raise ApiError(404, f"There is no approval {id}.")
    try:
        await agent.respond(ApprovalResponseEvent(approval_id=id, by=me, **body.model_dump()))
    except ApprovalError as error:
        is_over = approval.is_expired or await asyncio.to_thread(approvals.is_closed, id)
        raise ApiError(409 if is_over else 422, str(error)) from None
    task, outcome = await asyncio.to_thread(service.chat.wake, id), None
    with suppress(TimeoutError):
        outcome = await asyncio.wait_for(service.admission.outcome_of(task), _SECONDS_FOR_THE_TURN)
    turn = bodies.TurnResponse(**outcome.body) if outcome is not None and outcome.status == 200 else None
    status = next((call.status for call in reversed(turn.calls) if call.approval_id == id), None) if turn else None
    return bodies.DecisionResponse(
        id=id, approved=body.approved, status=status, turn=turn if me.id == approval.user else None
    )


@router.get("/review")
def list_review_items(service: ServiceDep, me: UserDep, limit: Limit = 100) -> list[bodies.ReviewSummaryResponse]:
    """The open items that wait for one of the caller's roles, oldest first."""
    return [
        bodies.ReviewSummaryResponse(**dict(_entry(item))) for item in islice(_reviewer(service, me).items(), limit)
    ]


@router.get("/review/{id}")
def get_review_item(id: Id, service: ServiceDep, me: UserDep) -> bodies.ReviewItemResponse:
    return _entry(_item(service, me, id))


@router.post("/review/{id}")
def settle(id: Id, body: bodies.SettlementBody, service: ServiceDep, me: UserDep) -> bodies.ReviewItemResponse:
    """A value must pass the item's schema, and its verbatim fields must be in the text. The first decision stands."""
    item, reviewer, own = _item(service, me, id), _reviewer(service, me), service.extraction.default.shape
    if item.status != "open":
        raise ApiError(409, f"Item {item.id} has already been {item.status}.")
    # The store has only a JSON Schema. The operator's class brings its validators.
    schema = own if item.options.get("schema") == own.json_schema else None
    try:
        with pattern_budget():
            if body.action == "correct":
                return _entry(reviewer.correct(item.id, body.value, schema=schema, text=body.text))
            return _entry(reviewer.accept(item.id, schema=schema) if body.action == "accept" else reviewer.dismiss(id))
    except UsageError as error:
        raise ApiError(422, str(error)) from None


def _reviewer(service: Service, user: User) -> Reviewer:
    return Reviewer(user.id, roles=user.roles, store=service.store)


def _item(service: Service, user: User, id: str) -> ReviewItem:
    try:
        return _reviewer(service, user).get(id)
    except NotFoundError:
        raise ApiError(404, f"There is no review item {id}.") from None


def _entry(item: ReviewItem) -> bodies.ReviewItemResponse:
    details = {name: value for name, value in item.payload.items() if name not in ("text", "value", "index")}
    text, value = (item.payload.get("text"), value_in(item)) if is_extraction(item) else (None, None)
    preview, failed = (text or item.reason)[:80], list(map(str, failed_checks(item)))
    return bodies.ReviewItemResponse(
        **dict(item), preview=preview, text=text, value=value, details=details, failed_checks=failed
    )
