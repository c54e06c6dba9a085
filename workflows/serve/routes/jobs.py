"""Batch jobs: starting one from texts or files, following it, and taking its results."""

import asyncio
import tempfile
from pathlib import Path, PurePath
from typing import Annotated, Literal
from urllib.parse import quote

import fastapi
from fastapi import Depends, Query, Request, Response
from pydantic import BaseModel, Field, StrictBool, StrictInt

from workflows.agent.turn import digest
from workflows.agent.user import User
from workflows.core.errors import FieldError, MissingExtraError
from workflows.core.pointer import to_json
from workflows.extract.workflow import shape_of_workflow
from workflows.runs.errors import CorrectionsError
from workflows.runs.store.jobs import Job
from workflows.serve.files.reading import TablePreview, job_rows, preview_of
from workflows.serve.files.results import JobResults, TableResponse, response_fields
from workflows.serve.http.bodies import Body, ExtractionOptionsBody, JobBody, JobTextBody, RecordResponse
from workflows.serve.http.errors import ApiError
from workflows.serve.routes.parameters import Id, KeyHeader, Limit, ServiceDep, UserDep, router_for
from workflows.serve.routes.responses import outcome_of, while_connected
from workflows.serve.routes.uploads import TAKES_FILES, Upload, UploadDep, multipart_post
from workflows.serve.service import Service
from workflows.serve.settings import MAX_JOB_TEXTS
from workflows.serve.tasks.task import NewJob, Task

router = router_for("jobs")

_SECONDS_BETWEEN_LOOKS = 0.25
_NAME_CHARACTERS = 80
_MEDIA_TYPES = {
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "csv": "text/csv",
    "jsonl": "application/jsonl",
    "parquet": "application/vnd.apache.parquet",
}
Offset = Annotated[int, Query(ge=0, le=MAX_JOB_TEXTS)]


class RowsBody(Body):
    rows: list[Annotated[StrictInt, Field(ge=0, lt=MAX_JOB_TEXTS)]] = Field(
        min_length=1, max_length=1000, description="Their positions in the job, from 0."
    )
    waits: StrictBool = Field(
        default=True, description="With false, the rows can be corrected but do not join the queue."
    )


class QueuedResponse(BaseModel):
    items: list[str | None] = Field(description="Each row's review item. A row that has no text gets none.")


class RowResponse(RecordResponse):
    text: str | None
    review_reasons: list[FieldError] = Field(default=[])
    review_item: str | None


def _results(id: Id, service: ServiceDep, me: UserDep) -> JobResults:
    return JobResults(service.store, id, me.id, shape_of_workflow(service.extraction.default))


ResultsDep = Annotated[JobResults, Depends(_results)]


@multipart_post(router, "/jobs", status_code=202)
async def start_job_from_files(
    upload: UploadDep, request: Request, service: ServiceDep, me: UserDep, key: KeyHeader = None
) -> Job:
    return await _start_from_files(upload, request, service, me, key)


@router.post("/jobs", status_code=202, openapi_extra=TAKES_FILES)
async def start_job(body: JobBody, request: Request, service: ServiceDep, me: UserDep, key: KeyHeader = None) -> Job:
    """Extract from many texts or files in the background. Once this has answered, the job outlives the server."""
    job = await _new_job(body, service, me)
    job.rows = [
        one.model_dump() if isinstance(one, JobTextBody) else {"id": number, "text": one}
        for number, one in enumerate(body.texts, 1)
    ]
    return await _start(job, request, service, me, key)


@router.post("/columns", openapi_extra=TAKES_FILES)
def preview_table(upload: UploadDep, me: UserDep) -> TablePreview:
    """The columns and the first rows of a table, to choose a job's `column` from. Nothing is kept."""
    return preview_of(upload.files[0], upload.form)


@router.get("/jobs")
def list_jobs(service: ServiceDep, me: UserDep, limit: Limit = 20) -> list[Job]:
    """The newest first."""
    return service.store.jobs.latest(me.id, limit)


@router.get("/jobs/{id}")
def get_job(id: Id, service: ServiceDep, me: UserDep) -> Job:
    return service.store.jobs.get(id, me.id)


@router.delete("/jobs/{id}", status_code=204)
def delete_job(id: Id, service: ServiceDep, me: UserDep, force: bool = False) -> None:
    """Its results, files, runs and review items go too. If reviewers have settled any on a value, it needs `force`."""
    service.store.flush()
    try:
        service.store.jobs.delete(id, me.id, force=force)
    except CorrectionsError as error:
        raise ApiError(409, f"{error} To delete them too, send force=true.") from None


@router.get("/jobs/{id}/results")
def get_results(results: ResultsDep, offset: Offset = 0, limit: Limit = 1000) -> list[RecordResponse]:
    """The records of `limit` texts from `offset` on, in input order. Texts that are not done yet are left out."""
    return [RecordResponse(**response_fields(row, result)) for row, result in results.rows(offset, limit)]


@router.get("/jobs/{id}/table")
def get_table(results: ResultsDep, offset: Offset = 0) -> TableResponse:
    """Every row from `offset` on that is done, in a short form for display."""
    return results.table(offset)


