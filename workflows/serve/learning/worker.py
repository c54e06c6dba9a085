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
from workflows.serve.learning.folders import model_folder, remove_folder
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
        is_wanted = await asyncio.to_thread(self._extractors.change, id, "ready" if report else "failed", details)
        if not (report and is_wanted):
            await asyncio.to_thread(remove_folder, id)
        return accepted

    def give_up(self, task: Task, why: str) -> None:
        self._extractors.change(task.run_id, "failed", task.body["details"] | {"error": why})

    async def _learn(self, task: Task, details: dict[str, Any]) -> dict[str, Any] | None:
        """The report, or None if the extractor was deleted meanwhile."""
        examples = await asyncio.to_thread(self.examples, task.user, details["schema"])
        await asyncio.to_thread(remove_folder, task.run_id)
        (folder := model_folder(task.run_id)).parent.mkdir(mode=0o700, parents=True)
        base = {"llm": self._base} if details["method"] == "lora" else {}
        options = {"out": str(folder), "method": details["method"], **base}
        job = {"schema": details["schema"], "examples": examples.lines, "options": options}
        details["examples"] = len(examples.lines)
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
        finally:
            following.cancel()
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()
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
