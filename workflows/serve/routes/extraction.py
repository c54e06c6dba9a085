"""Extracting from one text, and batch jobs."""

import asyncio
from typing import Annotated

from fastapi import Query, Request, Response

from workflows.agent.user import User
from workflows.runs.store.jobs import Job
from workflows.serve.http.bodies import ExtractBody, JobBody, JobTextBody, RecordResponse
from workflows.serve.http.errors import ApiError
from workflows.serve.routes.parameters import Id, KeyHeader, Limit, ServiceDep, UserDep, router_for
from workflows.serve.routes.responses import STREAM, json_response, outcome_of, stream_response
from workflows.serve.service import Service
from workflows.serve.settings import MAX_JOB_TEXTS
from workflows.serve.tasks.task import Task

router = router_for("extraction")


@router.post("/extract", response_model=RecordResponse)
async def extract(
    body: ExtractBody, request: Request, service: ServiceDep, me: UserDep, key: KeyHeader = None
) -> Response:
    """A valid value with its sources. If no attempt is valid, the status is 422 and the record has an `error`."""
    return json_response(await outcome_of(request, service, await _task(service, me, body), key))


@router.post("/extract/stream", **STREAM)
async def stream_extraction(
    body: ExtractBody, request: Request, service: ServiceDep, me: UserDep, key: KeyHeader = None
) -> Response:
    """The same, with `partial` events while the model writes. They are previews, and are not validated."""
    return await stream_response(request, service, await _task(service, me, body), key)


@router.post("/jobs", status_code=202, response_model=Job)
async def start_job(
    body: JobBody, request: Request, service: ServiceDep, me: UserDep, key: KeyHeader = None
) -> Job | Response:
    """Extract from many texts in the background. Once this has answered, the job outlives the server."""
    service.admission.require_ready()
    if (waiting := await asyncio.to_thread(service.store.jobs.backlog, me.id)) >= service.settings.max_backlog:
        raise ApiError(429, f"Your jobs have {waiting:,} texts still to do. Wait for them, or cancel some.", 60)
    await service.extraction.workflow(options := await service.extraction.resolved(body.options()))
    rows = [
        one.model_dump() if isinstance(one, JobTextBody) else {"id": number, "text": one}
        for number, one in enumerate(body.texts, 1)
    ]
    task = Task(kind="job", user=me, body={"options": options, "rows": rows})
    outcome = await outcome_of(request, service, task, key)
    if outcome.status >= 400:
        return json_response(outcome)
    return await asyncio.to_thread(service.store.jobs.get, outcome.body["id"], me.id)


@router.get("/jobs")
def list_jobs(service: ServiceDep, me: UserDep, limit: Limit = 20) -> list[Job]:
    """The newest first."""
    return service.store.jobs.latest(me.id, limit)


@router.get("/jobs/{id}")
def get_job(id: Id, service: ServiceDep, me: UserDep) -> Job:
    return service.store.jobs.get(id, me.id)


@router.get("/jobs/{id}/results")
def get_results(
    id: Id,
    service: ServiceDep,
    me: UserDep,
    offset: Annotated[int, Query(ge=0, le=MAX_JOB_TEXTS)] = 0,
    limit: Limit = 1000,
) -> list[RecordResponse]:
    """The records of `limit` texts from `offset` on, in input order. Texts that are not done yet are left out."""
    service.store.jobs.get(id, me.id)
    return [RecordResponse(**record) for record in service.store.jobs.records(id, offset, limit)]


@router.post("/jobs/{id}/cancel")
def cancel_job(id: Id, service: ServiceDep, me: UserDep) -> Job:
    """Texts that have not begun are left out. The results so far stay."""
    service.store.jobs.cancel(id, me.id)
    return service.store.jobs.get(id, me.id)


async def _task(service: Service, user: User, body: ExtractBody) -> Task:
    service.admission.require_ready()
    options = await service.extraction.resolved(body.options())
    task = Task(kind="extract", user=user, body={"text": body.text, "options": options})
    task.known = await service.extraction.cached(task)
    return task
