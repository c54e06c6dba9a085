"""The server's runs that wait for a person. Each goes on as soon as one of its questions is settled."""

import asyncio
import logging
import sys
from contextlib import suppress

from workflows.agent.tools.tool import Tool
from workflows.batch.own.workflow import OwnWorkflow
from workflows.batch.run_item import resume_run
from workflows.core.privacy import hide_addresses
from workflows.runs.errors import ConflictError, StoreError
from workflows.runs.scope import current_job, setting
from workflows.runs.waits import saved as saving
from workflows.serve.http.errors import ApiError
from workflows.serve.tasks.extraction import job_record, review_item_of

logger = logging.getLogger(__name__)

_SECONDS_BETWEEN_LOOKS = 5.0  # A command, or another replica, can take an answer too.


class AnswerWorker:
    """The answers are in the store, so a run that a stopped replica was resuming is found again by any other."""

    def __init__(self, own: OwnWorkflow, at_once: int) -> None:
        self._own = own
        self._store = own.store
        self._group = saving.group_of(own.workflow, None)
        self._slots = asyncio.Semaphore(at_once)
        self._resuming: set[str] = set()
        self._answered = asyncio.Event()
        self._loop: asyncio.AbstractEventLoop | None = None

    def notify(self) -> None:
        """Look for answers now. Any thread may call it."""
        if self._loop is not None:
            self._loop.call_soon_threadsafe(self._answered.set)

    async def run(self) -> None:
        self._loop = asyncio.get_running_loop()
        async with asyncio.TaskGroup() as tasks:
            while True:
                self._answered.clear()
                with suppress(StoreError):  # The heartbeat reports that.
                    for id in set(await asyncio.to_thread(self._store.waits.answered, self._group)) - self._resuming:
                        self._resuming.add(id)
                        tasks.create_task(self._resume_safely(id))
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._answered.wait(), _SECONDS_BETWEEN_LOOKS)

    async def _resume_safely(self, id: str) -> None:
        try:
            async with self._slots:
                await self._resume(id)
        except Exception:
            logger.exception("Run %s cannot go on yet.", id)
        finally:
            self._resuming.discard(id)

    async def _resume(self, id: str) -> None:
        saved = await asyncio.to_thread(saving.load, self._store, id, self._group)
        if saved is None:
            return
        with setting(current_job, saved.record["parent"]):
            row = await resume_run(self._own, saved)
        if isinstance(row.exception, ConflictError) or set(row.waiting) == {one.item for one in saved.questions}:
            return  # Another replica has it, or nothing has changed.
        if row.exception is not None:
            row.error = ApiError.of(row.exception).message
            await asyncio.to_thread(saving.forget, self._store, saved)
        row.model = row.model and hide_addresses(row.model)
        await asyncio.to_thread(self._store.jobs.replace, id, job_record(row, review_item_of(row)))


def approvers_in(own: OwnWorkflow) -> set[str]:
    """The roles that approve the tools on the workflow and in its file. The server's owner has every role."""
    module = sys.modules.get(type(own.original).__module__)
    values = [*vars(own.original).values(), *(vars(module).values() if module else ())]
    return {role for one in values if isinstance(one, Tool) for role in one.approvers or ()}
