"""The caller, their runs, and the runs' diagrams."""

from fastapi.responses import HTMLResponse

from workflows.agent.user import User
from workflows.draw.page import page_of
from workflows.runs.errors import NotFoundError
from workflows.runs.run_record import RunRecord
from workflows.runs.store.traces import RunSummary
from workflows.serve.http.bodies import CallerResponse
from workflows.serve.http.errors import ApiError
from workflows.serve.routes.parameters import Id, Limit, ServiceDep, UserDep, router_for
from workflows.serve.service import Service
from workflows.shape.kinds import ready_made

router = router_for("runs")


@router.get("/me")
async def get_caller(service: ServiceDep, me: UserDep) -> CallerResponse:
    """Whose key this is, and what the server has to offer."""
    return CallerResponse(
        user=me.id,
        roles=me.roles,
        signed_in=not service.auth.is_open,
        model=service.model.name,
        schemas=list(ready_made()),
        default_schema=service.extraction.default.shape.name,
        has_index=service.ask is not None,
    )


@router.get("/runs")
def list_runs(service: ServiceDep, me: UserDep, limit: Limit = 50) -> list[RunSummary]:
    """The caller's own, the newest first."""
    return service.store.runs.summaries(user=me.id, limit=limit)


@router.get("/runs/{id}", response_model=dict[str, object])
def get_run(id: Id, service: ServiceDep, me: UserDep) -> dict[str, object]:
    """Every step, with its events, prompts and replies."""
    return _run(service, me, id).model_dump(mode="json")


@router.get("/runs/{id}/diagram", response_class=HTMLResponse)
def draw_run(id: Id, service: ServiceDep, me: UserDep) -> HTMLResponse:
    """The run as one HTML page that needs no network."""
    return HTMLResponse(page_of(_run(service, me, id)), headers={"Content-Security-Policy": "sandbox allow-scripts"})


def _run(service: Service, user: User, id: str) -> RunRecord:
    try:
        run = service.store.runs.load(id, user=user.id)
    except NotFoundError:
        raise ApiError(404, f"There is no run {id}.") from None
    errors = [run.error, *(step.error for step in run.steps), *(call.error for call in run.model_calls())]
    for error in filter(None, [*errors, *(action.error for step in run.steps for action in step.actions)]):
        error.traceback = ""  # The server's paths and code are the operator's.
    run.options.pop("index", None)
    return run
