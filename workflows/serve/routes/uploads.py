"""A multipart request: its files, and its form fields as the options that a JSON body would hold."""

import codecs
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Depends, Request
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import BaseModel, ValidationError
from starlette.datastructures import Headers, UploadFile
from starlette.routing import Match
from starlette.types import Scope

from workflows.serve.files.reading import FileOptions, UploadedFile
from workflows.serve.http.bodies import ExtractionOptionsBody
from workflows.serve.http.errors import ApiError
from workflows.serve.http.middleware import is_multipart, parsed_json
from workflows.serve.settings import MAX_BODY_BYTES, MAX_UPLOAD_FILES

Form = TypeVar("Form", bound=BaseModel)
_JSON_FIELDS = ("min_confidence", "passages", "examples", "header")
_MAX_FIELDS, _MAX_NAME = 20, 200


class UploadForm(FileOptions, ExtractionOptionsBody):
    """How the files are read, and what is extracted from them."""


@dataclass(frozen=True)
class Upload:
    files: list[UploadedFile]
    form: UploadForm


async def _upload(request: Request) -> AsyncIterator[Upload]:
    async with form_with_files(request, UploadForm) as (files, form):
        yield Upload(files, form)


@asynccontextmanager
async def form_with_files(request: Request, kind: type[Form]) -> AsyncIterator[tuple[list[UploadedFile], Form]]:
    async with request.form(max_files=MAX_UPLOAD_FILES, max_fields=_MAX_FIELDS, max_part_size=MAX_BODY_BYTES) as form:
        files = [_named(part) for part in form.getlist("file") if isinstance(part, UploadFile) and part.filename]
        if not files or len(files) < len(form.getlist("file")):
            raise ApiError(422, 'Send one or more files as the form field "file", each with its file name.')
        fields = {name: await _value(name, part) for name, part in form.items() if name != "file" and part != ""}
        try:
            options = kind.model_validate(fields)
        except ValidationError as error:
            raise RequestValidationError(error.errors()) from None
        yield files, options


def _named(part: UploadFile) -> UploadedFile:
    return UploadedFile("".join(filter(str.isprintable, part.filename or ""))[-_MAX_NAME:] or "file", part.file)


async def _value(name: str, part: str | UploadFile) -> Any:
    """A schema or examples may come as a file of JSON."""
    if isinstance(part, UploadFile):
        return parsed_json((await part.read(MAX_BODY_BYTES)).removeprefix(codecs.BOM_UTF8), f'The field "{name[:40]}"')
    is_json = name in _JSON_FIELDS or (name == "schema" and part.lstrip().startswith("{"))
    return parsed_json(part.encode(), f'The field "{name}"') if is_json else part


UploadDep = Annotated[Upload, Depends(_upload)]


def takes_files(kind: type[BaseModel]) -> dict[str, Any]:
    """A route's `openapi_extra`."""
    fields = {name: {"type": "string"} for name in kind.model_json_schema()["properties"]}
    files = {"type": "array", "minItems": 1, "items": {"type": "string", "format": "binary"}}
    schema = {"type": "object", "required": ["file"], "properties": {"file": files, **fields}}
    return {"requestBody": {"required": True, "content": {"multipart/form-data": {"schema": schema}}}}


TAKES_FILES = takes_files(UploadForm)


class _MultipartRoute(APIRoute):
    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        match, child_scope = super().matches(scope)
        return (match, child_scope) if is_multipart(Headers(scope=scope)) else (Match.NONE, {})


def multipart_post(router: APIRouter, path: str, **options: Any) -> Callable[[Callable[..., Any]], None]:
    """FastAPI gives a route one kind of body. Declare this one first, and the JSON one, which describes both, after."""
    return lambda endpoint: router.add_api_route(
        path, endpoint, methods=["POST"], include_in_schema=False, route_class_override=_MultipartRoute, **options
    )
