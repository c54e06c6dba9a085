"""What a model prefers when it has no input is bias. Choices among a field's named values are corrected for it."""

import math
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Hashable

from workflows.engine.decoding.enum_scoring import Scores
from workflows.shape.outline import Outline, subschemas, values_of

STRENGTH = 1.0
_LIMIT = 3.0  # On a correction, in log-probability.
_REMEMBERED = 64


class PriorCorrection:
    def __init__(self) -> None:
        self._known: OrderedDict[Hashable, Scores] = OrderedDict()

    async def bonuses(self, prompt: Hashable, survey: Callable[[], Awaitable[Scores]]) -> Scores:
        if (known := self._known.get(prompt)) is None:
            known = self._known[prompt] = {name: _bonuses(scores) for name, scores in (await survey()).items()}
            while len(self._known) > _REMEMBERED:
                self._known.popitem(last=False)
        return known


def has_named_values(outline: Outline) -> bool:
    return any(len(values_of(node) or ()) > 1 for node in subschemas(outline.root))


def _bonuses(scores: dict[str, float]) -> dict[str, float]:
    """Null, false and numbers are left alone: with no input, a model is right to lean to the lowest."""
    named = {value: score for value, score in scores.items() if value.startswith('"')}
    middle = math.fsum(named.values()) / max(len(named), 1)
    return {value: STRENGTH * min(max(middle - score, -_LIMIT), _LIMIT) for value, score in named.items()}
