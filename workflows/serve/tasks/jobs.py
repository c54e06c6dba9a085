"""A batch job: its texts go into the store, and each becomes a task that any replica may take."""

import asyncio
from typing import Any

from workflows.batch.item import Record
from workflows.core.errors import InputError, ModelError, ModelLoadError
from workflows.core.records import ExtractionRecord
from workflows.documents.document import Document
from workflows.runs.errors import StoreError
from workflows.runs.review_entries import OUT_OF_ATTEMPTS, entry_of_result, item_id
from workflows.runs.store import Store
from workflows.serve.files.reading import document_in
from workflows.serve.http.errors import ApiError
from workflows.serve.model import ServedModel
from workflows.serve.tasks.durable import DurableTasks
from workflows.serve.tasks.extraction import ExtractionWorker, failed
from workflows.serve.tasks.progress import TaskProgress
from workflows.serve.tasks.task import Task, TaskOutcome, new_id

MODEL_TRIES = 3
_PER_CALL = 50
_FILES_AT_ONCE = 1  # More would only wait for the same locks, in threads that requests need.


class JobWorker:
    def __init__(self, store: Store, durable: DurableTasks, extraction: ExtractionWorker, model: ServedModel) -> None:
        self._store, self._jobs = store, store.jobs
        self._durable, self._extraction, self._model = durable, extraction, model
        self._reading = asyncio.Semaphore(_FILES_AT_ONCE)

    async def enqueue_rows(self, progress: TaskProgress) -> TaskOutcome:
        """Doing it twice changes nothing."""
        task, id = progress.task, progress.task.run_id
        job = (task.body["options"], task.body["rows"], task.body.get("details"))
        await asyncio.to_thread(self._jobs.create, id, task.user.id, *job)
        progress.finish(accepted := TaskOutcome(status=202, body={"id": id}))
        rows = [
            (f"{id}.{number}", Task(kind="row", user=task.user, body={"job": id, "number": number}))
            for number in range(len(task.body["rows"]))
        ]
        for start in range(0, len(rows), _PER_CALL):
            await asyncio.to_thread(self._durable.queue_rows, rows[start : start + _PER_CALL])
        return accepted

    async def run_row(self, progress: TaskProgress) -> TaskOutcome:
        job, number = progress.task.body["job"], progress.task.body["number"]
        if (waiting := await asyncio.to_thread(self._jobs.waiting, job, number)) is None:
            return TaskOutcome()
        (options, row), user = waiting, progress.task.user.id
        found, failures, document = None, 0, None
        while found is None:
            await self._model.ready.wait()
            try:
                document = document or await self._read(row, user)
                found = await self._extraction.extract(progress, row["id"], document, options)
            except Exception as error:
                progress.task.run_id = new_id()
                if isinstance(error, StoreError):
                    raise
                failures += 1
                if isinstance(error, ModelLoadError):
                    self._model.mark_unavailable()
                if isinstance(error, ModelError | ModelLoadError) and failures < MODEL_TRIES:
                    await asyncio.sleep(failures)
                else:
                    found = failed(row["id"], ApiError.of(error).message)
        item = None
        if document is not None and found["needs_review"] and found["run_id"]:
            item = item_id(found["run_id"], document.text)  # The run has queued it.
        await asyncio.to_thread(self._jobs.finish, job, number, found, item)
        return TaskOutcome()

    async def _read(self, row: dict[str, Any], user: str) -> Document:
        if "error" in row:
            raise InputError(row["error"])
        if "upload" not in row:
            return Document(row["text"])
        uploads = self._store.uploads
        async with self._reading:
            data = await asyncio.to_thread(uploads.data, user, row["upload"])
            document = await asyncio.to_thread(document_in, row["file"], data, row["encoding"])
        await asyncio.to_thread(uploads.save_document, user, row["upload"], document)
        return document

    def give_up(self, task: Task, why: str) -> None:
        job, number = task.body["job"], task.body["number"]
        if (waiting := self._jobs.waiting(job, number)) is not None:
            self._jobs.finish(job, number, failed(waiting[1]["id"], why))


def text_of(store: Store, user: str, item: dict[str, Any]) -> str | None:
    """A row's text. None if it has none, or if its file could not be read."""
    if "upload" in item:
        document = store.uploads.document(user, item["upload"])
        return None if document is None else document.text
    return item["text"] if item.get("text", "").strip() else None


def queue_for_review(
    store: Store, row: tuple[str, int], record: Record, text: str, user: str, options: dict[str, Any]
) -> str:
    """Returns the id of the row's review item, which is made unless its run has made one."""
    id, run_id = item_id(record["run_id"] or row, text), record["run_id"]
    if record["error"] is None:
        kind, reason, payload = entry_of_result(ExtractionRecord.model_validate(record | {"text": text}))
    else:
        kind, reason, payload = OUT_OF_ATTEMPTS, record["error"], {"text": text, "attempts": [], "best": None}
    return store.review.add(kind, payload, reason=reason, user=user, run_id=run_id, options=options, id=id)
