"""A task → its response, as one JSON body or as a stream of events."""

from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Any, TypeVar

from fastapi import Request, Response
from fastapi.responses import JSONResponse
from sse_starlette import EventSourceResponse
from starlette.types import Receive, Scope, Send

from workflows.runs.store.tables import encode
from workflows.serve.http.errors import ApiError
from workflows.serve.service import Service
from workflows.serve.tasks.progress import TaskProgress
from workflows.serve.tasks.running import unless_stopped
from workflows.serve.tasks.task import Task, TaskOutcome

T = TypeVar("T")
EventsOf = Callable[[TaskProgress], AsyncIterator[Any]]
"""The data of each event of a stream. A string is sent as it is, and anything else as JSON."""

STREAM: dict[str, Any] = {
    "response_class": Response,
    "responses": {
        200: {
            "description": 'Server-sent events, each `{"type": …}`: `start`, then any of `token`, `withdraw`, '
            "`partial`, `tool_call`, `tool_result` and `approval`, and last `done` or `error`.",
            "content": {"text/event-stream": {}},
        }
    },
}
_SECONDS_TO_READ = 60.0
# JSON lets these stand in a string, but some clients end a line at them.
_LINE_ENDS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}


async def outcome_of(request: Request, service: Service, task: Task, key: str | None) -> TaskOutcome:
    return await while_connected(request, service.admission.run(task, key))


def json_response(outcome: TaskOutcome) -> Response:
    if outcome.status >= 400:
        return JSONResponse(outcome.body, outcome.status, ApiError(outcome.status, "").headers)
    headers = {"X-Cache": "hit" if outcome.cached else "miss"}
    return Response(encode(outcome.body), outcome.status, headers, "application/json")


async def stream_response(
    request: Request, service: Service, task: Task, key: str | None, events_of: EventsOf = TaskProgress.events
) -> Response:
    return _EventStream(service, await while_connected(request, service.admission.submit(task, key)), events_of)


class _EventStream(EventSourceResponse):
    def __init__(self, service: Service, progress: TaskProgress, events_of: EventsOf) -> None:
        async def events() -> AsyncIterator[bytes]:
            async for event in events_of(progress):
                data = event if isinstance(event, str) else encode(event).translate(_LINE_ENDS)
                yield f"data: {data}\n\n".encode()

        super().__init__(events(), ping=service.settings.heartbeat, sep="\n", send_timeout=_SECONDS_TO_READ)
        self._admission, self._progress = service.admission, progress

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self._admission.listening(self._progress):
            await super().__call__(scope, receive, send)


async def while_connected(request: Request, work: Coroutine[Any, Any, T]) -> T:
    """The body has been read, so the next thing to come from the client is its leaving."""
    return await unless_stopped(work, request.receive(), "The client hung up.")
