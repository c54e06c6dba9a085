"""The caller, their runs, and the runs' diagrams."""

from functools import partial
from typing import Annotated

from fastapi import Query
from fastapi.responses import HTMLResponse

from workflows.agent.user import User
from workflows.core.privacy import hide_addresses
from workflows.core.trace import MessageRecord, RunStatus
from workflows.draw.page import page_of
from workflows.extract.workflow import shape_of_workflow
from workflows.runs.errors import NotFoundError
from workflows.runs.run_record import RunRecord
from workflows.runs.store.traces import RunSummary
from workflows.serve.http.bodies import ID, CallerResponse
from workflows.serve.routes.parameters import Id, Limit, Search, ServiceDep, UserDep, router_for
from workflows.serve.service import REVIEWER, TRAINER, Service
from workflows.shape.kinds import ready_made

router = router_for("runs")

_LIBRARY_EVENTS = ("StepFailedEvent", "StopEvent")
_HIDDEN_PROMPT = "This prompt may hold other people's texts. Only a reviewer or a trainer can read it."


@router.get("/me")
async def get_caller(service: ServiceDep, me: UserDep) -> CallerResponse:
    """Whose key this is, and what the server has to offer."""
    return CallerResponse(
        user=me.id,
        roles=me.roles,
        signed_in=True,
        model=service.model.name and hide_addresses(service.model.name),
        schemas=list(ready_made()),
        default_schema=(service.extraction.own or shape_of_workflow(service.extraction.default)).name,
        has_index=service.ask is not None,
    )


@router.get("/runs")
def list_runs(
    service: ServiceDep,
    me: UserDep,
    limit: Limit = 50,
    search: Search = "",
    status: RunStatus | None = None,
    before: Annotated[str | None, Query(pattern=ID, description="The last run of the page before.")] = None,
) -> list[RunSummary]:
    """The caller's own, the newest first."""
    return service.store.runs.summaries(user=me.id, limit=limit, search=search, status=status, before=before)


@router.get("/runs/{id}", response_model=dict[str, object])
def get_run(id: Id, service: ServiceDep, me: UserDep) -> dict[str, object]:
    """Every step, with its events, prompts and replies."""
    return _run(service, me, id).model_dump(mode="json")


@router.get("/runs/{id}/diagram", response_class=HTMLResponse)
def draw_run(id: Id, service: ServiceDep, me: UserDep) -> HTMLResponse:
    """The run as one HTML page that needs no network."""
    page = page_of(id, partial(_run, service, me))
    return HTMLResponse(page, headers={"Content-Security-Policy": "sandbox allow-scripts"})


def _run(service: Service, user: User, id: str) -> RunRecord:
    try:
        run = service.store.runs.load(id, user=user.id)
    except NotFoundError:
        raise NotFoundError(f"There is no run {id}.") from None  # Without the store's name.
    run.options.pop("index", None)
    _hide_the_operators_details(run)
    if not {REVIEWER, TRAINER} & set(user.roles):
        _hide_examples(run)
    return run


def _hide_examples(run: RunRecord) -> None:
    """Examples are other people's texts. An extraction says if it has any, but the operator's own code does not."""
    if run.options.get("examples") == []:
        return
    run.options.pop("examples", None)
    start = run.input.name if run.input else None
    for step in run.steps:
        if start == "QuestionEvent" or (start == "MessageEvent" and step.name == "think"):
            continue  # These prompts hold the caller's own conversation, or policies that they may read.
        for call in step.calls:
            call.messages = [MessageRecord(role="system", content=_HIDDEN_PROMPT)]


def _hide_the_operators_details(run: RunRecord) -> None:
    """The server's paths, code and addresses stand in errors, and in the name of a model that was given as a URL."""
    errors = [run.error, *(step.error for step in run.steps), *(call.error for call in run.model_calls())]
    for error in filter(None, [*errors, *(action.error for step in run.steps for action in step.actions)]):
        error.traceback, error.message = "", hide_addresses(error.message)
    for call in run.model_calls():
        call.model = hide_addresses(call.model)
    events = [
        event.data for step in run.steps for event in (step.input, *step.outputs) if event.name in _LIBRARY_EVENTS
    ]
    for record in (*run.models, run.result, *events, *(data.get("result") for data in events)):
        if isinstance(record, dict):
            texts = [name for name in ("name", "model", "exception") if isinstance(record.get(name), str)]
            record.update({name: hide_addresses(record[name]) for name in texts})
