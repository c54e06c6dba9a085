"""An extraction request → the command's record."""

import asyncio
from collections import OrderedDict
from typing import Any

from workflows.agent.turn import digest
from workflows.agent.user import User
from workflows.batch.item import Record
from workflows.batch.tables.output import printed
from workflows.core.addresses import hide_addresses
from workflows.core.errors import ModelLoadError, SchemaError, UsageError
from workflows.core.pointer import to_json
from workflows.core.records import ExtractionRecord
from workflows.core.settings import default_model
from workflows.documents.document import Document
from workflows.events import Event
from workflows.extract.events import PartialValueEvent
from workflows.extract.generation import checked_text
from workflows.extract.input_document import with_pages
from workflows.extract.result import ExtractionError
from workflows.extract.workflow import StructuredOutputWorkflow
from workflows.runs.api import record
from workflows.runs.scope import owner, setting
from workflows.runs.store import Store
from workflows.serve.http.errors import ApiError
from workflows.serve.http.schema_limits import checked_shape
from workflows.serve.learning.folders import model_folder
from workflows.serve.metrics import Metrics
from workflows.serve.settings import Settings
from workflows.serve.tasks.cache import ResultCache, source_digest
from workflows.serve.tasks.corrections import SettledTexts, settled_record
from workflows.serve.tasks.progress import TaskProgress
from workflows.serve.tasks.running import follow
from workflows.serve.tasks.task import Task, TaskOutcome
from workflows.shape.patterns import pattern_budget

_KEPT_WORKFLOWS = 64
_FOR_ONE_SCHEMA = ("instructions", "examples", "validators")


