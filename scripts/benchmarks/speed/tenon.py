"""Tenon, as users call it, or given the peers' prompt."""

import asyncio
from argparse import Namespace
from typing import Any

from speed.contender import MAX_TOKENS, Contender, first_json
from speed.work import Task
from workflows.core.sync import run_sync
from workflows.engine.config import load_catalog
from workflows.engine.instances import load
from workflows.engine.model import architectures, layers
from workflows.engine.model.placement import device_type
from workflows.extract import extract_many
from workflows.llm.backend import Backend, Message, Request, complete
from workflows.shape.kinds import shape_of


class Tenon(Contender):
    def __init__(self, args: Namespace, dtype: str | None = None, own_prompt: bool = True) -> None:
        config = load_catalog().find(args.model).model_copy(update={"dtype": dtype} if dtype else {})
        if device_type(config) == "cpu":
            fuse = layers.fuse
            architectures.fuse = layers.fuse = lambda *given: self.timed(fuse(*given))
        self.own_prompt = own_prompt
        self.backend = load(config)[1].backend(config.model_copy(update={"max_tokens": MAX_TOKENS}))

    def solve(self, tasks: list[Task]) -> list[Any]:
        if tasks[0].is_turn or not self.own_prompt:
            return run_sync(answer_all(self.backend, tasks))
        rows = extract_many([task.text for task in tasks], tasks[0].schema, llm=self.backend, progress=False)
        return [row.value for row in rows]


async def answer_all(backend: Backend, tasks: list[Task]) -> list[Any]:
    shape = shape_of(tasks[0].schema)
    requests = (Request([Message(**one) for one in task.messages], shape, task.text) for task in tasks)
    return [first_json(reply.text) for reply in await asyncio.gather(*(complete(backend, one) for one in requests))]
