"""extract_many and aextract_many: any number of texts or files, with a checkpoint."""

import asyncio
import itertools
import os
import sys
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator, Mapping, Sized
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar, Unpack, overload

from tqdm.auto import tqdm

from workflows.batch.checkpoint import Checkpoint
from workflows.batch.fingerprint import Fingerprint
from workflows.batch.item import Item
from workflows.batch.own.results import table_shape, value_classes
from workflows.batch.own.workflow import OwnWorkflow
from workflows.batch.result import Batch
from workflows.batch.run_item import model_of, row_workflow
from workflows.batch.runner import BatchRunner, quick_collections
from workflows.batch.splitting import split_item
from workflows.batch.summary import BatchSummary, shows_progress
from workflows.core.errors import UsageError, checked_count
from workflows.core.sync import CONCURRENCY, run_sync
from workflows.documents.document import Document
from workflows.documents.reading import DOCUMENT_SUFFIXES, SAVE_AS, files_in
from workflows.extract.input_document import LlamaIndexNode, TextOrDocument, warn_if_file_name
from workflows.extract.options import DEFAULT_SCHEMA, ExtractionOptions
from workflows.extract.workflow import shape_of_workflow
from workflows.llm.backend import ModelInfo
from workflows.schemas import ExtractedLocations
from workflows.shape.kinds import ready_made_or

T = TypeVar("T")
Texts = Iterable[TextOrDocument | None] | os.PathLike[str]
AnyTexts = Texts | AsyncIterable[TextOrDocument | None]


class BatchOptions(ExtractionOptions, total=False):
    workflow: Any
    """A LlamaIndex workflow of your own that starts from `text=`, to run in place of extraction."""
    checkpoint: str | os.PathLike[str] | None
    """A file that keeps each finished row. The same call goes on from it."""
    split: bool
    """Give a row for each document of a file that holds several. Its id ends in its pages, as in `#page=3-4`."""
    progress: bool | None
    """Show a progress bar and a summary on stderr. By default they appear only in a terminal or a notebook."""
    concurrency: int
    """How many rows run at once. The default is 32."""


@overload
def extract_many(texts: Texts, **options: Unpack[BatchOptions]) -> Batch[ExtractedLocations]: ...
@overload
def extract_many(texts: Texts, schema: type[T], **options: Unpack[BatchOptions]) -> Batch[T]: ...
@overload
def extract_many(texts: Texts, schema: Any, **options: Unpack[BatchOptions]) -> Batch[Any]: ...
def extract_many(texts: Texts, schema: Any = DEFAULT_SCHEMA, **options: Unpack[BatchOptions]) -> Batch[Any]:
    """Extract a value from each of `texts`, and return a Batch. A row that fails carries its error.

    `texts` is a list, a generator or a pandas Series of what `extract` takes, or the Path of a folder of documents.
    """
    if isinstance(texts, AsyncIterable) and not isinstance(texts, Iterable):
        raise UsageError("For an async iterable, await aextract_many.")
    call = _BatchCall(texts, schema, **options)
    with call.checkpoint:
        with call.runner(run_sync(model_of(call.workflow))) as runner:
            for _ in runner.run(call.items()):
                pass
        return call.batch()


@overload
async def aextract_many(texts: AnyTexts, **options: Unpack[BatchOptions]) -> Batch[ExtractedLocations]: ...
@overload
async def aextract_many(texts: AnyTexts, schema: type[T], **options: Unpack[BatchOptions]) -> Batch[T]: ...
@overload
async def aextract_many(texts: AnyTexts, schema: Any, **options: Unpack[BatchOptions]) -> Batch[Any]: ...
async def aextract_many(texts: AnyTexts, schema: Any = DEFAULT_SCHEMA, **options: Unpack[BatchOptions]) -> Batch[Any]:
    """Do what `extract_many` does, in async code. It also takes an async iterable. Cancelling it stops every row."""
    call = _BatchCall(texts, schema, **options)
    with call.checkpoint:
        with call.runner(await model_of(call.workflow)) as runner:
            await runner.arun(call.aitems())
        return await asyncio.to_thread(call.batch)


