"""A question → its Answer, from the clauses that the caller may read."""

import asyncio
from datetime import date
from typing import Any

from workflows.agent.tools.execution import call_detached
from workflows.ask import hooks
from workflows.ask.events import QuestionEvent
from workflows.ask.question import checked_question
from workflows.ask.search import actions
from workflows.ask.workflow import AskWorkflow
from workflows.runs.api import record
from workflows.runs.store import Store
from workflows.serve.metrics import Metrics
from workflows.serve.tasks.cache import Results, code_of
from workflows.serve.tasks.progress import Live
from workflows.serve.tasks.running import follow
from workflows.serve.tasks.task import Outcome, Task


class Asking:
    def __init__(self, workflow: AskWorkflow, store: Store, results: Results, metrics: Metrics) -> None:
        self._workflow, self._results, self._metrics = record(workflow, store=store), results, metrics
        self._code = code_of(*workflow.rules)
        workflow.index._corpus()  # A missing index is refused before the model is loaded.

    async def load(self) -> None:
        """So that the first question does not wait for the embedding model."""
        await call_detached(lambda: self._workflow.index.search("policy"), is_async=False)

    async def cached(self, task: Task) -> Outcome | None:
        """An answer depends on the asker's facts, so they are looked up even for one that is in the cache."""
        workflow, facts = self._workflow, {}
        checked_question(task.body["question"])
        if workflow.lookup is not None:
            inquiry = await actions.understand(_asked(task), workflow.index, workflow.quotes_only)
            await hooks.fetch_facts(workflow.lookup, inquiry, workflow.prompts)
            if inquiry.unchecked:
                return None
            facts = inquiry.facts
        return await self._results.get(await self._key(task, facts, await self._edition()), task.user)

    async def run(self, live: Live) -> Outcome:
        task, edition = live.task, await self._edition()
        handler = self._workflow.run(start_event=_asked(task), run_id=task.run_id)
        answer = await follow(handler, self._metrics, live.unwanted)
        body = answer.model_dump(mode="json")
        if not answer.unchecked:  # A lookup or a rule that failed may work next time.
            facts = (await handler.ctx.store.get("inquiry"))["facts"]
            self._results.put(await self._key(task, facts, edition), task.user, body)
        return Outcome(body=body)

    async def _edition(self) -> str:
        return await asyncio.to_thread(self._workflow.index._stamp)

    async def _key(self, task: Task, facts: dict[str, Any], edition: str) -> str:
        return await self._results.key(
            task.user, "ask", task.body, facts, edition, self._workflow.options(), self._code
        )


def _asked(task: Task) -> QuestionEvent:
    on = task.body["on"]
    return QuestionEvent(question=task.body["question"], user=task.user, on=on and date.fromisoformat(on))
