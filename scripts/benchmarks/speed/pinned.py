"""The mode that needs no download: a model's shape with random weights, and every reply pinned to a fixed answer.

Pinning only replaces the choice of the next token. Both sides do all their usual work, and drafts do not know it.
"""

import json
import random
from argparse import Namespace
from functools import cache
from typing import Any

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
from transformers import AutoModelForCausalLM, PreTrainedTokenizerFast, Qwen2Config

from speed.contender import MAX_TOKENS, Contender, first_json
from speed.tenon import answer_all
from speed.work import Task, extraction
from workflows.core.sync import run_sync
from workflows.engine.backend import LocalBackend
from workflows.engine.config import ModelConfig
from workflows.engine.decoding.decoder import Decoder
from workflows.engine.decoding.sampler import Sampler
from workflows.engine.decoding.sequence import Sequence
from workflows.engine.instances import LoadedModel, start
from workflows.engine.model.placement import device_type, dtype_for
from workflows.engine.query import Logprobs
from workflows.engine.tokenizer import ChatTokenizer
from workflows.llm.backend import Request, Sampling

_SIZES = ("hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads", "num_key_value_heads")
SHAPES = {
    "qwen2.5-7b": ((3584, 18944, 28, 28, 4), 152_064),
    "qwen2.5-0.5b": ((896, 4864, 24, 14, 2), 151_936),
    "tiny": ((64, 96, 2, 4, 2), 2048),
}
_TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}<|im_start|>assistant\n"
)
_STATED = {
    "party_size": ("for {}", ["two", "four", "seven", "ten"]),
    "venue_type": ("at a {}", ["wine bar", "pub", "tea house", "food truck"]),
    "city_name": ("in {}", ["Port Allen", "New Haven", "Lake Mills", "Dover"]),
    "booking_time": ("{}", ["next Friday at noon", "tonight", "in two weeks", "on the first of May"]),
}
_UNSTATED = [
    "venue_name",
    "cuisine",
    "served_dish",
    "guest_names",
    "state",
    "country",
    "landmark",
    "distance",
    "facility",
    "sort_order",
]


def bookings(count: int) -> list[Task]:
    """Short requests with four values among fourteen fields."""
    chance, names = random.Random(0), sorted([*_STATED, *_UNSTATED])
    about = {"type": ["string", "null"], "x-verbatim": True}
    fields = {name: {**about, "description": f"The {name.replace('_', ' ')}, as stated"} for name in names}
    schema = {"type": "object", "properties": fields, "required": names, "additionalProperties": False}
    tasks = []
    for number in range(count):
        values = {name: chance.choice(options) for name, (_, options) in _STATED.items()}
        text = f"{number}) Book a table " + " ".join(_STATED[name][0].format(value) for name, value in values.items())
        tasks.append(extraction(text, schema, dict.fromkeys(names) | values))
    return tasks


def random_model(shape: str) -> tuple[Any, Any]:
    core = Tokenizer(models.BPE())
    core.pre_tokenizer, core.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    corpus = [text for one in bookings(50) for text in (one.messages[0]["content"], one.text, json.dumps(one.expected))]
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    core.train_from_iterator(corpus, trainers.BpeTrainer(initial_alphabet=alphabet, show_progress=False))
    core.add_special_tokens(["<|im_start|>", "<|im_end|>"])
    ends = {"eos_token": "<|im_end|>", "pad_token": "<|im_end|>", "padding_side": "left"}
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=core, chat_template=_TEMPLATE, **ends)
    sizes, logits = SHAPES[shape]
    config = Qwen2Config(
        vocab_size=logits, eos_token_id=tokenizer.eos_token_id, **dict(zip(_SIZES, sizes, strict=True))
    )
    settings = ModelConfig(source=shape)
    with torch.device(device_type(settings)):
        return AutoModelForCausalLM.from_config(config, dtype=dtype_for(settings)).eval(), tokenizer


class Generate(Contender):
    """transformers' generate, with no grammar to slow it."""

    def __init__(self, args: Namespace, batch: int) -> None:
        (self.model, self.tokenizer), self.batch = random_model(args.shape), batch

    def solve(self, tasks: list[Task]) -> list[Any]:
        return [one for at in range(0, len(tasks), self.batch) for one in self._solve(tasks[at : at + self.batch])]

    def _solve(self, tasks: list[Task]) -> list[Any]:
        tokenizer, device = self.tokenizer, self.model.device
        form = {"padding": True, "return_tensors": "pt"}
        prompts = tokenizer.apply_chat_template([task.messages for task in tasks], return_dict=True, **form).to(device)
        answers = [json.dumps(task.expected) + tokenizer.eos_token for task in tasks]
        pins, length = tokenizer(answers, padding_side="right", **form).input_ids.to(device), prompts.input_ids.shape[1]

        def pin(tokens: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
            return scores.scatter(1, pins[:, tokens.shape[1] - length, None], torch.inf)

        options = {"max_new_tokens": MAX_TOKENS, "do_sample": False, "pad_token_id": tokenizer.eos_token_id}
        output = self.model.generate(**prompts, logits_processor=[pin], **options)
        return [first_json(text) for text in tokenizer.batch_decode(output[:, length:])]


class _PinnedBackend(LocalBackend):
    answers: dict[str | None, str]

    def _decoder(self, request: Request, prompt: list[int], keys: list[str] | None = None) -> Decoder:
        decoder = super()._decoder(request, prompt, keys)
        decoder.sampler = _PinnedSampler(decoder.sequence, self.answers[request.source])
        return decoder


class _PinnedSampler(Sampler):
    """It overrules the model once the engine has done all its work on the row."""

    def __init__(self, sequence: Sequence, answer: str) -> None:
        super().__init__(Sampling())
        self._sequence = sequence
        self._answer = answer

    def pick(self, row: Logprobs) -> int:
        token = _first_token(self._sequence.tokenizer, self._answer[len(self._sequence.text) :][:48])
        row.scores[token] = -0.01
        return token


@cache
def _first_token(tokenizer: ChatTokenizer, text: str) -> int:
    return tokenizer.guide.tokenize_str(text)[0]


class PinnedTenon(Contender):
    def __init__(self, loaded: LoadedModel) -> None:
        self.backend = _PinnedBackend(loaded.engine, loaded.tokenizer, "pinned", loaded.window, MAX_TOKENS, Sampling())

    @classmethod
    def of_shape(cls, shape: str, fast_gpu: bool) -> "PinnedTenon":
        return cls(start(*random_model(shape), ModelConfig(source=shape, fast_gpu=fast_gpu)))

    def solve(self, tasks: list[Task]) -> list[Any]:
        self.backend.answers = {task.text: json.dumps(task.expected) for task in tasks}
        return run_sync(answer_all(self.backend, tasks))
