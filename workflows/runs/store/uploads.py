"""The documents that users have uploaded for their jobs. A user's identical files are kept once."""

import hashlib
import time
from typing import Any

from sqlalchemy import ColumnElement, Connection, delete, exists, func, select, update

from workflows.core.errors import InputError
from workflows.documents.document import Document
from workflows.runs.store.database import Database, insert
from workflows.runs.store.tables import job_rows, jobs, uploads


class Uploads:
    def __init__(self, database: Database) -> None:
        self._database = database

    def size(self, user: str) -> int:
        """The bytes that the user's files take."""
        return self._database.read(select(func.sum(uploads.c.size)).filter_by(user=user)).scalar() or 0

    def data(self, user: str, digest: str) -> bytes:
        data: bytes | None = self._database.read(select(uploads.c.data).filter_by(user=user, digest=digest)).scalar()
        if data is None:
            raise InputError("The uploaded file has been removed. Upload it again.")
        return data

    def save_document(self, user: str, digest: str, document: Document) -> None:
        """Keep what was read, since reading a scan again would take seconds for each page."""
        read = {"document": {"text": document.text, "pages": document.pages}, "boxes": document._boxes}
        self._database.write(update(uploads).filter_by(user=user, digest=digest).values(read))

    def document(self, user: str, digest: str) -> Document | None:
        """None if the file has not been read, or has been removed."""
        query = select(uploads.c.document, uploads.c.boxes).filter_by(user=user, digest=digest)
        row = self._database.read(query).first()
        if row is None or row.document is None:
            return None
        return Document(row.document["text"], tuple(row.document["pages"]), _boxes=row.boxes)


def upload_digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def add_upload(connection: Connection, user: str, data: bytes) -> None:
    now = time.time()
    row = {"user": user, "digest": upload_digest(data), "created_at": now, "size": len(data), "data": data}
    query = insert(connection, uploads).values(row)
    connection.execute(query.on_conflict_do_update(index_elements=["user", "digest"], set_={"created_at": now}))


def delete_unused(connection: Connection, *conditions: ColumnElement[Any]) -> None:
    """Delete those of these files that no job refers to."""
    rows = job_rows.join(jobs, job_rows.c.job == jobs.c.id)
    is_used = exists().select_from(rows).where(job_rows.c.upload == uploads.c.digest, jobs.c.user == uploads.c.user)
    connection.execute(delete(uploads).where(~is_used, *conditions))
