"""extract_many and aextract_many: any number of texts, with flat memory and a checkpoint."""

import os
import sys
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator, Mapping, Sized
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar, Unpack, overload

from tqdm.auto import tqdm

from workflows.core.errors import UsageError
from workflows.core.sync import run_sync
from workflows.extract.api import Options
from workflows.extract.batch.checkpoint import Checkpoint
from workflows.extract.batch.item import Item, run_item
from workflows.extract.batch.result import Batch
from workflows.extract.batch.runner import CONCURRENCY, BatchRunner
from workflows.extract.batch.summary import BatchSummary, shows_progress
from workflows.extract.options import DEFAULT_SCHEMA
from workflows.extract.workflow import StructuredOutputWorkflow
from workflows.schemas import ExtractedLocations

T = TypeVar("T")
Texts = Iterable[str | None]
AnyTexts = Texts | AsyncIterable[str | None]


class BatchOptions(Options, total=False):
    checkpoint: str | os.PathLike[str] | None
    progress: bool | None
    concurrency: int


@overload
def extract_many(texts: Texts, **options: Unpack[BatchOptions]) -> Batch[ExtractedLocations]: ...
@overload
def extract_many(texts: Texts, schema: type[T], **options: Unpack[BatchOptions]) -> Batch[T]: ...
@overload
def extract_many(texts: Texts, schema: Any, **options: Unpack[BatchOptions]) -> Batch[Any]: ...
def extract_many(texts: Texts, schema: Any = DEFAULT_SCHEMA, **options: Unpack[BatchOptions]) -> Batch[Any]:
    """One row for each of `texts`: a list, a generator or a pandas Series. A row that fails carries its error.

    Options, besides those of `extract`:
        checkpoint: a file that keeps each finished row. The same call goes on from it.
        progress: a bar and a closing summary on stderr. Unless given, only in a terminal or a notebook.
        concurrency: rows in flight, 32 unless given.
    """
    if isinstance(texts, AsyncIterable) and not isinstance(texts, Iterable):
        raise UsageError("For an async iterable, await aextract_many.")
    call = _BatchCall(texts, schema, **options)
    with call.checkpoint, call.runner(run_sync(call.workflow.fingerprint())) as runner:
        for _ in runner.run(call.items(texts)):
            pass
    return call.batch()


@overload
async def aextract_many(texts: AnyTexts, **options: Unpack[BatchOptions]) -> Batch[ExtractedLocations]: ...
@overload
async def aextract_many(texts: AnyTexts, schema: type[T], **options: Unpack[BatchOptions]) -> Batch[T]: ...
@overload
async def aextract_many(texts: AnyTexts, schema: Any, **options: Unpack[BatchOptions]) -> Batch[Any]: ...
async def aextract_many(texts: AnyTexts, schema: Any = DEFAULT_SCHEMA, **options: Unpack[BatchOptions]) -> Batch[Any]:
    """`extract_many`, for async code. It also takes an async iterable. Cancelling it stops every row."""
    call = _BatchCall(texts, schema, **options)
    with call.checkpoint, call.runner(await call.workflow.fingerprint()) as runner:
        await runner.arun(call.aitems(texts))
    return call.batch()


class _BatchCall:
    """What the blocking and the async call share."""

    def __init__(
        self,
        texts: object,
        schema: Any,
        checkpoint: str | os.PathLike[str] | None = None,
        progress: bool | None = None,
        concurrency: int = CONCURRENCY,
        **options: Any,
    ) -> None:
        if hasattr(texts, "columns"):
            raise UsageError('Give extract_many one column of the frame, as df["body"].')
        if isinstance(texts, str | bytes | Mapping) or not isinstance(texts, Iterable | AsyncIterable):
            raise UsageError(
                f"extract_many takes a list, a generator or a Series of texts, not a {type(texts).__name__}."
            )
        if not isinstance(concurrency, int) or concurrency < 1:
            raise UsageError(f"concurrency must be a whole number of at least 1, not {concurrency!r}.")
        pandas = sys.modules.get("pandas")
        self.index = texts.index if pandas is not None and isinstance(texts, pandas.Series) else None
        self.total = len(texts) if isinstance(texts, Sized) else None
        self.progress = shows_progress(progress)
        self.concurrency = concurrency
        self.workflow = StructuredOutputWorkflow(schema, **options)
        self.checkpoint = Checkpoint(checkpoint)

    @contextmanager
    def runner(self, job: Mapping[str, str]) -> Iterator[BatchRunner]:
        self.checkpoint.resume(job)
        done = self.checkpoint.count_done()
        with tqdm(total=self.total, initial=done, unit="row", smoothing=0.02, disable=not self.progress) as bar:
            yield BatchRunner(partial(run_item, self.workflow), self.checkpoint, self.concurrency, bar.update)
        if self.progress:
            tqdm.write(f"{BatchSummary.of(self.checkpoint.records())}.", file=sys.stderr)

    def items(self, texts: Texts) -> Iterator[Item]:
        labels = None if self.index is None else iter(self.index)
        return (Item.of_cell(row if labels is None else next(labels), text) for row, text in enumerate(texts))

    async def aitems(self, texts: AnyTexts) -> AsyncIterator[Item]:
        if isinstance(texts, Iterable):
            for item in self.items(texts):
                yield item
            return
        row = 0
        async for text in texts:
            yield Item.of_cell(row, text)
            row += 1

    def batch(self) -> Batch[Any]:
        return Batch(self.checkpoint, self.workflow.shape, self.index)
