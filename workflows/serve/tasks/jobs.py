"""A batch job: its texts go into the store, and each becomes a task that any replica may take."""

import asyncio

from workflows.core.errors import ModelError, ModelLoadError
from workflows.runs.errors import StoreError
from workflows.runs.store import Store
from workflows.serve.http.errors import ApiError
from workflows.serve.model import ServedModel
from workflows.serve.tasks.durable import DurableTasks
from workflows.serve.tasks.extraction import ExtractionWorker, failed
from workflows.serve.tasks.progress import TaskProgress
from workflows.serve.tasks.task import Task, TaskOutcome, new_id

MODEL_TRIES = 3
_PER_CALL = 50


class JobWorker:
    def __init__(self, store: Store, durable: DurableTasks, extraction: ExtractionWorker, model: ServedModel) -> None:
        self._jobs, self._durable, self._extraction, self._model = store.jobs, durable, extraction, model

    async def enqueue_rows(self, progress: TaskProgress) -> TaskOutcome:
        """Doing it twice changes nothing."""
        task, id = progress.task, progress.task.run_id
        await asyncio.to_thread(self._jobs.create, id, task.user.id, task.body["options"], task.body["rows"])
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
        options, row = waiting
        found, failures = None, 0
        while found is None:
            await self._model.ready.wait()
            try:
                found = await self._extraction.extract(progress, row["id"], row["text"], options)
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
        await asyncio.to_thread(self._jobs.finish, job, number, found)
        return TaskOutcome()

    def give_up(self, task: Task, why: str) -> None:
        job, number = task.body["job"], task.body["number"]
        if (waiting := self._jobs.waiting(job, number)) is not None:
            self._jobs.finish(job, number, failed(waiting[1]["id"], why))
