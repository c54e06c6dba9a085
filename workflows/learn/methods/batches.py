"""What training goes through: each step's examples, as the tokens that the engine will decode."""

import logging
import math
import random
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from workflows.core.errors import FieldError, UsageError
from workflows.engine.decoding.teacher_forcing import TrainingSequence, teacher_force
from workflows.engine.learnt import LearntPrompt
from workflows.engine.tokenizer import ChatTokenizer
from workflows.extract.learnt import learnt_messages
from workflows.learn.dataset import Dataset, TrainingExample
from workflows.learn.methods.augmentation import QuoteSwapper
from workflows.llm.backend import Request
from workflows.shape.shape import Shape

log = logging.getLogger(__name__)

MAX_TOKENS = 4096
"""Of one example. It bounds the memory of a step."""
_ENOUGH_EXAMPLES, _ENOUGH_TOKENS = 450, 120_000
_EPOCHS = (2, 10)


class TrainingBatches:
    def __init__(
        self, shape: Shape[Any], prompt: LearntPrompt, examples: Dataset, tokenizer: ChatTokenizer, window: int
    ) -> None:
        self._shape, self._prompt, self._tokenizer = shape, prompt, tokenizer
        self._limit = min(MAX_TOKENS, window)
        self.usable: list[tuple[TrainingExample, TrainingSequence]] = []
        for example in examples:
            try:
                self.usable.append((example, self._tokenized(example.text, example.reply, example.unknown)))
            except FieldError as error:
                log.warning("%s is left out: %s.", example.where, error)
        if 2 * len(self.usable) < len(examples):
            raise UsageError(f"Only {len(self.usable)} of {len(examples)} examples can be used; see the warnings.")
        self.batch = min(max(len(self.usable) // 100, 2), 8)

    @property
    def epochs(self) -> int:
        """Few or short examples are gone through more often."""
        tokens = sum(len(sequence.tokens) for _, sequence in self.usable)
        enough = min(_ENOUGH_EXAMPLES / len(self.usable), _ENOUGH_TOKENS / tokens)
        return min(max(round(enough), _EPOCHS[0]), _EPOCHS[1])

    def count_steps(self, epochs: int) -> int:
        return math.ceil(epochs * len(self.usable) / self.batch)

    def steps(self, epochs: int, seed: int) -> Iterator[list[TrainingSequence]]:
        rng = random.Random(seed)
        swapper = QuoteSwapper(self._shape, [example for example, _ in self.usable], rng)
        order = [pair for _ in range(epochs) for pair in rng.sample(self.usable, len(self.usable))]
        for start in range(0, len(order), self.batch):
            yield [self._augmented(swapper, *pair) for pair in order[start : start + self.batch]]

    def _augmented(self, swapper: QuoteSwapper, example: TrainingExample, plain: TrainingSequence) -> TrainingSequence:
        if augmented := swapper.augmented(example):
            with suppress(FieldError):  # A swapped quote may have run into the word beside it.
                return self._tokenized(*augmented, example.unknown)
        return plain

    def _tokenized(self, text: str, reply: Any, unknown: list[str]) -> TrainingSequence:
        if (size := len(self._tokenizer.encode(text))) <= self._limit:
            request = Request(learnt_messages(self._prompt, text), self._shape, text)
            sequence = teacher_force(self._tokenizer, request, reply, unknown)
            size = len(sequence.tokens)
            if not sequence.judged:
                raise FieldError("", "the schema leaves nothing to choose")
            if size <= self._limit:
                return sequence
        raise FieldError("", f"it takes {size:,} tokens, and the limit is {self._limit:,}; cut it to a passage")
