"""One run of a user's workflow: begun or resumed, on a clock that counts only its work, and saved if it waits."""

import asyncio
import uuid
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from typing import Any

from workflows import Context
from workflows.batch.own.results import as_extraction
from workflows.batch.own.workflow import OwnWorkflow
from workflows.core.clock import Clock
from workflows.core.errors import InputError
from workflows.documents.reading import unread_notice
from workflows.events import Event
from workflows.extract.result import Extraction
from workflows.handler import WorkflowHandler
from workflows.llm.backend import Backend, Delta, ModelInfo, Reply, Request
from workflows.llm.default import chosen_llm
from workflows.llm.registry import wrapping_backends
from workflows.runs.errors import ConflictError
from workflows.runs.journal.serializer import TypedSerializer
from workflows.runs.review_entries import enqueue, entry_of_result, options_for
from workflows.runs.scope import dry_run, owner, setting
from workflows.runs.waits import saved as saving
from workflows.runs.waits.following import Waiting, until_it_ends_or_waits
from workflows.runs.waits.questions import Question
from workflows.runs.waits.saved import RunInput, SavedRun
from workflows.runtime.types.ticks import TickTimeout

Asked = Sequence[tuple[Question, Event | None]]


class OwnRun:
    """`start` holds the start event's fields. `row` is the input's id in a batch, and None in a server."""

    def __init__(
        self,
        own: OwnWorkflow,
        start: dict[str, Any],
        id: str | None,
        row: str | None,
        on_event: Callable[[Event], None] | None = None,
    ) -> None:
        self.id = id or uuid.uuid4().hex[:10]
        self._own = own
        self._start = start
        self._on_event = on_event
        self._input = RunInput(
            group=saving.group_of(own.workflow, None if row is None else start["text"]),
            row=row,
            text=start["text"],
            unread=unread_notice(start["document"]) if "document" in start else "",
        )

    async def outcome(self) -> Extraction[Any] | Waiting:
        """If the input waits in an earlier run, that run goes on, and `id` becomes its id."""
        if dry_run.get():
            return await self._session(self._start)
        if self._input.row is None:
            saved = await self._load()
        else:
            saved = await asyncio.to_thread(saving.find, self._own.store, self._input.group, self._input.row)
        return await (self._session(self._start) if saved is None else self.resume(saved))

    async def resume(self, saved: SavedRun) -> Extraction[Any] | Waiting:
        """Go on for as long as there are answers. After an error the run stays saved, so that they are not lost."""
        self.id = saved.id
        self._input = saved.input
        waits = self._own.store.waits
        if not await asyncio.to_thread(waits.claim, self.id):
            return saved
        try:
            while latest := await self._load():
                asked = await self._answers(latest)
                if all(answer is None for _, answer in asked):
                    return latest
                if not isinstance(outcome := await self._go_on(latest, asked), Waiting):
                    await asyncio.to_thread(saving.forget, self._own.store, latest)
                    return outcome
            raise ConflictError(f"Run {self.id} has just been finished by another process.")
        finally:
            await asyncio.shield(asyncio.to_thread(waits.release, self.id))

    async def _load(self) -> SavedRun | None:
        return await asyncio.to_thread(saving.load, self._own.store, self.id, self._input.group)

    async def _answers(self, saved: SavedRun) -> Asked:
        try:
            return await asyncio.to_thread(saving.answers, self._own.store, saved, self._own.workflow)
        except InputError:
            if self._own.policy.store is not None:
                saved.record_given_up(self._own.policy.store)
            await asyncio.to_thread(saving.forget, self._own.store, saved)
            raise

    async def _go_on(self, saved: SavedRun, asked: Asked) -> Extraction[Any] | Waiting:
        workflow = self._own.workflow
        context = Context.from_dict(workflow, saved.context, serializer=TypedSerializer(workflow))
        saved.remember_record()
        with setting(owner, saved.record["user"]):
            outcome = await self._session({"ctx": context}, asked)
        if isinstance(outcome, Waiting):
            dropped = [question for question in saved.questions if question not in outcome.questions]
            await asyncio.to_thread(saving.close_questions, self._own.store, dropped)
        return outcome

    async def _session(self, arguments: dict[str, Any], asked: Asked = ()) -> Extraction[Any] | Waiting:
        own = self._own
        clock = Clock(own.time_limit, on_expiry=lambda: _time_out(handler, own.time_limit or 0))
        with (
            clock.running(),
            wrapping_backends(lambda backend: _OffTheClock(backend, clock)),
            setting(chosen_llm, own.llm),
        ):
            handler = own.workflow.run(run_id=self.id, **arguments)
            outcome = await until_it_ends_or_waits(handler, self._on_event, asked)
        if not isinstance(outcome, Waiting):
            return await self._result(outcome)
        if not dry_run.get():
            await asyncio.to_thread(saving.save, own.store, outcome, self._input)
        return outcome

    async def _result(self, returned: Any) -> Extraction[Any]:
        """The recorder has queued a doubtful Extraction that was returned. Any other doubt is known only here."""
        result = as_extraction(returned, self._input.text, self._input.unread)
        is_queued = result is returned
        result = result.model_copy(update={"run_id": self.id})
        policy = self._own.policy
        if result.needs_review and not is_queued and policy.review_store is not None:
            user = policy.user or owner.get()
            await enqueue(policy.review_store, entry_of_result(result), self.id, user, options_for(result, {}))
        return result


def _time_out(handler: WorkflowHandler, limit: float) -> None:
    """End the run as the library's own timeout would."""
    face: Any = handler.ctx._face
    face._execute_task(handler._external_adapter.send_event(TickTimeout(timeout=limit)))


class _OffTheClock:
    """A batch's rows share one model, so a reply takes as long as all the others make it."""

    def __init__(self, backend: Backend, clock: Clock) -> None:
        self._backend = backend
        self._clock = clock

    async def info(self) -> ModelInfo:
        with self._clock.paused():
            return await self._backend.info()

    async def stream(self, request: Request) -> AsyncGenerator[Delta | Reply, None]:
        with self._clock.paused():
            async with aclosing(self._backend.stream(request)) as items:
                async for item in items:
                    yield item
