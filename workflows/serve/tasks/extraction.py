"""An extraction request → the command's record."""

import asyncio
from collections import OrderedDict
from typing import Any

from pydantic import ConfigDict, TypeAdapter

from workflows.agent.turn import digest
from workflows.agent.user import User
from workflows.batch.fingerprint import cache_key
from workflows.batch.item import Item
from workflows.batch.own.workflow import OwnWorkflow, own_workflow
from workflows.batch.row import BatchRow, record_of
from workflows.batch.run_item import RowWorkflow, run_item
from workflows.batch.tables.output import printed
from workflows.core.errors import ModelLoadError, SchemaError, UsageError
from workflows.core.pointer import to_json
from workflows.core.privacy import hide_addresses
from workflows.core.settings import default_model
from workflows.documents.document import Document
from workflows.events import Event
from workflows.extract.events import PartialValueEvent
from workflows.extract.input_document import checked_text
from workflows.extract.result import ExtractionError
from workflows.extract.workflow import StructuredOutputWorkflow
from workflows.runs.api import policy_for, record
from workflows.runs.review_entries import item_id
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
_DOCUMENT: TypeAdapter[Document | None] = TypeAdapter(
    Document | None, config=ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")
)
_FOR_ONE_SCHEMA = ("instructions", "examples", "validators")


class ExtractionWorker:
    def __init__(self, settings: Settings, store: Store, cache: ResultCache, metrics: Metrics) -> None:
        self._settings = settings
        self._store = store
        self._cache = cache
        self._metrics = metrics
        self._source_digest = source_digest(settings.extraction.get("schema"))
        self._workflows: OrderedDict[str, tuple[StructuredOutputWorkflow, str]] = OrderedDict()
        self._corrections = SettledTexts(store)
        self.default, self._default_stamp = self._make({})
        self.own: OwnWorkflow | None = None
        """The operator's workflow, for requests that name neither a schema nor an extractor."""
        if settings.workflow is not None:
            self.own = own_workflow(settings.workflow, {"llm": settings.llm}, policy_for(store))

    async def resolved(self, options: dict[str, Any]) -> dict[str, Any]:
        """A request's options without the names of a saved schema and an extractor, which may mean others later."""
        if self.own is not None and not options.keys() & {"schema", "extractor"}:
            if options:
                raise ApiError(
                    422, f"The workflow {self.own.name} takes no {min(options)}. Leave it out, or name a schema."
                )
            return {"workflow": self.own.name}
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
        text = checked_text(task.body["text"])
        if "workflow" in task.body["options"]:  # It may have side effects.
            return None
        cached = await self._cache.get(await self._key(task), task.user)
        key = await self._review_key(task.user, text, task.body["options"])
        if item := await asyncio.to_thread(self._corrections.find, key, task.user.id, text):
            return TaskOutcome(body=settled_record(item), cached=True)
        return cached

    async def run(self, progress: TaskProgress) -> TaskOutcome:
        task = progress.task
        options = task.body["options"]
        key = None if "workflow" in options else await self._key(task)
        document = _DOCUMENT.validate_json(task.body.get("document", "null"))
        row = await self.extract(progress, Item(1, task.body["text"], document=document), options)
        body = printed(row)
        if row.error is not None:
            return TaskOutcome(status=422, body=body)
        if key is not None:
            self._cache.put(key, task.user, body)
        return TaskOutcome(status=202 if row.waiting else 200, body=body)

    async def extract(self, progress: TaskProgress, item: Item, options: dict[str, Any]) -> BatchRow:
        """The row has an error if no attempt was valid; other errors are raised."""
        task = progress.task
        try:
            row = await self._row(progress, item, options)
        except ModelLoadError as error:
            if "extractor" not in options:
                raise
            # It is not the server's own model that has been lost, so other requests must go on.
            raise ApiError(409, f"The extractor cannot be loaded: {error}") from None
        if row.exception is not None and not isinstance(row.exception, ExtractionError):
            raise row.exception
        row.model = row.model and hide_addresses(row.model)  # A model that was given as a URL is named by it.
        if "extractor" in options:  # The model knows only its folder, which is the operator's business.
            row.model = options["extractor"]["name"]
        self._metrics.first_tries.labels("invalid" if row.error or row.was_fixed else "valid").inc()
        if row.needs_review and "workflow" not in options:
            key = await self._review_key(task.user, row.text, options)
            await asyncio.to_thread(self._corrections.add_run, key, task.user.id, task.run_id)
        return row

    async def _row(self, progress: TaskProgress, item: Item, options: dict[str, Any]) -> BatchRow:
        """Run the item, and stop its run as soon as nobody waits for it."""

        def forward(event: Event) -> None:
            if isinstance(event, PartialValueEvent):
                progress.emit("partial", value=event.value, attempt=event.attempt, part=event.part)

        task = progress.task
        workflow: RowWorkflow
        if "workflow" in options:
            workflow = self._own_named(options["workflow"])
        else:
            workflow, _ = await self.workflow(options)
        on_event = None if task.kind == "row" else forward  # Nobody sees the previews of a job's rows.
        with setting(owner, task.user.id), pattern_budget():
            running = run_item(workflow, item, run_id=task.run_id, on_event=on_event)
            return await follow(running, task.run_id, self._metrics, progress.abandoned)

    def _own_named(self, name: str) -> OwnWorkflow:
        """A task outlives the server that accepted it."""
        if self.own is None or self.own.name != name:
            raise ApiError(409, f"This server no longer runs the workflow {name}.")
        return self.own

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
        return record(workflow, store=self._store), digest(cache_key(workflow), self._source_digest, extractor)

    async def _key(self, task: Task) -> str:
        _, stamp = await self.workflow(task.body["options"])
        return await self._cache.key(task.user, "extract", stamp, task.body.get("document", task.body["text"]))

    async def _review_key(self, user: User, text: str, options: dict[str, Any]) -> str:
        """The threshold decides whether a person looks at a value, not which value is right."""
        others = {name: value for name, value in options.items() if name != "min_confidence"}
        return await self._cache.key(user, "review", self._default_stamp, to_json(others), text)


def task_body(given: str | Document, options: dict[str, Any]) -> dict[str, Any]:
    """The body of an `extract` task. A file's pages travel with its text."""
    if isinstance(given, str):
        return {"text": given, "options": options}
    return {"text": given.text, "options": options, "document": _DOCUMENT.dump_json(given).decode()}


def job_record(row: BatchRow, review_item: str | None) -> dict[str, Any]:
    """What a job stores of a row. The text is stored with its input."""
    more = {key: one for key, one in record_of(row).items() if key in ("review_reasons", "conflicts", "value_schema")}
    return printed(row) | more | {"review_item": review_item}


def review_item_of(row: BatchRow) -> str | None:
    """The item that the row's run has queued, if any."""
    if row.waiting:
        return row.waiting[0]
    if isinstance(row.exception, ExtractionError):
        return item_id(row.run_id, row.exception.text)
    return item_id(row.run_id, row.text) if row.needs_review and row.error is None else None
