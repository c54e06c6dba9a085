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
from workflows.serve.http.auth import Callers
from workflows.serve.http.errors import Refusal
from workflows.serve.http.middleware import is_loopback
from workflows.serve.metrics import Metrics
from workflows.serve.model import Model
from workflows.serve.settings import Settings
from workflows.serve.tasks.admission import Desk
from workflows.serve.tasks.cache import Results
from workflows.serve.tasks.chat import Chatting
from workflows.serve.tasks.extraction import Extracting
from workflows.serve.tasks.heartbeat import BEATS_IN_A_LEASE, Watch
from workflows.serve.tasks.jobs import Batches
from workflows.support.assistant import support_agent

REVIEWER, SUPPORT = "reviewer", "support"

logger = logging.getLogger(__name__)


class Service:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.store = settings, open_store(settings.store)
        store, ask, prompts = self.store, settings.ask, settings.extraction.get("prompts")
        self.model, self.metrics = Model(settings.llm), Metrics()
        self.desk = Desk(settings, store, self.model)
        results = Results(store, self.model, [Prompts(prompts), *([ask.prompts] if ask else [])], self.metrics)
        agent = settings.agent or support_agent(llm=settings.llm, index=ask and ask.index, store=store, prompts=prompts)
        self.extracting = Extracting(settings, store, results, self.metrics)
        self.chatting = Chatting(agent, store, self.desk.durable, self.model, self.metrics)
        self.batches = Batches(store, self.desk.durable, self.extracting, self.model)
        self.desk.workers = {
            "extract": self.extracting.run,
            "chat": self.chatting.run,
            "resume": self.chatting.run,
            "job": self.batches.spread,
            "row": self.batches.run_row,
        }
        self.asking = None
        if ask is not None:
            from workflows.serve.tasks.ask import Asking

            self.asking = Asking(ask, store, results, self.metrics)
            self.desk.workers["ask"] = self.asking.run
        may_be_open = is_loopback(settings.host) and not settings.allowed_hosts
        self.callers = Callers(store, may_be_open, {REVIEWER, *self.chatting.roles}, settings.rate)
        self._watch = Watch(store, self.desk.durable, self.metrics)

    @property
    def health(self) -> str:
        return "draining" if self.desk.is_draining else self.model.state

    async def run(self) -> None:
        """Load, and then keep watch until cancelled. A replica takes no task before its model is ready."""
        await asyncio.to_thread(self._watch.beat)
        with suppress(Refusal):
            await self.callers.refresh()
        async with asyncio.TaskGroup() as group:
            group.create_task(self._regularly(self._watch.beat))
            await self.model.load()
            if self.asking is not None:
                await self.asking.load()
            self.desk.durable.launch()
            # A full collection would walk all of torch's and transformers' objects, and hold every request meanwhile.
            gc.freeze()
            group.create_task(self.model.watch())
            sweep = partial(self._watch.sweep, self.chatting, self.batches, self.settings.keep_tasks)
            group.create_task(self._regularly(sweep))
            logger.info("Ready, with %s.", self.model.name)

    def close(self) -> None:
        """Once the tasks are stopped, giving up the lease lets another replica take them at once."""
        self.desk.durable.close()
        self.store.flush()
        with suppress(StoreError):
            self._watch.leave()

    async def _regularly(self, work: Callable[[], None]) -> None:
        said = None
        while True:
            try:
                await asyncio.to_thread(work)
                said = None
            except StoreError as error:
                if str(error) != said:
                    logger.warning("%s", said := str(error))
            await asyncio.sleep(self.settings.lease / BEATS_IN_A_LEASE)
