"""Questions to the policy index, turns of the agent, and its tickets."""

from fastapi import Request, Response

from workflows.ask.answer import Answer
from workflows.serve.http.bodies import AskBody, Call, ChatBody, Exchange
from workflows.serve.http.errors import Refusal
from workflows.serve.routes.answers import STREAM, answer, outcome_of, stream
from workflows.serve.routes.parameters import Id, Key, Limit, Me, Served, router_for
from workflows.serve.service import SUPPORT
from workflows.serve.tasks.task import Task
from workflows.support.tickets import Ticket, Tickets

router = router_for("conversations")


@router.post("/ask", response_model=Answer)
async def ask(body: AskBody, request: Request, service: Served, me: Me, key: Key = None) -> Response:
    """An answer with its clauses quoted, from the documents that the caller's roles may read."""
    if service.asking is None:
        raise Refusal(404, "This server has no policy index. Its operator can give one with --index.")
    service.desk.require_ready()
    task = Task(kind="ask", user=me, body=body.model_dump(mode="json"))
    task.known = await service.asking.cached(task)
    return answer(await outcome_of(request, service, task, key))


@router.post("/chat/stream", **STREAM)
async def chat(body: ChatBody, request: Request, service: Served, me: Me, key: Key = None) -> Response:
    """One turn. If a call needs approval, the stream ends with `approval` and `done`, and the turn waits."""
    if not body.message.strip():
        raise Refusal(422, "The message is empty.")
    service.desk.require_ready()
    return await stream(request, service, Task(kind="chat", user=me, body=body.model_dump()), key)


@router.get("/conversations")
def list_conversations(service: Served, me: Me, limit: Limit = 100) -> list[str]:
    """Their ids, the last used first."""
    return service.store.conversations.ids(user=me.id)[:limit]


@router.get("/conversations/{id}")
def get_conversation(id: Id, service: Served, me: Me) -> list[Exchange]:
    """Its turns, with each call as it stands now."""
    if not (turns := service.chatting.exchanges(id, me)):
        raise Refusal(404, f"There is no conversation {id}.")
    return [Exchange(**turn.model_dump(), calls=[Call(**call.model_dump()) for call in turn.calls]) for turn in turns]


@router.get("/tickets")
def list_tickets(service: Served, me: Me, limit: Limit = 100) -> list[Ticket]:
    """The caller's own, or with the role `support` everyone's. The newest first."""
    return Tickets(service.store).list(None if SUPPORT in me.roles else me.id)[::-1][:limit]
