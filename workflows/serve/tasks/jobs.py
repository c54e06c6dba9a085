"""A batch job: its texts go into the store, and tasks that any replica may take work through them.

The rows are dealt into lanes, as many as the replicas run at once: with 25, a lane has rows 0, 25, 50 and so on.
A lane has one task at a time. So the queue's polling does not limit a job's speed, jobs take turns, and a cancelled
job leaves only a few tasks behind.
"""

import asyncio
import time
from typing import Any

from workflows.agent.turn import digest
from workflows.batch.corrections import entry_of_row
from workflows.batch.item import Item
from workflows.batch.row import BatchRow, failed_row
from workflows.core.errors import InputError, ModelError, ModelLoadError
from workflows.documents.document import Document
from workflows.runs.errors import StoreError
from workflows.runs.review_entries import UNREADABLE, ReviewEntry, item_id
from workflows.runs.scope import current_job, setting
from workflows.runs.store import Store
from workflows.runs.store.deleting.by_id import delete_stragglers
from workflows.runs.store.jobs import WaitingRow
from workflows.runs.store.review import NewItem
from workflows.serve.files.reading import document_in
from workflows.serve.http.errors import ApiError
from workflows.serve.model import ServedModel
from workflows.serve.settings import MAX_JOB_TEXTS
from workflows.serve.tasks.admission import Admission
from workflows.serve.tasks.extraction import ExtractionWorker, job_record, review_item_of
from workflows.serve.tasks.progress import TaskProgress
from workflows.serve.tasks.task import Task, TaskOutcome, new_id

MODEL_TRIES = 3
_SECONDS_FOR_A_TURN = 5.0
_SECONDS_FOR_A_TASK = 60.0  # Each crash counts against a task, so one must not last through many restarts.
_FILES_AT_ONCE = 1  # More would only wait for the same locks, in threads that requests need.


