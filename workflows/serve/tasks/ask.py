"""A question → its Answer, from the clauses that the caller may read."""

import asyncio
from datetime import date
from typing import Any

from workflows.agent.tools.execution import call_detached
from workflows.ask import hooks
from workflows.ask.events import QuestionEvent
from workflows.ask.question import checked_question
from workflows.ask.search import actions
from workflows.ask.state import STATE_KEY
from workflows.ask.workflow import AskWorkflow
from workflows.extract.api import outcome_of
from workflows.runs.api import record
from workflows.runs.store import Store
from workflows.serve.metrics import Metrics
from workflows.serve.tasks.cache import ResultCache, source_digest
from workflows.serve.tasks.progress import TaskProgress
from workflows.serve.tasks.running import follow
from workflows.serve.tasks.task import Task, TaskOutcome


class AskWorker:
    def __init__(self, workflow: AskWorkflow, store: Store, cache: ResultCache, metrics: Metrics) -> None:
        self._workflow, self._cache, self._metrics = record(workflow, store=store), cache, metrics
        self._source_digest = source_digest(*workflow.rules)
        workflow.index._corpus()  # A missing index is refused before the model is loaded.

    async def load(self) -> None:
        """So that the first question does not wait for the embedding model."""
        await call_detached(lambda: self._workflow.index.search("policy"), is_async=False)

    async def cached(self, task: Task) -> TaskOutcome | None:
        """An answer depends on the asker's facts, so they are looked up even for one that is in the cache."""
        workflow, facts = self._workflow, {}
        checked_question(task.body["question"])
        if workflow.lookup is not None:
            state = await actions.understand(_asked(task), workflow.index, workflow.quotes_only)
            await hooks.fetch_facts(workflow.lookup, state, workflow.prompts)
            if state.unchecked:
                return None
            facts = state.facts
        return await self._cache.get(await self._key(task, facts, await self._index_stamp()), task.user)

    async def run(self, progress: TaskProgress) -> TaskOutcome:
        task, index_stamp = progress.task, await self._index_stamp()
        handler = self._workflow.run(start_event=_asked(task), run_id=task.run_id)
        answer = await follow(outcome_of(handler), handler.run_id, self._metrics, progress.abandoned)
        body = answer.model_dump(mode="json")
        if not answer.unchecked:  # A lookup or a rule that failed may work next time.
            facts = (await handler.ctx.store.get(STATE_KEY))["facts"]
            self._cache.put(await self._key(task, facts, index_stamp), task.user, body)
        return TaskOutcome(body=body)

    async def _index_stamp(self) -> str:
        return await asyncio.to_thread(self._workflow.index._stamp)

    async def _key(self, task: Task, facts: dict[str, Any], index_stamp: str) -> str:
        return await self._cache.key(
            task.user, "ask", task.body, facts, index_stamp, self._workflow.options(), self._source_digest
        )


def _asked(task: Task) -> QuestionEvent:
    on = task.body["on"]
    return QuestionEvent(question=task.body["question"], user=task.user, on=on and date.fromisoformat(on))
