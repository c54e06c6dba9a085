"""The peers that run on transformers: the plain retry loop, and outlines."""

import json
from argparse import Namespace
from functools import cache
from typing import Any

import jsonschema
import torch

from speed.contender import MAX_TOKENS, Contender, first_json
from speed.work import Task, plain
from workflows.engine.config import load_catalog
from workflows.engine.model.loading import read_weights

TRIES = 5


class OnTransformers(Contender):
    def __init__(self, args: Namespace) -> None:
        self.model, self.tokenizer = read_weights(load_catalog().find(args.model))
        for layer in self.model.modules():
            if isinstance(layer, torch.nn.Linear) and self.model.device.type == "cpu":
                layer.forward = self.timed(layer.forward)


class PlainLoop(OnTransformers):
    """The stock HuggingFaceLLM. A reply that is not valid goes back with its error, and the next try samples."""

    def solve(self, tasks: list[Task]) -> list[Any]:
        return [self._solve(task) for task in tasks]

    def _solve(self, task: Task) -> Any:
        from llama_index.core.llms import ChatMessage
        from llama_index.llms.huggingface import HuggingFaceLLM

        options = {"max_new_tokens": MAX_TOKENS, "context_window": 8192, "is_chat_model": True}
        llm = HuggingFaceLLM(model=self.model, tokenizer=self.tokenizer, **options)
        correction: list[dict[str, str]] = []
        torch.manual_seed(0)
        for attempt in range(TRIES):
            llm.generate_kwargs = {"do_sample": True, "temperature": 0.7} if attempt else {"do_sample": False}
            reply = llm.chat([ChatMessage(**one) for one in [*task.messages, *correction]]).message.content or ""
            error = next(jsonschema.Draft202012Validator(task.schema).iter_errors(value := first_json(reply)), None)
            if error is None:
                return value
            complaint = f"That is not valid: {error.message[:200]}. Write the JSON again."
            correction = [{"role": "assistant", "content": reply}, {"role": "user", "content": complaint}]
        return None


class Outlines(OnTransformers):
    def __init__(self, args: Namespace) -> None:
        import outlines

        super().__init__(args)
        model, self.batch = outlines.from_transformers(self.model, self.tokenizer), args.outlines_batch
        self._generator = cache(lambda schema: outlines.Generator(model, outlines.types.JsonSchema(schema)))

    def warm_up(self, tasks: list[Task]) -> None:
        """It has no prompt cache."""
        self._generator(json.dumps(plain(tasks[0].schema)))("Hello", max_new_tokens=1)

    def solve(self, tasks: list[Task]) -> list[Any]:
        from outlines.inputs import Chat

        generator, replies = self._generator(json.dumps(plain(tasks[0].schema))), []
        for start in range(0, len(tasks), self.batch):
            chats = [Chat(task.messages) for task in tasks[start : start + self.batch]]
            replies += generator.batch(chats, max_new_tokens=MAX_TOKENS, do_sample=False)
        return [first_json(reply) for reply in replies]
