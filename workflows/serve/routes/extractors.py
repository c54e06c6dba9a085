"""Learning an extractor from a saved schema's corrections, and the extractors that have been learnt."""

import asyncio
from itertools import count
from typing import Annotated, Any, Literal

from fastapi import Depends, Request
from pydantic import BaseModel, Field

from workflows.agent.user import User
from workflows.learn.dataset import MIN_EXAMPLES
from workflows.runs.store.extractors import ExtractorStatus, StoredExtractor
from workflows.serve.files.reading import UploadedFile
from workflows.serve.http.bodies import NAME, Body
from workflows.serve.http.errors import ApiError
from workflows.serve.learning.books import save_books
from workflows.serve.learning.folders import books_folder, remove_folder
from workflows.serve.learning.report import ExtractorReport
from workflows.serve.routes.parameters import Name, ServiceDep, UserDep, router_for
from workflows.serve.routes.responses import outcome_of
from workflows.serve.routes.schemas import saved_schema
from workflows.serve.routes.uploads import form_with_files, multipart_post, takes_files
from workflows.serve.service import TRAINER, Service
from workflows.serve.tasks.task import Task, new_id
from workflows.shape.kinds import ready_made, shape_of

router = router_for("extractors")


class LearningBody(Body):
    schema_: str = Field(alias="schema", pattern=NAME, description="A saved or ready-made schema's name.")
    name: str | None = Field(default=None, pattern=NAME, description="By default, the schema's name and a number.")
    method: Literal["auto", "crf", "encoder", "lora"] = "auto"
    precision: float = Field(
        default=0.95, ge=0, le=1, description="The share of the rows that pass review which should be wholly right."
    )


class ExampleCountResponse(BaseModel):
    examples: int = Field(description="The texts that reviewers have accepted or corrected under this schema.")
    needed: int


class ProgressResponse(BaseModel):
    stage: str
    done: int
    total: int
    model: str | None = Field(default=None, description="The model that is being downloaded. `total` is its megabytes.")


class ExtractorResponse(BaseModel):
    name: str
    user: str
    status: ExtractorStatus
    created_at: float
    schema_name: str
    json_schema: dict[str, Any] = Field(serialization_alias="schema")
    method: str
    examples: int
    files: int = Field(default=0, description="How many of the examples were uploaded files.")
    progress: ProgressResponse | None = None
    report: ExtractorReport | None = None
    error: str | None = None


def _trainer(me: UserDep) -> User:
    if TRAINER not in me.roles:
        raise ApiError(403, f'This needs a key with the role "{TRAINER}".')
    return me


TrainerDep = Annotated[User, Depends(_trainer)]


@multipart_post(router, "/extractors", status_code=202)
async def start_learning_from_files(request: Request, service: ServiceDep, me: TrainerDep) -> ExtractorResponse:
    async with form_with_files(request, LearningBody) as (files, body):
        return await _start(body, files, request, service, me)


@router.post("/extractors", status_code=202, openapi_extra=takes_files(LearningBody))
async def start_learning(
    body: LearningBody, request: Request, service: ServiceDep, me: TrainerDep
) -> ExtractorResponse:
    """Learn in the background from what reviewers have accepted or corrected. One extractor learns at a time.

    As a form, it also takes documents, with a table of their values that names them in its column `file`.
    """
    return await _start(body, [], request, service, me)


async def _start(
    body: LearningBody, files: list[UploadedFile], request: Request, service: Service, user: User
) -> ExtractorResponse:
    service.admission.require_ready()
    id = new_id()
    try:
        task = await asyncio.to_thread(_learning_task, id, body, files, service, user)
        if (outcome := await outcome_of(request, service, task, None)).status >= 400:
            raise ApiError(outcome.status, outcome.body["error"])
    except Exception:
        await asyncio.to_thread(remove_folder, id)
        raise
    return await asyncio.to_thread(get_extractor, task.body["name"], service, user)


@router.get("/schemas/{name}/examples")
def count_examples(name: Name, service: ServiceDep, me: TrainerDep) -> ExampleCountResponse:
    """How much there is to learn from."""
    examples = service.learning.examples(me, _schema_named(service, name))
    return ExampleCountResponse(examples=len(examples.lines), needed=MIN_EXAMPLES)


@router.get("/extractors")
def list_extractors(service: ServiceDep, me: UserDep) -> list[ExtractorResponse]:
    """The newest first, without mistakes or errors. Any user can name a ready one as a request's `extractor`."""
    return [_response(one, with_texts=False) for one in service.store.extractors.all()]


@router.get("/extractors/{name}")
def get_extractor(name: Name, service: ServiceDep, me: UserDep) -> ExtractorResponse:
    return _response(_extractor(service, name), with_texts=TRAINER in me.roles)


@router.delete("/extractors/{name}", status_code=204)
def delete_extractor(name: Name, service: ServiceDep, me: TrainerDep) -> None:
    """If it is still learning, that stops. While a job is using it, the status is 409."""
    service.store.extractors.delete((found := _extractor(service, name)).id)
    if found.status != "learning":  # Otherwise its task does so, once the process has ended.
        remove_folder(found.id)


def _learning_task(id: str, body: LearningBody, files: list[UploadedFile], service: Service, user: User) -> Task:
    schema = _schema_named(service, body.schema_)
    reviewed = len(service.learning.examples(user, schema).lines)
    booked = save_books(files, shape_of(schema), books_folder(id)) if files else 0
    if reviewed + booked < MIN_EXAMPLES:
        found = f'Reviewers have accepted or corrected {reviewed} texts of "{body.schema_}"'
        if files:
            found += f", and the table names {booked} of the files"
        raise ApiError(422, f"{found}. Learning needs at least {MIN_EXAMPLES}, and does well with 100.")
    names = (f"{body.schema_[:58]}-{number}" for number in count(1))
    name = body.name or next(name for name in names if service.store.extractors.find(name) is None)
    details = {"schema_name": body.schema_, "schema": schema, "method": body.method, "precision": body.precision}
    details |= {"examples": reviewed + booked, "files": booked}
    return Task(kind="learn", user=user, run_id=id, body={"name": name, "details": details})


def _schema_named(service: Service, name: str) -> dict[str, Any]:
    return shape_of(name).json_schema if name in ready_made() else saved_schema(service, name).json_schema


def _extractor(service: Service, name: str) -> StoredExtractor:
    if (found := service.store.extractors.find(name)) is None:
        raise ApiError(404, f'There is no extractor "{name}".')
    return found


def _response(stored: StoredExtractor, with_texts: bool) -> ExtractorResponse:
    """The mistakes hold everyone's texts, and an error may quote one."""
    response = ExtractorResponse(**dict(stored), **stored.details, json_schema=stored.details["schema"])
    if not with_texts:
        response.error = None
        if response.report is not None:
            response.report.mistakes = None
            response.report.matching = None
    return response
