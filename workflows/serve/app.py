"""The FastAPI application: the routes behind the gate, and one form for every error."""

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from workflows.serve.http.errors import EXPLAINED, Refusal
from workflows.serve.http.middleware import Gate, refused
from workflows.serve.routes import conversations, decisions, extraction, operations, runs
from workflows.serve.service import Service

_ABOUT = 'Text in, typed data and guarded tool calls out. Every refusal is `{"error": "a sentence"}`.'


def app_for(service: Service) -> ASGIApp:
    app = FastAPI(title="Tenon", version="1", description=_ABOUT, docs_url=None, redoc_url=None, redirect_slashes=False)
    app.state.service = service
    for routes in (extraction, conversations, decisions, runs, operations):
        app.include_router(routes.router)
    app.mount("/page", StaticFiles(directory=operations.PAGE))
    app.mount("/swagger", StaticFiles(directory=operations.SWAGGER))
    for kind in (Refusal, HTTPException, RequestValidationError, *EXPLAINED):
        app.add_exception_handler(kind, _explain)
    app.add_exception_handler(Exception, _apologise)
    return Gate(app, service.callers, service.settings.allowed_hosts, service.metrics)


async def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        allowed = {"Allow": _methods_of(request)} if error.status_code == 405 else None
        return JSONResponse({"error": f"{error.detail}."}, error.status_code, allowed)
    if isinstance(error, RequestValidationError):
        problems = [f"{_place(one['loc'])}: {one['msg']}" for one in error.errors()[:5]]
        return refused(Refusal(422, "; ".join(problems) + "."))
    return refused(Refusal.of(error))


async def _apologise(request: Request, error: Exception) -> Response:
    """Starlette raises the error again afterwards, and uvicorn logs it."""
    return refused(Refusal(500, "The server failed. Its log has the cause."))


def _methods_of(request: Request) -> str:
    """Starlette names only those of the first route with this path."""
    described = request.app.openapi()["paths"].get(getattr(request.scope.get("route"), "path", None), ["get"])
    return ", ".join(described).upper()


def _place(parts: tuple[str | int, ...]) -> str:
    return "/".join(str(part)[:80] for part in parts[1:] or parts)
