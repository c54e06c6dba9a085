"""Extracting from one text, and batch jobs."""

import asyncio
from typing import Annotated

from fastapi import Query, Request, Response

from workflows.agent.user import User
from workflows.runs.store.jobs import Job
from workflows.serve.http.bodies import ExtractBody, JobBody, Record, Row
from workflows.serve.http.errors import Refusal
from workflows.serve.routes.answers import STREAM, answer, outcome_of, stream
from workflows.serve.routes.parameters import Id, Key, Limit, Me, Served, router_for
from workflows.serve.service import Service
from workflows.serve.settings import MAX_JOB_TEXTS
from workflows.serve.tasks.task import Task

router = router_for("extraction")


@router.post("/extract", response_model=Record)
async def extract(body: ExtractBody, request: Request, service: Served, me: Me, key: Key = None) -> Response:
    """A valid value with its sources. If no attempt is valid, the status is 422 and the record has an `error`."""
    return answer(await outcome_of(request, service, await _task(service, me, body), key))


@router.post("/extract/stream", **STREAM)
async def stream_extraction(body: ExtractBody, request: Request, service: Served, me: Me, key: Key = None) -> Response:
    """The same, with `partial` events while the model writes. They are previews, and are not validated."""
    return await stream(request, service, await _task(service, me, body), key)


@router.post("/jobs", status_code=202, response_model=Job)
async def start_job(body: JobBody, request: Request, service: Served, me: Me, key: Key = None) -> Job | Response:
    """Extract from many texts in the background. Once this has answered, the job outlives the server."""
    service.desk.require_ready()
    if (waiting := await asyncio.to_thread(service.store.jobs.backlog, me.id)) >= service.settings.max_backlog:
        raise Refusal(429, f"Your jobs have {waiting:,} texts still to do. Wait for them, or cancel some.", 60)
    await service.extracting.workflow(options := body.options())
    rows = [
        one.model_dump() if isinstance(one, Row) else {"id": number, "text": one}
        for number, one in enumerate(body.texts, 1)
    ]
    task = Task(kind="job", user=me, body={"options": options, "rows": rows})
    outcome = await outcome_of(request, service, task, key)
    if outcome.status >= 400:
        return answer(outcome)
    return await asyncio.to_thread(service.store.jobs.get, outcome.body["id"], me.id)


@router.get("/jobs")
def list_jobs(service: Served, me: Me, limit: Limit = 20) -> list[Job]:
    """The newest first."""
    return service.store.jobs.latest(me.id, limit)


@router.get("/jobs/{id}")
def get_job(id: Id, service: Served, me: Me) -> Job:
    return service.store.jobs.get(id, me.id)


@router.get("/jobs/{id}/results")
def get_results(
    id: Id, service: Served, me: Me, offset: Annotated[int, Query(ge=0, le=MAX_JOB_TEXTS)] = 0, limit: Limit = 1000
) -> list[Record]:
    """The records of `limit` texts from `offset` on, in input order. Texts that are not done yet are left out."""
    service.store.jobs.get(id, me.id)
    return [Record(**record) for record in service.store.jobs.records(id, offset, limit)]


@router.post("/jobs/{id}/cancel")
def cancel_job(id: Id, service: Served, me: Me) -> Job:
    """Texts that have not begun are left out. The results so far stay."""
    service.store.jobs.cancel(id, me.id)
    return service.store.jobs.get(id, me.id)


async def _task(service: Service, user: User, body: ExtractBody) -> Task:
    service.desk.require_ready()
    task = Task(kind="extract", user=user, body={"text": body.text, "options": body.options()})
    task.known = await service.extracting.cached(task)
    return task
