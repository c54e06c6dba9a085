"""Health, metrics, the web page and the API's own documentation."""

import asyncio
from contextlib import suppress
from importlib.resources import files
from pathlib import Path

from fastapi import APIRouter, Response
from fastapi.responses import FileResponse, JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from workflows.render.environment import asset_hash
from workflows.runs.errors import StoreError
from workflows.serve.http.bodies import ErrorResponse, HealthResponse
from workflows.serve.routes.parameters import ServiceDep, UserDep

PAGE = Path(__file__).parents[1] / "page"
SWAGGER = Path(str(files("fastapi_offline") / "static"))

router = APIRouter(tags=["operations"], generate_unique_id_function=lambda route: route.name)


@router.get(
    "/health", response_model=HealthResponse, responses={503: {"model": HealthResponse, "description": "Not ready"}}
)
async def health(service: ServiceDep) -> Response:
    """200 only while the model is ready and the server takes work. It needs no key."""
    return JSONResponse({"status": service.health}, 200 if service.health == "ready" else 503)


@router.get(
    "/metrics",
    response_class=Response,
    responses={200: {"content": {"text/plain": {}}}, 401: {"model": ErrorResponse}, 429: {"model": ErrorResponse}},
)
async def metrics(service: ServiceDep, me: UserDep) -> Response:
    """This replica's figures, for Prometheus. Any key may read them."""
    figures, slots = service.metrics, service.admission.slots
    figures.ready.set(service.health == "ready")
    figures.running.set(slots.taken)
    figures.queue.labels("requests").set(slots.waiting)
    with suppress(StoreError):
        figures.queue.labels("jobs").set(await asyncio.to_thread(service.store.jobs.backlog))
    return Response(generate_latest(figures.registry), media_type=CONTENT_TYPE_LATEST)


@router.get("/", include_in_schema=False)
async def page() -> Response:
    return _page("index.html")


@router.get("/docs", include_in_schema=False)
async def docs() -> Response:
    return _page("docs.html")


def _page(name: str) -> Response:
    # A run's diagram is shown in a frame, which inherits this policy, and has its script and styles inline.
    policy = (
        f"default-src 'none'; script-src 'self' 'sha256-{asset_hash('page.js')}'; style-src 'self' 'unsafe-inline'; "
        "img-src 'self' data:; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    )
    return FileResponse(PAGE / name, headers={"Content-Security-Policy": policy})