class JobWorker:
    def __init__(self, store: Store, admission: Admission, extraction: ExtractionWorker, model: ServedModel) -> None:
        self._store = store
        self._jobs = store.jobs
        self._admission = admission
        self._durable = admission.durable
        self._extraction = extraction
        self._model = model
        self._reading = asyncio.Semaphore(_FILES_AT_ONCE)

    async def start(self, progress: TaskProgress) -> TaskOutcome:
        """Commit the job, and queue the first task of each lane. Doing it twice changes nothing."""
        task = progress.task
        lanes = await asyncio.to_thread(self._create, task)
        task.payload = None
        if lanes is None:
            return TaskOutcome.of(ApiError(503, "The server stopped before it had saved the job. Send it again."))
        accepted = TaskOutcome(status=202, body={"id": task.run_id})
        progress.finish(accepted)
        for number in range(lanes):
            await asyncio.to_thread(self._queue, task, task.run_id, number, lanes)
        return accepted

    async def run_rows(self, progress: TaskProgress) -> TaskOutcome:
        """Run the lane's rows in order. If other tasks are waiting after a few seconds, queue the rest behind them."""
        task = progress.task
        began = time.monotonic()
        next_look = began + _SECONDS_FOR_A_TURN
        row = await asyncio.to_thread(self._first_row, task)
        while row is not None:
            result, item = await self._extract(progress, row)
            row = await asyncio.to_thread(self._finish, task, row, result, item)
            now = time.monotonic()
            must_end = self._admission.is_draining or now > began + _SECONDS_FOR_A_TASK
            if row is not None and (must_end or now > next_look):
                if await asyncio.to_thread(self._hand_over, progress, row, must_end):
                    break
                next_look = now + _SECONDS_FOR_A_TURN
        return TaskOutcome()

    def give_up(self, task: Task, why: str) -> None:
        """Fail the row at which the task was cut short. The rest of its lane goes on."""
        row = self._first_row(task)
        if row is not None and (following := self._finish(task, row, failed_row(row.item["id"], why), None)):
            self._queue(task, task.body["job"], following.number, _lanes_of(task))

    def _create(self, task: Task) -> int | None:
        """The number of the job's lanes. None if there is no job, and its texts were lost with their process."""
        id = task.run_id
        if "rows" in task.body:  # Up to release 49ce040, the task held the texts, and each row was a task.
            self._jobs.create(id, task.user.id, task.body["options"], task.body["rows"], task.body.get("details"))
            return len(task.body["rows"])
        if (job := task.payload) is not None:
            replicas = max(len(self._store.replicas.ids()), 1)
            details = job.details | {"lanes": min(len(job.rows), self._durable.rows_at_once * replicas)}
            self._jobs.create(id, task.user.id, job.options, job.rows, details, job.files)
            self._jobs.take_reviewed_rows(id)
        _, details = self._jobs.settings(id)
        return details.get("lanes")

    def _queue(self, task: Task, job: str, number: int, lanes: int) -> None:
        body = {"job": job, "number": number, "lanes": lanes}
        self._durable.queue_rows(f"{job}.{number}", Task(kind="row", user=task.user, key_id=task.key_id, body=body))

    def _first_row(self, task: Task) -> WaitingRow | None:
        """None if the lane has ended, or if this task had handed it over before it was cut short."""
        job = task.body["job"]
        first = task.body["number"]
        lanes = _lanes_of(task)
        row = self._jobs.next_waiting(job, first, lanes)
        if row is None:
            return None
        successors = [f"{job}.{number}" for number in range(first + lanes, row.number + 1, lanes)]
        return None if self._durable.has_any(successors) else row

    def _finish(self, task: Task, row: WaitingRow, result: BatchRow, item: str | None) -> WaitingRow | None:
        """Commit the row's result, and return the lane's next row."""
        job = task.body["job"]
        if not self._jobs.finish(job, row.number, job_record(result, item)):
            self._store.flush()
            delete_stragglers(self._store.database, job, task.run_id, item)
        lanes = _lanes_of(task)
        return self._jobs.next_waiting(job, row.number + lanes, lanes)

    def _hand_over(self, progress: TaskProgress, row: WaitingRow, must_end: bool) -> bool:
        """Whether the rest of the lane is now another task's, or another replica's."""
        stored = self._durable.find(progress.id)
        if stored is None or not stored.is_ours:
            return True
        if not (must_end or self._durable.has_queued_rows()):
            return False
        self._queue(progress.task, progress.task.body["job"], row.number, _lanes_of(progress.task))
        return True

    async def _extract(self, progress: TaskProgress, row: WaitingRow) -> tuple[BatchRow, str | None]:
        """The row's result, and its review item if it has one."""
        task = progress.task
        document = None
        failures = 0
        while True:
            # A row that is taken over keeps its run's id, and so its side effects keep their keys.
            task.run_id = new_id() if progress.last_row == row.number else digest(task.body["job"], row.number)[:20]
            progress.last_row = row.number
            await self._model.ready.wait()
            try:
                document = document or await self._read(row.item, task.user.id)
                item = Item(row.item["id"], document.text, document=document if "upload" in row.item else None)
                with setting(current_job, task.body["job"]):
                    result = await self._extraction.extract(progress, item, row.options)
                return result, review_item_of(result)
            except StoreError:
                raise
            except Exception as error:
                failures += 1
                if isinstance(error, ModelLoadError):
                    self._model.mark_unavailable()
                is_own = "workflow" in row.options  # Its run may have had a side effect already.
                if is_own or not isinstance(error, ModelError | ModelLoadError) or failures == MODEL_TRIES:
                    result = failed_row(row.item["id"], ApiError.of(error).message)
                    if is_own and document is not None:
                        result.run_id = task.run_id
                    if document is None and "upload" in row.item:
                        return result, await asyncio.to_thread(self._queue_unreadable, task, row, result)
                    return result, None
                await asyncio.sleep(failures)

    def _queue_unreadable(self, task: Task, row: WaitingRow, result: BatchRow) -> str:
        job = task.body["job"]
        options = review_options(*self._jobs.settings(job))
        return queue_for_review(self._store, (job, row.number), result, None, task.user.id, options, "open")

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


def _lanes_of(task: Task) -> int:
    """A task of an earlier release has one row."""
    return int(task.body.get("lanes", MAX_JOB_TEXTS))


def text_of(store: Store, user: str, item: dict[str, Any]) -> str | None:
    """A row's text. None if it has none, or if its file could not be read."""
    if "upload" in item:
        document = store.uploads.document(user, item["upload"])
        return None if document is None else document.text
    return item["text"] if item.get("text", "").strip() else None


def review_options(options: dict[str, Any], details: dict[str, Any]) -> dict[str, Any]:
    """A job's options as a review item holds them: with the schema itself, and without an extractor."""
    kept = {name: one for name, one in options.items() if name not in ("extractor", "workflow")}
    return kept | {"schema": details["schema"]} if "schema" in details else kept


def queue_for_review(
    store: Store,
    row: tuple[str, int],
    result: BatchRow,
    text: str | None,
    user: str,
    options: dict[str, Any],
    status: str,
) -> str:
    """Returns the id of the row's review item, which is made unless its run has made one."""
    id = item_id(result.run_id or row, text)
    if text is None:
        entry = ReviewEntry(UNREADABLE, str(result.error), {"unread": result.error, "model": None})
    else:
        entry = entry_of_row(result.model_copy(update={"text": text}))
    item = NewItem(id, entry.kind, entry.payload, entry.reason, user, result.run_id, options, status=status)
    store.review.add_all([item])
    return id
