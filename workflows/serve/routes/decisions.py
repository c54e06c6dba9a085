"""Tool calls that wait for a person's decision."""

import asyncio
from contextlib import suppress

from workflows.agent.events import ApprovalResponseEvent
from workflows.runs.errors import ApprovalError
from workflows.serve.http import bodies
from workflows.serve.http.errors import ApiError
from workflows.serve.routes.parameters import Id, Limit, ServiceDep, UserDep, router_for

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
