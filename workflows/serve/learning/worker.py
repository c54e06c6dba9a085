"""The task that learns an extractor. If the server stops, it begins again on whichever replica adopts it."""

import asyncio
import json
import sys
from asyncio.subprocess import PIPE, Process
from contextlib import suppress
from typing import Any

from workflows.agent.user import User
from workflows.core.errors import ModelError
from workflows.learn.report import Scores
from workflows.llm.registry import LLMLike
from workflows.review.export import Examples, examples_of
from workflows.runs.errors import StoreError
from workflows.runs.store import Store
from workflows.serve.http.errors import ApiError
from workflows.serve.learning.books import SavedBooks
from workflows.serve.learning.folders import books_folder, model_folder, remove_books, remove_drafts, remove_folder
from workflows.serve.learning.report import report_of
from workflows.serve.tasks.progress import TaskProgress
from workflows.serve.tasks.task import Task, TaskOutcome

_SECONDS_BETWEEN_NOTES = 1.0
_MAX_LINE_BYTES = 2**30  # The report holds every scored text.


class LearningWorker:
    """`llm` is the base for LoRA. `roles` say whose review items are learnt from, beside the trainer's own."""

    def __init__(self, store: Store, llm: LLMLike, roles: set[str]) -> None:
        self._store, self._extractors, self._roles = store, store.extractors, roles
        self._base = llm if isinstance(llm, str) else None

    def examples(self, user: User, schema: dict[str, Any]) -> Examples:
        return examples_of(self._store, {*self._roles, *user.roles}, schema)

    async def run(self, progress: TaskProgress) -> TaskOutcome:
        task, id, name = progress.task, progress.task.run_id, progress.task.body["name"]
        details = dict(task.body["details"])
        if not progress.is_fresh:  # It may have ended, or have been deleted, just before the server stopped.
            found = await asyncio.to_thread(self._extractors.find, name)
            if found is None or (found.id, found.status) != (id, "learning"):
                await asyncio.to_thread(remove_books, id)
                return TaskOutcome.of(ApiError(409, f'The learning of "{name}" has ended.'))
        elif other := await asyncio.to_thread(self._extractors.add, id, name, task.user.id, details):
            why = "is still learning. Wait for it, or stop it" if other.name != name else "exists. Choose another name"
            return TaskOutcome.of(ApiError(409, f'The extractor "{other.name}" {why}.'))
        progress.finish(accepted := TaskOutcome(status=202))
        try:
            report = await self._learn(task, details)
        except StoreError:
            raise
        except Exception as error:
            report, details["error"] = None, ApiError.of(error).message
        details |= {"progress": None, "report": report}
        await asyncio.to_thread(remove_books, id)
        is_wanted = await asyncio.to_thread(self._extractors.change, id, "ready" if report else "failed", details)
        if not (report and is_wanted):
            await asyncio.to_thread(remove_folder, id)
        return accepted

    def give_up(self, task: Task, why: str) -> None:
        remove_books(task.run_id)
        self._extractors.change(task.run_id, "failed", task.body["details"] | {"error": why})

    async def _learn(self, task: Task, details: dict[str, Any]) -> dict[str, Any] | None:
        """The report, or None if the extractor was deleted meanwhile."""
        examples = await asyncio.to_thread(self.examples, task.user, details["schema"])
        books = await asyncio.to_thread(SavedBooks, books_folder(task.run_id), bool(details.get("files")))
        await asyncio.to_thread(remove_drafts, task.run_id)
        (folder := model_folder(task.run_id)).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        options = {"out": str(folder), "method": details["method"]}
        if details["method"] == "lora":
            options["llm"] = self._base
        if "precision" in details:
            options["precision"] = details["precision"]
        job = {"schema": details["schema"], "examples": books.lines + examples.lines, "options": options}
        details["examples"] = len(job["examples"])
        command = [sys.executable, "-m", "workflows.serve.learning.process"]
        # In a session of its own, so that Ctrl-C reaches only the server, which leaves the task for its next start.
        process = await asyncio.create_subprocess_exec(
            *command, stdin=PIPE, stdout=PIPE, limit=_MAX_LINE_BYTES, start_new_session=True
        )
        following = asyncio.create_task(_follow(process, job, details))
        try:
            while not following.done():
                if not await asyncio.to_thread(self._extractors.change, task.run_id, "learning", dict(details)):
                    return None
                await asyncio.wait([following], timeout=_SECONDS_BETWEEN_NOTES)
            scores = Scores.model_validate(following.result())
        except ModelError as error:
            raise ModelError(books.with_own_names(str(error))) from None
        finally:
            following.cancel()
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()
        scores.matching.left_out = [*books.missing, *map(books.with_own_names, scores.matching.left_out)]
        return (await asyncio.to_thread(report_of, scores, examples.answers)).model_dump(mode="json")


async def _follow(process: Process, job: dict[str, Any], details: dict[str, Any]) -> Any:
    """Give the process its job, and note its progress in `details` until it sends its report."""
    assert process.stdin is not None and process.stdout is not None
    process.stdin.write(json.dumps(job).encode() + b"\n")
    async for line in process.stdout:
        news = json.loads(line)
        if "report" in news:
            return news["report"]
        if "error" in news:
            raise ModelError(news["error"])
        details |= news
    raise ModelError(
        "Learning stopped before its end, perhaps for lack of memory. The server's log may have the cause."
    )
