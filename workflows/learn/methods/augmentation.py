"""More examples from few: a text's quotes are swapped for those that the same field has in other texts."""

import copy
import random
import re
from collections import defaultdict
from typing import Any

from workflows.core import pointer
from workflows.learn.dataset import Dataset, TrainingExample
from workflows.shape.shape import Shape

SWAPPED = 0.5
"""The chance for each quote."""


class QuoteSwapper:
    """So the model learns where a value stands, and not only the values that it has seen."""

    def __init__(self, shape: Shape[Any], examples: Dataset, rng: random.Random) -> None:
        self._shape, self._rng = shape, rng
        self._quotes: dict[str, list[str]] = defaultdict(list)
        for example in examples:
            for place, quote in self._quotes_in(example).items():
                self._quotes[pointer.field_of(place)].append(quote)

    def augmented(self, example: TrainingExample) -> tuple[str, Any] | None:
        """A new text and its reply. There is none unless every value is a quote: another might depend on them."""
        quotes = self._quotes_in(example)
        if any(leaf not in (None, []) and place not in quotes for place, leaf in pointer.leaves(example.reply)):
            return None
        swaps: dict[str, str] = {}
        for place, quote in quotes.items():
            other = self._rng.choice(self._quotes[pointer.field_of(place)])
            overlaps = any(one != quote and (one in quote or quote in one) for one in quotes.values())
            is_new = other not in example.text and other not in swaps.values()
            if self._rng.random() < SWAPPED and is_new and not overlaps and example.text.count(quote) == 1:
                swaps[quote] = other
        if not swaps:
            return None
        text = re.sub("|".join(map(re.escape, swaps)), lambda found: swaps[found[0]], example.text)
        reply = copy.deepcopy(example.reply)
        for place, quote in quotes.items():
            reply = pointer.put(reply, place, swaps.get(quote, quote))
        return text, reply

    def _quotes_in(self, example: TrainingExample) -> dict[str, str]:
        return {one.pointer: one.written for one in self._shape.quotes(example.reply) if isinstance(one.written, str)}
