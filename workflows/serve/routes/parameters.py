"""What the routes take besides a body, and the errors that they all can give."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header, Path, Query, Request
from fastapi.requests import HTTPConnection
from fastapi.security import HTTPBearer

from workflows.agent.user import User
from workflows.serve.http.bodies import ID, NAME, ErrorResponse
from workflows.serve.service import Service


class _BearerUser(HTTPBearer):
    """The middleware has checked the key. This hands its user to a route, and tells OpenAPI of the header."""

    async def __call__(self, request: HTTPConnection) -> Any:
        return request.scope["user"]


async def _service(request: Request) -> Any:
    return request.app.state.service


UserDep = Annotated[User, Depends(_BearerUser(scheme_name="key", description="An API key, or the owner's key."))]
ServiceDep = Annotated[Service, Depends(_service)]
Id = Annotated[str, Path(pattern=ID)]
Name = Annotated[str, Path(pattern=NAME)]
Limit = Annotated[int, Query(ge=1, le=1000)]
Search = Annotated[str, Query(max_length=200, description="Only those that hold all of these words.")]
KeyHeader = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        min_length=1,
        max_length=255,
        description="The same request with the same key joins the first one's run, or gets its result.",
    ),
]

_ERRORS = {
    400: "The body is not JSON",
    401: "No valid API key",
    403: "From another site's page, or not allowed for this user",
    404: "There is no such thing, or it is someone else's",
    409: "It has been settled already, or the idempotency key belongs to another request",
    413: "The body is too large",
    415: "The body's type is not application/json",
    422: "The request cannot be used, or no attempt gave a valid value",
    429: "Too many requests; see Retry-After",
    502: "The model failed",
    503: "The model or the store is not ready; see Retry-After",
    504: "The run took too long",
}


def router_for(tag: str) -> APIRouter:
    errors: dict[int | str, dict[str, Any]] = {
        status: {"description": why, "content": {"application/json": {"schema": ErrorResponse.model_json_schema()}}}
        for status, why in _ERRORS.items()
    }
    return APIRouter(prefix="/v1", tags=[tag], responses=errors, generate_unique_id_function=lambda one: one.name)
