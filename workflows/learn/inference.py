"""Extracting from many texts with a model that stays in memory only meanwhile: training needs the room."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from typing import Any

from workflows.batch.item import Item
from workflows.batch.row import BatchRow
from workflows.batch.run_item import run_item
from workflows.core.sync import map_concurrently
from workflows.documents.document import Document
from workflows.engine.config import ModelConfig
from workflows.engine.instances import temporary_backend
from workflows.engine.learnt import learnt_model_in
from workflows.extract.workflow import StructuredOutputWorkflow
from workflows.llm.registry import LLMLike
from workflows.llm.resolution import resolve
from workflows.plugins import get_current_runtime
from workflows.runs.runtime import without_recording


async def extract_all(
    model: "LLMLike | ModelConfig",
    texts: Sequence[str | Document],
    on_done: Callable[[], None] = lambda: None,
    **options: Any,
) -> list[BatchRow]:
    """A row for each text. One that has no valid value carries its error. Doubt alone sends none to review."""
    async with _loaded(model) as llm:
        with without_recording(get_current_runtime()).registering():  # These are no results for anyone to review.
            workflow = StructuredOutputWorkflow(llm=llm, min_confidence=0, **options)

        async def work(index: int) -> BatchRow:
            row = await run_item(workflow, Item.of_cell(index, texts[index]))
            on_done()
            return row

        return await map_concurrently(work, range(len(texts)))


@asynccontextmanager
async def _loaded(model: "LLMLike | ModelConfig") -> AsyncIterator[LLMLike]:
    config = (await asyncio.to_thread(resolve, os.fspath(model)))[1] if isinstance(model, str | os.PathLike) else model
    learnt = learnt_model_in(config.source) if isinstance(config, ModelConfig) else None
    if isinstance(config, ModelConfig) and not config.is_remote and not (learnt and learnt.is_tagger):
        async with temporary_backend(config) as backend:
            yield backend
    else:
        assert not isinstance(model, ModelConfig)
        yield model