class _BatchCall:
    """What the blocking and the async call share."""

    def __init__(
        self,
        texts: Any,
        schema: Any,
        checkpoint: str | os.PathLike[str] | None = None,
        progress: bool | None = None,
        concurrency: int = CONCURRENCY,
        workflow: Any = None,
        split: bool = False,
        **options: Any,
    ) -> None:
        if hasattr(texts, "columns"):
            raise UsageError('Give extract_many one column of the frame, as df["body"].')
        if isinstance(texts, os.PathLike) and (folder := Path(texts).expanduser()).is_dir():
            texts = files_in(folder, {*DOCUMENT_SUFFIXES, *SAVE_AS})
        elif split and isinstance(texts, os.PathLike | Document):
            texts = [texts]
        if isinstance(texts, str | bytes | Mapping | LlamaIndexNode) or not isinstance(texts, Iterable | AsyncIterable):
            given = f"{texts}, which is not a folder" if isinstance(texts, os.PathLike) else f"a {type(texts).__name__}"
            raise UsageError(f"extract_many takes a list, a generator, a Series or a folder's Path, not {given}.")
        if isinstance(options.get("examples"), Iterator):  # The workflow and the fingerprint both read them.
            options["examples"] = list(options["examples"])
        pandas = sys.modules.get("pandas")
        self.index = texts.index if pandas is not None and isinstance(texts, pandas.Series) else None
        self.total = len(texts) if isinstance(texts, Sized) and not split else None
        self.progress = shows_progress(progress)
        self.texts: Any = texts
        self.schema = schema
        self.options = options
        self.concurrency = checked_count("concurrency", concurrency)
        self.split = split
        self._has_warned = False
        self._ids: Iterator[Any] = itertools.count() if self.index is None else iter(self.index)
        self.is_cascade = options.get("escalate_to") is not None
        self.workflow = row_workflow(workflow, schema, options)
        self.checkpoint = Checkpoint(checkpoint)

    @contextmanager
    def runner(self, model: ModelInfo | None) -> Iterator[BatchRunner]:
        self.checkpoint.resume(Fingerprint(self.workflow, self.schema, self.options, model))
        done = self.checkpoint.count_done()
        bar = tqdm(total=self.total, initial=done, unit="row", smoothing=0.02, disable=not self.progress)
        with bar, quick_collections():
            yield BatchRunner(self.workflow, self.checkpoint, self.concurrency, bar.update)
        if self.progress:
            tqdm.write(f"{BatchSummary.of(self.checkpoint.rows(), self.is_cascade)}.", file=sys.stderr)

    def items(self) -> Iterator[Item]:
        for text in self.texts:
            yield from self._items_of(text)

    async def aitems(self) -> AsyncIterator[Item]:
        texts = _as_async(self.texts) if isinstance(self.texts, Iterable) else self.texts
        async for text in texts:
            for item in await asyncio.to_thread(self._items_of, text) if self.split else self._items_of(text):
                yield item

    def batch(self) -> Batch[Any]:
        """It keeps the user's type, or else plain data, since a Shape cannot be pickled."""
        index = self.index
        if index is not None and self.split:
            index = sys.modules["pandas"].Index([row.id for row in self.checkpoint.rows()], name=index.name)
        if isinstance(self.workflow, OwnWorkflow):
            columns = table_shape(self.checkpoint.rows()).json_schema if self.schema is DEFAULT_SCHEMA else self.schema
            classes = value_classes(self.checkpoint.rows(), self.workflow.workflow)
            return Batch(self.checkpoint.rows(), columns, index, classes=classes)
        shape = shape_of_workflow(self.workflow)
        is_own_type = shape.type_adapter is not None and self.schema is not DEFAULT_SCHEMA
        plain = shape.json_schema if shape.type_adapter is None else ready_made_or(shape.json_schema)
        return Batch(self.checkpoint.rows(), self.schema if is_own_type else plain, index, self.is_cascade)

    def _items_of(self, text: object) -> list[Item]:
        self._has_warned = self._has_warned or warn_if_file_name(text)
        item = Item.of_cell(next(self._ids), text)
        if item.file is not None and self.index is None:
            item = replace(item, id=str(item.file))
        return split_item(item) if self.split else [item]


async def _as_async(texts: Iterable[Any]) -> AsyncIterator[Any]:
    for text in texts:
        yield text
