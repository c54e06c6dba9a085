"""Tool calls that wait for a person's decision."""

import asyncio

from workflows.agent.events import ApprovalResponseEvent
from workflows.agent.user import User
from workflows.runs.errors import ApprovalError
from workflows.serve.http import bodies
from workflows.serve.http.errors import ApiError
from workflows.serve.routes.parameters import Id, Limit, ServiceDep, UserDep, router_for
from workflows.serve.service import Service

router = router_for("decisions")

_SECONDS_FOR_THE_TURN = 30.0
_SECONDS_FOR_A_LOOK = 2.0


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
    return await _decision(service, id, me, _SECONDS_FOR_THE_TURN)


@router.get("/approvals/{id}")
async def get_decision(id: Id, service: ServiceDep, me: UserDep) -> bodies.DecisionResponse:
    """What was decided, and what came of the call. Ask this if the connection broke while you were deciding."""
    approval = await asyncio.to_thread(service.store.approvals.get, id)
    if not (approval.may_decide(me.id, me.roles) or me.id == approval.user):
        raise ApiError(404, f"There is no approval {id}.")
    return await _decision(service, id, me, _SECONDS_FOR_A_LOOK)


async def _decision(service: Service, id: str, me: User, seconds: float) -> bodies.DecisionResponse:
    approval = await asyncio.to_thread(service.store.approvals.get, id)
    decision = bodies.DecisionResponse(
        id=id, approved=approval.status in ("approved", "used"), decided_by=approval.decided_by, status=None, turn=None
    )
    if approval.status == "pending":
        decision.status = "expired" if approval.is_expired else "waiting"
        return decision
    task = await asyncio.to_thread(service.chat.wake, id)
    try:
        outcome = await asyncio.wait_for(service.admission.outcome_of(task), seconds)
    except TimeoutError:
        return decision
    if outcome is None or outcome.status != 200:
        return decision
    turn = bodies.TurnResponse(**outcome.body)
    if me.id == approval.user:
        decision.turn = turn
    for call in turn.calls:
        if call.approval_id == id and call.cause != "already_requested":
            decision.status = call.status
            decision.cause = call.cause
            decision.reason = call.reason
    return decision
