"""More examples from few: a text's quotes are swapped for those that the same field has in other texts."""

import copy
import random
import re
from collections import defaultdict
from typing import Any

from workflows.core import pointer
from workflows.learn.dataset import Lesson
from workflows.shape.shape import Shape

SWAPPED = 0.5
"""The chance for each quote."""


class Variety:
    """So the model learns where a value stands, and not only the values that it has seen."""

    def __init__(self, shape: Shape[Any], lessons: list[Lesson], chance: random.Random) -> None:
        self._shape, self._chance = shape, chance
        self._quotes: dict[str, list[str]] = defaultdict(list)
        for lesson in lessons:
            for place, quote in shape.verbatim_values(lesson.expected):
                self._quotes[pointer.field_of(place)].append(quote)

    def varied(self, lesson: Lesson) -> Lesson:
        """Only an example whose values are all quotes is changed: any other value might depend on them."""
        quotes = dict(self._shape.verbatim_values(lesson.expected))
        if any(leaf not in (None, []) and place not in quotes for place, leaf in pointer.leaves(lesson.expected)):
            return lesson
        swaps: dict[str, str] = {}
        for place, quote in quotes.items():
            other = self._chance.choice(self._quotes[pointer.field_of(place)])
            overlaps = any(one != quote and (one in quote or quote in one) for one in quotes.values())
            is_new = other not in lesson.text and other not in swaps.values()
            if self._chance.random() < SWAPPED and is_new and not overlaps and lesson.text.count(quote) == 1:
                swaps[quote] = other
        if not swaps:
            return lesson
        text = re.sub("|".join(map(re.escape, swaps)), lambda found: swaps[found[0]], lesson.text)
        expected = copy.deepcopy(lesson.expected)
        for place, quote in quotes.items():
            expected = pointer.put(expected, place, swaps.get(quote, quote))
        return lesson.model_copy(update={"text": text, "expected": expected})
