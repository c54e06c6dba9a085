"""/v1/chat/completions and /v1/models."""

import asyncio
import time
from collections.abc import AsyncIterator
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse

from workflows.core.settings import default_model
from workflows.serve.http.errors import ApiError
from workflows.serve.openai.bodies import CompletionBody
from workflows.serve.routes.parameters import KeyHeader, ServiceDep, UserDep
from workflows.serve.routes.responses import outcome_of, stream_response
from workflows.serve.service import Service
from workflows.serve.tasks.progress import TaskProgress
from workflows.serve.tasks.task import Task

ALIAS = "tenon"
_STARTED = int(time.time())
_ERROR = {"description": 'OpenAI\'s form: `{"error": {"message", "type", "param", "code"}}`'}

router = APIRouter(
    prefix="/v1",
    tags=["openai"],
    responses={"4XX": _ERROR, "5XX": _ERROR},
    generate_unique_id_function=lambda route: route.name,
)


@router.get("/models")
async def list_models(service: ServiceDep, me: UserDep) -> dict[str, Any]:
    """The one model that this server runs."""
    return {"object": "list", "data": [_model(service, ALIAS)]}


@router.get("/models/{name:path}")
async def get_model(name: str, service: ServiceDep, me: UserDep) -> dict[str, Any]:
    return _model(service, name)


@router.post("/chat/completions", responses={200: {"content": {"text/event-stream": {}}}})
async def create_completion(
    body: CompletionBody, request: Request, service: ServiceDep, me: UserDep, key: KeyHeader = None
) -> Response:
    """JSON and tool calls are validated, and an `x-verbatim` value must stand in a user's or a tool's message."""
    model = _model(service, body.model)["id"]
    await asyncio.to_thread(body.check)
    task = Task(kind="completion", user=me, body=body.model_dump(mode="json", by_alias=True, exclude_unset=True))
    if body.stream:
        with_usage = bool(body.stream_options and body.stream_options.include_usage)
        return await stream_response(request, service, task, key, lambda begun: _chunks(begun, model, with_usage))
    outcome = await outcome_of(request, service, task, key)
    if outcome.status >= 400:
        raise _error(outcome.status, outcome.body)
    return JSONResponse(outcome.body)


def _model(service: Service, name: str) -> dict[str, Any]:
    service.admission.require_ready()
    if name not in (ALIAS, service.model.name, service.settings.llm or default_model()):
        message = f'This server has no model "{name[:200]}". Use "{service.model.name}", or "{ALIAS}".'
        raise ApiError(404, message, param="model", code="model_not_found")
    return {"id": service.model.name, "object": "model", "created": _STARTED, "owned_by": ALIAS}


def _error(status: int, failure: dict[str, Any]) -> ApiError:
    return ApiError(status, failure["error"], param=failure.get("param"), code=failure.get("code"))


async def _chunks(progress: TaskProgress, model: str, with_usage: bool) -> AsyncIterator[Any]:
    head = {"id": f"chatcmpl-{progress.task.run_id}", "created": int(time.time()), "model": model}
    head["object"], sent = "chat.completion.chunk", 0

    def chunk(delta: dict[str, Any], **more: Any) -> dict[str, Any]:
        return head | {"choices": [{"index": 0, "delta": delta, "logprobs": None, "finish_reason": None, **more}]}

    async for event in progress.events():
        if event["type"] == "start":
            yield chunk({"role": "assistant", "content": ""})
        elif event["type"] == "token":
            sent += len(event["content"])
            yield chunk({"content": event["content"]})
        elif event["type"] == "error":
            yield _error(event["status"], event).openai_body()
        else:
            (choice,) = event["result"]["choices"]
            if rest := (choice["message"]["content"] or "")[sent:]:
                yield chunk({"content": rest})
            for index, call in enumerate(choice["message"].get("tool_calls", [])):
                yield chunk({"tool_calls": [{"index": index, **call}]})
            yield chunk({}, finish_reason=choice["finish_reason"], logprobs=choice["logprobs"])
            if with_usage:
                yield head | {"choices": [], "usage": event["result"]["usage"]}
    yield "[DONE]"
