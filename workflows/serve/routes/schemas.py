"""Saved schemas, and reading a field list."""

from typing import Any

from pydantic import BaseModel, Field

from workflows.runs.store.schemas import SavedSchema
from workflows.serve.http.bodies import Body
from workflows.serve.http.errors import ApiError
from workflows.serve.http.schema_limits import MAX_CHARACTERS, checked_shape
from workflows.serve.routes.parameters import Name, ServiceDep, UserDep, router_for
from workflows.serve.service import TRAINER, Service
from workflows.shape.field_list import Suggestion, suggestions_for
from workflows.shape.kinds import ready_made

router = router_for("schemas")


class SchemaBody(Body):
    schema_: str | dict[str, Any] = Field(
        alias="schema", description="A JSON Schema or a field list.", examples=["name:verbatim, age:int"]
    )


class FieldListBody(Body):
    fields: str = Field(max_length=MAX_CHARACTERS, examples=["name:verbatim, age:int"])


class FieldListResponse(BaseModel):
    json_schema: dict[str, Any] = Field(serialization_alias="schema")
    suggestions: list[Suggestion] = Field(description="The entries that are valid, but look mistyped.")


@router.get("/schemas")
def list_schemas(service: ServiceDep, me: UserDep) -> list[SavedSchema]:
    """Everyone's saved schemas, by name. `/v1/me` names the ready-made ones."""
    return service.store.schemas.all()


@router.get("/schemas/{name}")
def get_schema(name: Name, service: ServiceDep, me: UserDep) -> SavedSchema:
    return saved_schema(service, name)


@router.put("/schemas/{name}")
def save_schema(name: Name, body: SchemaBody, service: ServiceDep, me: UserDep) -> SavedSchema:
    """The name then works as any request's `schema`. A job that has begun keeps the schema that it began with."""
    if name.lower() in map(str.lower, ready_made()):
        raise ApiError(409, f'"{name}" is the name of a ready-made schema. Choose another.')
    json_schema = checked_shape(body.schema_).json_schema
    if not service.store.schemas.save(name, json_schema, me.id, of_anyone=TRAINER in me.roles):
        raise ApiError(403, f'Another user has saved a schema as "{name}". Choose another name.')
    return saved_schema(service, name)


@router.delete("/schemas/{name}", status_code=204)
def delete_schema(name: Name, service: ServiceDep, me: UserDep) -> None:
    """Jobs, corrections and extractors that were made with it stay."""
    if saved_schema(service, name).user != me.id and TRAINER not in me.roles:
        raise ApiError(403, f'The schema "{name}" belongs to another user.')
    service.store.schemas.delete(name)


@router.post("/fields")
def read_field_list(body: FieldListBody, me: UserDep) -> FieldListResponse:
    """The JSON Schema that a field list stands for. Nothing is saved."""
    json_schema = checked_shape(body.fields).json_schema
    return FieldListResponse(json_schema=json_schema, suggestions=suggestions_for(body.fields))


def saved_schema(service: Service, name: str) -> SavedSchema:
    if (found := service.store.schemas.find(name)) is None:
        raise ApiError(404, f'There is no saved schema "{name}".')
    return found
