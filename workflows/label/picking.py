"""Choosing texts by variety or by a model's doubt, with that model's results for them."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import islice
from typing import Any

from workflows.batch.item import Item
from workflows.batch.row import BatchRow, is_final
from workflows.batch.run_item import run_item
from workflows.core.errors import ModelError
from workflows.core.sync import map_concurrently
from workflows.extract.workflow import StructuredOutputWorkflow
from workflows.learn.selection import TextPool, doubt_of
from workflows.llm.registry import backend_for

CANDIDATES_PER_TEXT = 10


@dataclass(frozen=True)
class Picker:
    workflow: StructuredOutputWorkflow
    count: int
    candidates: int | None
    """How many texts the model reads to find those that it doubts. With None, the choice is by variety alone."""
    keep_duplicates: bool
    concurrency: int
    new_bar: Callable[[int], AbstractContextManager[Any]]

    async def pick(self, items: Sequence[Item], labelled: Sequence[str]) -> list[tuple[Item, BatchRow]]:
        """The most useful first. There are fewer than `count` if the other texts are near-duplicates."""
        known = {text.strip() for text in labelled}
        items = [item for item in items if item.text.strip() not in known]
        pool = TextPool(item.text for item in items)
        ranked = pool.choose(labelled, keep_duplicates=self.keep_duplicates)
        chosen = list(islice(ranked, max(self.count, self.candidates or 0)))
        rows = dict(zip(chosen, await self._fill_in([items[at] for at in chosen]), strict=True))
        if self.candidates:
            doubts = {at: doubt_of(row.confidence) for at, row in rows.items()}
            chosen = list(islice(pool.choose(labelled, doubts, keep_duplicates=self.keep_duplicates), self.count))
        return [(items[at], rows[at]) for at in chosen]

    async def _fill_in(self, items: Sequence[Item]) -> list[BatchRow]:
        if not items:
            return []
        await backend_for(self.workflow.llm).info()
        with self.new_bar(len(items)) as bar:

            async def fill_in(item: Item) -> BatchRow:
                row = await run_item(self.workflow, item)
                if not is_final(row):  # A server that is down says nothing about the text.
                    raise ModelError(row.error)
                bar.update()
                return row

            return await map_concurrently(fill_in, items, self.concurrency)
