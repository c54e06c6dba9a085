"""Schemas that people have saved under a name. Everyone who uses the store sees them."""

import time
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import delete, func, select, true

from workflows.core.errors import InputError
from workflows.runs.store.database import Database, insert
from workflows.runs.store.tables import schemas

MAX_FOR_A_USER = 200


class SavedSchema(BaseModel):
    name: str
    user: str = Field(description="Who saved it first.")
    saved_at: float
    json_schema: dict[str, Any] = Field(serialization_alias="schema")


class SavedSchemas:
    def __init__(self, database: Database) -> None:
        self._database = database

    def save(self, name: str, json_schema: dict[str, Any], user: str, *, of_anyone: bool = False) -> bool:
        """False if the name belongs to another user, and `of_anyone` does not allow replacing theirs."""
        change = {"json_schema": json_schema, "saved_at": time.time()}
        with self._database.writing() as connection:
            others = select(func.count()).where(schemas.c.user == user, schemas.c.name != name)
            if (connection.scalar(others) or 0) >= MAX_FOR_A_USER:
                raise InputError(f"A user may save {MAX_FOR_A_USER} schemas. Delete one first.")
            query = insert(connection, schemas).values(name=name, user=user, **change)
            allowed = true() if of_anyone else schemas.c.user == user
            query = query.on_conflict_do_update(index_elements=["name"], set_=change, where=allowed)
            return connection.execute(query.returning(schemas.c.name)).first() is not None

    def find(self, name: str) -> SavedSchema | None:
        if not (self._database.exists and name.isprintable()):
            return None
        row = self._database.read(select(schemas).filter_by(name=name)).mappings().first()
        return None if row is None else SavedSchema(**row)

    def all(self) -> list[SavedSchema]:
        return [SavedSchema(**row) for row in self._database.read(select(schemas).order_by("name")).mappings()]

    def delete(self, name: str) -> None:
        self._database.write(delete(schemas).filter_by(name=name))
