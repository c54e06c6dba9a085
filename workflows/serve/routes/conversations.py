"""Questions to the policy index, turns of the agent, and its tickets."""

from fastapi import Request, Response

from workflows.ask.answer import Answer
from workflows.serve.http.bodies import AskBody, ChatBody, ExchangeResponse, ToolCallResponse
from workflows.serve.http.errors import ApiError
from workflows.serve.routes.parameters import Id, KeyHeader, Limit, ServiceDep, UserDep, router_for
from workflows.serve.routes.responses import STREAM, json_response, outcome_of, stream_response
from workflows.serve.service import SUPPORT
from workflows.serve.tasks.task import Task
from workflows.support.tickets import Ticket, Tickets

router = router_for("conversations")


@router.post("/ask", response_model=Answer)
async def ask(body: AskBody, request: Request, service: ServiceDep, me: UserDep, key: KeyHeader = None) -> Response:
    """An answer with its clauses quoted, from the documents that the caller's roles may read."""
    if service.ask is None:
        raise ApiError(404, "This server has no policy index. Its operator can give one with --index.")
    service.admission.require_ready()
    task = Task(kind="ask", user=me, body=body.model_dump(mode="json"))
    task.known = await service.ask.cached(task)
    return json_response(await outcome_of(request, service, task, key))


@router.post("/chat/stream", **STREAM)
async def chat(body: ChatBody, request: Request, service: ServiceDep, me: UserDep, key: KeyHeader = None) -> Response:
    """One turn. If a call needs approval, the stream ends with `approval` and `done`, and the turn waits."""
    if not body.message.strip():
        raise ApiError(422, "The message is empty.")
    service.admission.require_ready()
    return await stream_response(request, service, Task(kind="chat", user=me, body=body.model_dump()), key)


@router.get("/conversations")
def list_conversations(service: ServiceDep, me: UserDep, limit: Limit = 100) -> list[str]:
    """Their ids, the last used first."""
    return service.store.conversations.ids(user=me.id)[:limit]


@router.get("/conversations/{id}")
def get_conversation(id: Id, service: ServiceDep, me: UserDep) -> list[ExchangeResponse]:
    """Its turns, with each call as it stands now."""
    if not (turns := service.chat.exchanges(id, me)):
        raise ApiError(404, f"There is no conversation {id}.")
    return [
        ExchangeResponse(**turn.model_dump(), calls=[ToolCallResponse(**call.model_dump()) for call in turn.calls])
        for turn in turns
    ]


@router.get("/tickets")
def list_tickets(service: ServiceDep, me: UserDep, limit: Limit = 100) -> list[Ticket]:
    """The caller's own, or with the role `support` everyone's. The newest first."""
    return Tickets(service.store).list(None if SUPPORT in me.roles else me.id)[::-1][:limit]
