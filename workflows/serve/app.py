"""The FastAPI application: the routes behind the security middleware, and one form for every error."""

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.routing import Route
from starlette.types import ASGIApp

from workflows.serve.http.errors import INTERNAL_ERROR, KNOWN_ERRORS, ApiError, speaks_openai
from workflows.serve.http.middleware import SecurityMiddleware
from workflows.serve.mcp.routes import MCPEndpoint
from workflows.serve.openai import routes as openai
from workflows.serve.routes import (
    conversations,
    decisions,
    extraction,
    extractors,
    jobs,
    operations,
    review,
    runs,
    schemas,
)
from workflows.serve.service import Service

_ABOUT = 'Text in, typed data and guarded tool calls out. A refusal is `{"error": "a sentence"}`.'


def app_for(service: Service) -> ASGIApp:
    app = FastAPI(title="Tenon", version="1", description=_ABOUT, docs_url=None, redoc_url=None, redirect_slashes=False)
    app.state.service = service
    for routes in (extraction, jobs, schemas, extractors, review, conversations, decisions, runs, openai, operations):
        app.include_router(routes.router)
    app.router.routes.append(Route("/mcp", MCPEndpoint(service)))
    app.mount("/page", StaticFiles(directory=operations.PAGE))
    app.mount("/swagger", StaticFiles(directory=operations.SWAGGER))
    for kind in (ApiError, HTTPException, RequestValidationError, *KNOWN_ERRORS):
        app.add_exception_handler(kind, _known_error)
    app.add_exception_handler(Exception, _internal_error)
    return SecurityMiddleware(app, service.auth, service.settings.allowed_hosts, service.metrics)


async def _known_error(request: Request, error: Exception) -> Response:
    path = request.scope["path"]
    if isinstance(error, HTTPException):
        refusal = ApiError(error.status_code, f"{error.detail.rstrip('.')}.")
        refusal.headers |= {"Allow": _methods_of(request)} if error.status_code == 405 else {}
        return refusal.response(path)
    if isinstance(error, RequestValidationError):
        problems = [f"{_place(one['loc'])}: {one['msg']}" for one in error.errors()[:5]]
        param = _place(error.errors()[0]["loc"][:2])
        return ApiError(400 if speaks_openai(path) else 422, "; ".join(problems) + ".", param=param).response(path)
    return ApiError.of(error).response(path)


async def _internal_error(request: Request, error: Exception) -> Response:
    """Starlette raises the error again afterwards, and uvicorn logs it."""
    return ApiError(500, INTERNAL_ERROR).response(request.scope["path"])


def _methods_of(request: Request) -> str:
    """Starlette names only those of the first route with this path."""
    described = request.app.openapi()["paths"].get(getattr(request.scope.get("route"), "path", None), ["get"])
    return ", ".join(described).upper()


def _place(parts: tuple[str | int, ...]) -> str:
    return "/".join(str(part)[:80] for part in parts[1:] or parts)
