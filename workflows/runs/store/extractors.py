"""The models that the server has learnt, or is learning. Their files are in a folder, and not in the store."""

import time
from typing import Any, Literal

from pydantic import BaseModel
from sqlalchemy import ColumnElement, delete, select, update

from workflows.runs.errors import ConflictError
from workflows.runs.store.database import Database
from workflows.runs.store.jobs import is_extractor_in_use
from workflows.runs.store.tables import extractors

ExtractorStatus = Literal["learning", "ready", "failed"]


class StoredExtractor(BaseModel):
    name: str
    id: str
    """It names the folder. A name that is used again gets another."""
    user: str
    status: ExtractorStatus
    created_at: float
    details: dict[str, Any]


class Extractors:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, id: str, name: str, user: str, details: dict[str, Any]) -> StoredExtractor | None:
        """If another has this name, or is still learning, nothing is added, and that one is returned."""
        row = {"id": id, "name": name, "user": user, "status": "learning", "details": details}
        query = select(extractors).where((extractors.c.name == name) | (extractors.c.status == "learning"))
        with self._database.writing(alone=True) as connection:
            if (found := connection.execute(query).mappings().first()) is not None:
                return None if found["id"] == id else StoredExtractor(**found)
            connection.execute(extractors.insert().values(created_at=time.time(), **row))
        return None

    def change(self, id: str, status: ExtractorStatus, details: dict[str, Any]) -> bool:
        """False if it has been deleted."""
        query = update(extractors).filter_by(id=id).values(status=status, details=details)
        return bool(self._database.write(query))

    def find(self, name: str) -> StoredExtractor | None:
        return next(iter(self.all(extractors.c.name == name)), None)

    def all(self, *conditions: ColumnElement[bool]) -> list[StoredExtractor]:
        """The newest first."""
        query = select(extractors).where(*conditions).order_by(extractors.c.created_at.desc())
        return [StoredExtractor(**row) for row in self._database.read(query).mappings()]

    def delete(self, id: str) -> None:
        """Raises ConflictError while a job still needs it."""
        with self._database.writing(alone=True) as connection:
            if is_extractor_in_use(connection, id):
                raise ConflictError("A job is using this extractor. Wait for that job to end, or cancel it.")
            connection.execute(delete(extractors).filter_by(id=id))
