"""What training goes through: each step's examples, as the tokens that the engine will decode."""

import logging
import math
import random
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from workflows.core.errors import FieldError, UsageError
from workflows.engine.adapter import LearntPrompt
from workflows.engine.decoding.teacher_forcing import TrainingSequence, teacher_force
from workflows.engine.tokenizer import ChatTokenizer
from workflows.extract.adapter import learnt_messages
from workflows.learn.augmentation import Variety
from workflows.learn.dataset import Lesson
from workflows.llm.backend import Request
from workflows.shape.shape import Shape

log = logging.getLogger(__name__)

MAX_TOKENS = 4096
"""Of one example. It bounds the memory of a step."""
_ENOUGH_EXAMPLES, _ENOUGH_TOKENS = 450, 120_000
_EPOCHS = (2, 10)


class Course:
    def __init__(
        self, shape: Shape[Any], prompt: LearntPrompt, lessons: list[Lesson], tokenizer: ChatTokenizer, window: int
    ) -> None:
        self._shape, self._prompt, self._tokenizer = shape, prompt, tokenizer
        self._limit = min(MAX_TOKENS, window)
        self.usable: list[tuple[Lesson, TrainingSequence]] = []
        for lesson in lessons:
            try:
                self.usable.append((lesson, self._dictated(lesson)))
            except FieldError as error:
                log.warning("%s is left out: %s.", lesson.where, error)
        if 2 * len(self.usable) < len(lessons):
            raise UsageError(f"Only {len(self.usable)} of {len(lessons)} examples can be trained on; see the warnings.")
        self.batch = min(max(len(self.usable) // 100, 2), 8)

    @property
    def epochs(self) -> int:
        """Few or short examples are gone through more often."""
        tokens = sum(len(dictation.tokens) for _, dictation in self.usable)
        enough = min(_ENOUGH_EXAMPLES / len(self.usable), _ENOUGH_TOKENS / tokens)
        return min(max(round(enough), _EPOCHS[0]), _EPOCHS[1])

    def count_steps(self, epochs: int) -> int:
        return math.ceil(epochs * len(self.usable) / self.batch)

    def steps(self, epochs: int, seed: int) -> Iterator[list[TrainingSequence]]:
        chance = random.Random(seed)
        variety = Variety(self._shape, [lesson for lesson, _ in self.usable], chance)
        order = [pair for _ in range(epochs) for pair in chance.sample(self.usable, len(self.usable))]
        for start in range(0, len(order), self.batch):
            yield [self._varied(variety, *pair) for pair in order[start : start + self.batch]]

    def _varied(self, variety: Variety, lesson: Lesson, plain: TrainingSequence) -> TrainingSequence:
        if (varied := variety.varied(lesson)) is not lesson:
            with suppress(FieldError):  # A swapped quote may have run into the word beside it.
                return self._dictated(varied)
        return plain

    def _dictated(self, lesson: Lesson) -> TrainingSequence:
        if (size := len(self._tokenizer.encode(lesson.text))) <= self._limit:
            request = Request(learnt_messages(self._prompt, lesson.text), self._shape, lesson.text)
            dictation = teacher_force(self._tokenizer, request, lesson.expected)
            size = len(dictation.tokens)
            if not dictation.judged:
                raise FieldError("", "the schema leaves nothing to choose")
            if size <= self._limit:
                return dictation
        raise FieldError("", f"it takes {size:,} tokens, and the limit is {self._limit:,}; cut it to a passage")