class ExtractionWorker:
    def __init__(self, settings: Settings, store: Store, cache: ResultCache, metrics: Metrics) -> None:
        self._settings, self._store, self._cache, self._metrics = settings, store, cache, metrics
        self._source_digest = source_digest(settings.extraction.get("schema"))
        self._workflows: OrderedDict[str, tuple[StructuredOutputWorkflow, str]] = OrderedDict()
        self._corrections = SettledTexts(store)
        self.default, self._default_stamp = self._make({})

    async def resolved(self, options: dict[str, Any]) -> dict[str, Any]:
        """A request's options without the names of a saved schema and an extractor, which may mean others later."""
        name = options.get("schema")
        if isinstance(name, str) and (saved := await asyncio.to_thread(self._store.schemas.find, name.strip())):
            options = options | {"schema": saved.json_schema}
        if (name := options.get("extractor")) is None:
            return options
        if (extractor := await asyncio.to_thread(self._store.extractors.find, name)) is None:
            raise ApiError(404, f'There is no extractor "{name}".')
        if extractor.status != "ready":
            raise ApiError(409, f'The extractor "{name}" is not ready: its status is "{extractor.status}".')
        return {"schema": extractor.details["schema"]} | options | {"extractor": {"id": extractor.id, "name": name}}

    async def cached(self, task: Task) -> TaskOutcome | None:
        """It also refuses a text or options that cannot be used, before they take a slot."""
        text, options = checked_text(task.body["text"]), task.body["options"]
        cached = await self._cache.get(await self._key(task.user, text, options), task.user)
        key = await self._review_key(task.user, text, options)
        if item := await asyncio.to_thread(self._corrections.find, key, task.user.id, text):
            return TaskOutcome(body=settled_record(item), cached=True)
        return cached

    async def run(self, progress: TaskProgress) -> TaskOutcome:
        text, options, user = progress.task.body["text"], progress.task.body["options"], progress.task.user
        key = await self._key(user, text, options)
        found = printed(await self.extract(progress, 1, Document(text), options))
        if found["error"] is not None:
            return TaskOutcome(status=422, body=found)
        self._cache.put(key, user, found)
        return TaskOutcome(body=found)

    async def extract(self, progress: TaskProgress, id: Any, document: Document, options: dict[str, Any]) -> Record:
        """The record with its reasons for review, which has an error if no attempt was valid."""

        def forward(event: Event) -> None:
            if isinstance(event, PartialValueEvent):
                progress.emit("partial", value=event.value, attempt=event.attempt, part=event.part)

        task, text, (workflow, _) = progress.task, document.text, await self.workflow(options)
        with setting(owner, task.user.id), pattern_budget():
            handler = workflow.run(text=text, run_id=task.run_id)
        try:
            result = await follow(handler, self._metrics, progress.abandoned, forward)
            found = _record(id, with_pages(result, document))
        except ModelLoadError as error:
            if "extractor" not in options:
                raise
            # It is not the server's own model that has been lost, so other requests must go on.
            raise ApiError(409, f"The extractor cannot be loaded: {error}") from None
        except ExtractionError as error:
            found = failed(id, str(error), attempts=len(error.attempts), model=error.model, run_id=error.run_id)
        if "extractor" in options:  # The model knows only its folder, which is the operator's business.
            found["model"] = options["extractor"]["name"]
        self._metrics.first_tries.labels("invalid" if found["error"] or found["was_fixed"] else "valid").inc()
        if found["needs_review"]:
            key = await self._review_key(task.user, checked_text(text), options)
            await asyncio.to_thread(self._corrections.add_run, key, task.user.id, task.run_id)
        return found

    async def workflow(self, options: dict[str, Any]) -> tuple[StructuredOutputWorkflow, str]:
        """With its stamp. Requests with the same options share one, and so what it has learnt from the examples."""
        if "extractor" in options and not model_folder(options["extractor"]["id"]).is_dir():
            raise ApiError(409, "The extractor has been deleted, or its files are on another machine.")
        name = digest(to_json(options))  # The order of a schema's fields matters.
        made = self._workflows.get(name) or await asyncio.to_thread(self._make, options)
        self._workflows[name] = made
        self._workflows.move_to_end(name)
        if len(self._workflows) > _KEPT_WORKFLOWS:
            self._workflows.popitem(last=False)
        return made

    def _make(self, options: dict[str, Any]) -> tuple[StructuredOutputWorkflow, str]:
        own = self._settings.extraction
        if "schema" in options:
            own = {name: value for name, value in own.items() if name not in _FOR_ONE_SCHEMA}
            options = options | {"schema": checked_shape(options["schema"])}
        llm = default_model() if self._settings.llm is None else self._settings.llm
        if extractor := (options := dict(options)).pop("extractor", None):
            llm, own = str(model_folder(extractor["id"])), {name: own[name] for name in own if name != "prompts"}
        arguments = {"llm": llm, "timeout": self._settings.run_time, **own, **options}
        try:
            with pattern_budget():
                workflow = StructuredOutputWorkflow(**arguments)
        except UsageError as error:
            raise SchemaError(str(error)) from None
        return record(workflow, store=self._store), digest(to_json(workflow.options()), self._source_digest, extractor)

    async def _key(self, user: User, text: str, options: dict[str, Any]) -> str:
        return await self._cache.key(user, "extract", (await self.workflow(options))[1], text)

    async def _review_key(self, user: User, text: str, options: dict[str, Any]) -> str:
        """The threshold decides whether a person looks at a value, not which value is right."""
        others = {name: value for name, value in options.items() if name != "min_confidence"}
        return await self._cache.key(user, "review", self._default_stamp, to_json(others), text)


def failed(id: Any, error: str, **spent: Any) -> Record:
    return _record(id, ExtractionRecord(needs_review=True, **spent), error)


def _record(id: Any, result: ExtractionRecord, error: str | None = None) -> Record:
    whole = {**result.model_dump(mode="json"), "id": id, "error": error}
    whole["model"] = result.model and hide_addresses(result.model)  # A model that was given as a URL is named by it.
    return printed(whole) | {key: whole[key] for key in ("review_reasons", "conflicts")}