@router.get("/jobs/{id}/rows/{number}")
def get_row(results: ResultsDep, number: Annotated[int, fastapi.Path(ge=0, lt=MAX_JOB_TEXTS)]) -> RowResponse:
    """One record, with its whole text."""
    for row, result in results.rows(number, 1):
        item = row.review_item if row.review_status else None
        return RowResponse(
            **response_fields(row, result),
            text=results.text(row),
            review_reasons=result.review_reasons,
            review_item=item,
        )
    raise ApiError(404, f"The job has no result for row {number}.")


@router.get(
    "/jobs/{id}/export",
    response_class=Response,
    responses={200: {"content": {media_type: {} for media_type in _MEDIA_TYPES.values()}}},
)
def export(results: ResultsDep, format: Literal["xlsx", "csv", "jsonl", "parquet"] = "xlsx") -> Response:
    """The table that the command's `--out` writes, with the reviewers' corrections applied."""
    with tempfile.TemporaryDirectory() as folder:
        try:
            results.write(path := Path(folder, f"results.{format}"))
        except MissingExtraError as error:
            raise ApiError(422, str(error)) from None
        content = path.read_bytes()
    name = f"{PurePath(results.job.name or results.job.id).stem}-results.{format}"
    disposition = f"attachment; filename*=UTF-8''{quote(name, safe='')}"
    return Response(content, media_type=_MEDIA_TYPES[format], headers={"Content-Disposition": disposition})


@router.post("/jobs/{id}/review")
def send_to_review(results: ResultsDep, body: RowsBody) -> QueuedResponse:
    """Put rows in the review queue, although the model was sure of them. A row has one item at most."""
    return QueuedResponse(items=results.send_to_review(body.rows, waits=body.waits))


@router.post("/jobs/{id}/cancel")
def cancel_job(id: Id, service: ServiceDep, me: UserDep) -> Job:
    """Texts that have not begun are left out. The results so far stay."""
    service.store.jobs.cancel(id, me.id)
    return service.store.jobs.get(id, me.id)


async def results_when_done(
    upload: Upload, request: Request, service: Service, user: User, key: str | None
) -> list[RecordResponse]:
    """A job for a caller who waits. If they hang up, it is cancelled, unless they can come back with a key."""
    id, jobs = (await _start_from_files(upload, request, service, user, key)).id, service.store.jobs

    async def wait() -> None:
        while (await asyncio.to_thread(jobs.get, id, user.id)).status == "running":
            if service.admission.is_draining:
                raise ApiError(503, f"The server is shutting down. The job {id} will go on later.")
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)

    try:
        await while_connected(request, wait())
    finally:
        if key is None and not service.admission.is_draining:
            await asyncio.to_thread(jobs.cancel, id, user.id)
    return await asyncio.to_thread(lambda: get_results(_results(id, service, user), limit=MAX_JOB_TEXTS))


async def _start_from_files(upload: Upload, request: Request, service: Service, user: User, key: str | None) -> Job:
    job = await _new_job(upload.form, service, user)
    most = service.settings.max_uploads
    if await asyncio.to_thread(service.store.uploads.size, user.id) >= most:
        raise ApiError(413, f"Your uploaded files take more than {most // 2**20:,} MiB. Delete some of your jobs.")
    job.rows, job.files = await asyncio.to_thread(job_rows, upload.files, upload.form)
    job.details |= {"name": upload.files[0].name, "files": len(upload.files)}
    return await _start(job, request, service, user, key)


async def _new_job(body: ExtractionOptionsBody, service: Service, user: User) -> NewJob:
    """It has no rows yet: whatever else can be refused is refused before the files are read."""
    service.admission.require_ready()
    if (waiting := await asyncio.to_thread(service.store.jobs.backlog, user.id)) >= service.settings.max_backlog:
        raise ApiError(429, f"Your jobs have {waiting:,} texts still to do. Wait for them, or cancel some.", 60)
    options = await service.extraction.resolved(body.options())
    if "workflow" in options:
        return NewJob(options, {"schema_name": options["workflow"]})
    workflow, _ = await service.extraction.workflow(options)
    schema = shape_of_workflow(workflow).json_schema
    named = body.options().get("schema")
    name = named.strip()[:_NAME_CHARACTERS] if isinstance(named, str) else schema.get("title")
    name = name or ", ".join(schema.get("properties", ()))[:_NAME_CHARACTERS]
    return NewJob(options, {"schema": schema, "schema_name": name, "extractor": body.extractor})


async def _start(job: NewJob, request: Request, service: Service, user: User, key: str | None) -> Job:
    # The digest tells whether a request with the same idempotency key is the same request.
    stamp = await asyncio.to_thread(lambda: digest(to_json([job.options, job.details, job.rows])))
    outcome = await outcome_of(request, service, Task(kind="job", user=user, body={"digest": stamp}, payload=job), key)
    if outcome.status >= 400:
        raise ApiError(outcome.status, outcome.body["error"])
    return await asyncio.to_thread(service.store.jobs.get, outcome.body["id"], user.id)
