"""The conversation for one attempt. What every text shares comes first, so that the engine computes it once."""

import logging
from datetime import date
from typing import Any

from workflows.core import pointer
from workflows.core.errors import UsageError
from workflows.core.pointer import to_json
from workflows.core.prompts import Language, Prompts
from workflows.core.quotes import fold_radicals
from workflows.extract.chunks.passages import PassageRanker
from workflows.extract.labels.example import Example
from workflows.extract.prompting.examples import ExampleSearch, without_unknown
from workflows.extract.state import Part
from workflows.llm.backend import Message, ModelInfo
from workflows.llm.taggers.crf import Guesses, labelled, tagger_for
from workflows.shape.description import describe
from workflows.shape.shape import Shape

log = logging.getLogger(__name__)

FIXED_TOKENS = 1000
NEAREST_TOKENS = 450
NEAREST = 8
_LEAST_FIXED = 3  # Long examples stretch the budget to this many, as far as the window allows.
_LONG_TOKENS = 1000  # A longer example is shown as the passages that hold its values.
_TURN_TOKENS = 6  # What a chat template adds to a message.
_MAX_ERRORS = 12
_LEAST_TEXT_TOKENS = 32


class FewShotPrompt:
    """The prompts of one job, for one model and one language."""

    def __init__(
        self,
        shape: Shape[Any],
        prompts: Prompts,
        language: Language,
        model: ModelInfo,
        instructions: str | None,
        examples: list[Example],
        on: date | None,
        ranker: PassageRanker,
    ) -> None:
        self.shape = shape
        self.prompts = prompts
        self.language = language
        self.model = model
        system = self._render("extract", schema=describe(shape), instructions=instructions, on=on)
        self.prefix = [Message(role="system", content=system.strip())]
        free = model.window - self._tokens(self.prefix) - min(model.max_tokens, model.window // 3)
        if free < 2 * _LEAST_TEXT_TOKENS:
            raise UsageError(
                f"The schema and instructions take about {self._tokens(self.prefix):,} tokens, which leaves no room "
                f"in the {model.window:,} of {model.name}. Shorten them, or use a model with a longer window."
            )
        examples = [_excerpt(one, shape, ranker) if model.count(one.text) > _LONG_TOKENS else one for one in examples]
        self.tagger = tagger_for(tuple(labelled(example.text, example.reply) for example in examples))
        self._shown = [self._turns(example, index) for index, example in enumerate(examples)]
        self._costs = [self._tokens(turns) for turns in self._shown]
        wanted = max(FIXED_TOKENS, model.window // 16, sum(sorted(self._costs)[:_LEAST_FIXED]))
        self._fixed = self._within(range(len(examples)), min(wanted, free // 3))
        if examples and not self._fixed:
            log.warning("No example is shown to %s: each takes over %d tokens. Shorten them.", model.name, free // 3)
        self.prefix += [message for index in self._fixed for message in self._shown[index]]
        self._nearest_tokens = min(NEAREST_TOKENS, free // 4) if len(self._fixed) < len(examples) else 0
        self._empty_input = self._input("", {})
        self._search = ExampleSearch([example.text for example in examples])
        spent = sum(self._costs[index] for index in self._fixed) + self._nearest_tokens
        self.text_tokens = int((free - spent) * 0.8)
        """The longest text that fits, with room for a correction."""

    def messages(self, text: str, guesses: Guesses, part: Part) -> list[Message]:
        chosen = self._within(self._search.nearest(text, NEAREST, self._fixed), self._nearest_tokens)
        messages = [
            *self.prefix,
            *(turn for index in reversed(chosen) for turn in self._shown[index]),
            self._input(text, guesses),
        ]
        return messages + self._correction(messages, part) if part.errors else messages

    def baseline(self) -> list[Message]:
        return [*self.prefix, self._empty_input]

    def hint_weights(self, text: str, guesses: Guesses) -> dict[str, float]:
        """The usual ones: the model has the guesses in its prompt as well."""
        return {}

    def calibrated(self, confidence: float) -> float:
        return confidence

    def _correction(self, messages: list[Message], part: Part) -> list[Message]:
        request = Message(role="user", content=self._render("extract_correction", errors=part.errors[:_MAX_ERRORS]))
        room = self.model.window - self._tokens([*messages, request])
        reply = part.reply or ""
        # The new reply needs room too, and a long stretch of a loop would only invite the model to go on with it.
        while len(reply) > 80 and self.model.count(reply) > (min(room // 2, 120) if part.cut else room // 2):
            reply = reply[: len(reply) * 3 // 4]
        return [Message(role="assistant", content=reply), request]

    def _within(self, indexes: range | list[int], budget: int) -> list[int]:
        chosen = []
        for index in indexes:
            if self._costs[index] <= budget:
                chosen.append(index)
                budget -= self._costs[index]
        return chosen

    def _turns(self, example: Example, index: int) -> list[Message]:
        answer = Message(role="assistant", content=fold_radicals(to_json(without_unknown(example))))
        return [self._input(example.text, self.tagger.guess_example(index)), answer]

    def _input(self, text: str, guesses: Guesses) -> Message:
        named = {".".join(part for part in pointer.split(place) if part != "*"): one for place, one in guesses.items()}
        return Message(role="user", content=fold_radicals(self._render("extract_input", text=text, guesses=named)))

    def _render(self, name: str, **values: Any) -> str:
        return self.prompts.render(name, self.language, **values)

    def _tokens(self, messages: list[Message]) -> int:
        return sum(self.model.count(message.content) + _TURN_TOKENS for message in messages)


def _excerpt(example: Example, shape: Shape[Any], ranker: PassageRanker) -> Example:
    if not ranker.fields:
        return example
    return example.excerpt(ranker.excerpt(example), shape)
