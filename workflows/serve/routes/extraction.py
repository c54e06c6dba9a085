"""Extracting while the caller waits: from one text, or from a few files."""

import asyncio
from typing import Any

from fastapi import Request, Response

from workflows.agent.user import User
from workflows.core.errors import InputError
from workflows.documents.document import Document
from workflows.documents.reading import unread_notice
from workflows.serve.files.reading import document_in, holds_table
from workflows.serve.http.bodies import ExtractBody, RecordResponse
from workflows.serve.routes.jobs import results_when_done
from workflows.serve.routes.parameters import KeyHeader, ServiceDep, UserDep, router_for
from workflows.serve.routes.responses import STREAM, json_response, outcome_of, stream_response
from workflows.serve.routes.uploads import TAKES_FILES, UploadDep, multipart_post
from workflows.serve.service import Service
from workflows.serve.tasks.extraction import task_body
from workflows.serve.tasks.task import Task

router = router_for("extraction")

_WAITS: dict[int | str, dict[str, Any]] = {
    202: {"model": RecordResponse, "description": "The run waits for a person. /v1/runs/{run_id} will have its result."}
}


@multipart_post(router, "/extract", response_model=None)
async def extract_files(
    upload: UploadDep, request: Request, service: ServiceDep, me: UserDep, key: KeyHeader = None
) -> Response | list[RecordResponse]:
    service.admission.require_ready()
    file = upload.files[0]
    if len(upload.files) > 1 or await asyncio.to_thread(holds_table, file, upload.form):
        return await results_when_done(upload, request, service, me, key)
    document = await asyncio.to_thread(lambda: document_in(file.name, file.read(), upload.form.encoding))
    if notice := unread_notice(document):
        raise InputError(f"{file.name}: {notice} To extract from the rest all the same, send it as a job.")
    outcome = await outcome_of(request, service, await _task(service, me, document, upload.form.options()), key)
    if "sources" in outcome.body:
        outcome = outcome.model_copy(update={"body": outcome.body | {"id": file.name}})
    return json_response(outcome)


@router.post("/extract", response_model=RecordResponse, responses=_WAITS, openapi_extra=TAKES_FILES)
async def extract(
    body: ExtractBody, request: Request, service: ServiceDep, me: UserDep, key: KeyHeader = None
) -> Response:
    """A valid value with its sources. If no attempt is valid, the status is 422 and the record has an `error`.

    As multipart, it takes a document in place of the text. A table, or several files, give a list of records.
    """
    return json_response(await outcome_of(request, service, await _task(service, me, body.text, body.options()), key))


@router.post("/extract/stream", **STREAM)
async def stream_extraction(
    body: ExtractBody, request: Request, service: ServiceDep, me: UserDep, key: KeyHeader = None
) -> Response:
    """The same, with `partial` events while the model writes. They are previews, and are not validated."""
    return await stream_response(request, service, await _task(service, me, body.text, body.options()), key)


async def _task(service: Service, user: User, given: str | Document, options: dict[str, Any]) -> Task:
    service.admission.require_ready()
    task = Task(kind="extract", user=user, body=task_body(given, await service.extraction.resolved(options)))
    task.known = await service.extraction.cached(task)
    return task
