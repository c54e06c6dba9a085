"""Questions to the policy index, turns of the agent, and its tickets."""

import asyncio
from contextlib import suppress
from typing import Annotated

from fastapi import Header, Request, Response

from workflows.ask.answer import Answer
from workflows.serve.conversations import exchange_response, summaries
from workflows.serve.http.bodies import AskBody, ChatBody, ConversationResponse, ExchangeResponse
from workflows.serve.http.errors import ApiError
from workflows.serve.routes.parameters import Id, KeyHeader, Limit, Search, ServiceDep, UserDep, router_for
from workflows.serve.routes.responses import STREAM, json_response, outcome_of, stream_response
from workflows.serve.service import SUPPORT
from workflows.serve.tasks.task import Task
from workflows.support.tickets import Ticket, Tickets

router = router_for("conversations")

_SECONDS_TO_STOP = 10.0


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


@router.post("/chat/stop", status_code=204)
async def stop_chat(service: ServiceDep, me: UserDep, key: Annotated[str, Header(alias="Idempotency-Key")]) -> None:
    """Stop the model in the turn that was sent with this key. This waits up to 10 s for the turn to end."""
    with suppress(TimeoutError):
        await asyncio.wait_for(service.admission.stop(me.id, key), _SECONDS_TO_STOP)


@router.get("/conversation-summaries")
def summarize_conversations(
    service: ServiceDep, me: UserDep, limit: Limit = 100, search: Search = ""
) -> list[ConversationResponse]:
    """The caller's conversations, the last used first, each with what last came of it."""
    return summaries(service.store, me, search, limit)


@router.get("/conversations")
def list_conversations(service: ServiceDep, me: UserDep, limit: Limit = 100) -> list[str]:
    """Their ids, the last used first."""
    return service.store.conversations.ids(user=me.id)[:limit]


@router.get("/conversations/{id}")
def get_conversation(id: Id, service: ServiceDep, me: UserDep) -> list[ExchangeResponse]:
    """Its turns, with each call as it stands now."""
    if not (turns := service.chat.exchanges(id, me)):
        raise ApiError(404, f"There is no conversation {id}.")
    return [exchange_response(turn, service.chat.approvals_of(turn)) for turn in turns]


@router.get("/tickets")
def list_tickets(service: ServiceDep, me: UserDep, limit: Limit = 100) -> list[Ticket]:
    """The caller's own, or with the role `support` everyone's. The newest first."""
    return Tickets(service.store).list(None if SUPPORT in me.roles else me.id)[::-1][:limit]
