"""The parts of one server, put together, started and stopped."""

import asyncio
import gc
import logging
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from workflows.core.prompts import Prompts
from workflows.runs.errors import StoreError
from workflows.runs.store import open_store
from workflows.serve.http.auth import Authenticator
from workflows.serve.http.errors import ApiError
from workflows.serve.learning.worker import LearningWorker
from workflows.serve.metrics import Metrics
from workflows.serve.model import ServedModel
from workflows.serve.openai.worker import CompletionWorker
from workflows.serve.settings import Settings
from workflows.serve.tasks.admission import Admission
from workflows.serve.tasks.answers import AnswerWorker, approvers_in
from workflows.serve.tasks.cache import ResultCache
from workflows.serve.tasks.chat import ChatWorker
from workflows.serve.tasks.extraction import ExtractionWorker
from workflows.serve.tasks.heartbeat import BEATS_IN_A_LEASE, Heartbeat
from workflows.serve.tasks.jobs import JobWorker
from workflows.support.assistant import support_agent

REVIEWER, SUPPORT, TRAINER = "reviewer", "support", "trainer"

logger = logging.getLogger(__name__)


class Service:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.store = settings, open_store(settings.store)
        store, ask, prompts = self.store, settings.ask, settings.extraction.get("prompts")
        self.model, self.metrics = ServedModel(settings.llm), Metrics()
        self.admission = Admission(settings, store, self.model)
        cache = ResultCache(store, self.model, [Prompts(prompts), *([ask.prompts] if ask else [])], self.metrics)
        agent = settings.agent or support_agent(llm=settings.llm, index=ask and ask.index, store=store, prompts=prompts)
        self.extraction = ExtractionWorker(settings, store, cache, self.metrics)
        self.chat = ChatWorker(agent, store, self.admission.durable, self.model, self.metrics)
        self.jobs = JobWorker(store, self.admission, self.extraction, self.model)
        self.learning = LearningWorker(store, settings.llm, {REVIEWER})
        self.admission.workers = {
            "extract": self.extraction.run,
            "chat": self.chat.run,
            "resume": self.chat.run,
            "job": self.jobs.start,
            "row": self.jobs.run_rows,
            "learn": self.learning.run,
            "completion": CompletionWorker(settings, self.metrics).run,
        }
        self.ask = None
        if ask is not None:
            from workflows.serve.tasks.ask import AskWorker

            self.ask = AskWorker(ask, store, cache, self.metrics)
            self.admission.workers["ask"] = self.ask.run
        own = self.extraction.own
        self.answers = None if own is None else AnswerWorker(own, settings.max_runs)
        roles = {REVIEWER, TRAINER, *self.chat.roles, *(() if own is None else approvers_in(own))}
        self.auth = Authenticator(store, roles, settings.rate)
        self._heartbeat = Heartbeat(store, self.admission.durable, self.metrics)

    @property
    def health(self) -> str:
        return "draining" if self.admission.is_draining else self.model.state

    async def run(self) -> None:
        """Load, and then send heartbeats until cancelled. A replica takes no task before its model is ready."""
        await asyncio.to_thread(self._heartbeat.beat)
        with suppress(ApiError):
            await self.auth.refresh()
        async with asyncio.TaskGroup() as group:
            group.create_task(self._periodically(self._heartbeat.beat))
            await self.model.load()
            if self.ask is not None:
                await self.ask.load()
            self.admission.durable.launch()
            # A full collection would walk all of torch's and transformers' objects, and hold every request meanwhile.
            gc.freeze()
            group.create_task(self.model.watch())
            if self.answers is not None:
                group.create_task(self.answers.run())
            sweep = partial(self._heartbeat.sweep, self.chat, self.jobs, self.learning, self.settings.keep_tasks)
            group.create_task(self._periodically(sweep))
            logger.info("Ready, with %s.", self.model.name)

    def close(self) -> None:
        """Once the tasks are stopped, giving up the lease lets another replica take them at once."""
        self.admission.durable.close()
        self.store.flush()
        with suppress(StoreError):
            self._heartbeat.leave()

    async def _periodically(self, work: Callable[[], None]) -> None:
        logged = None
        while True:
            try:
                await asyncio.to_thread(work)
                logged = None
            except StoreError as error:
                if str(error) != logged:
                    logger.warning("%s", logged := str(error))
            await asyncio.sleep(self.settings.lease / BEATS_IN_A_LEASE)
