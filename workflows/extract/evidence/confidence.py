"""A field's confidence: the probability that the model itself, with no mask, gave to what stands there."""

import math
from bisect import bisect_right
from collections.abc import Mapping
from typing import Any

from workflows.core import pointer
from workflows.core.cursor import Cursor
from workflows.llm.backend import Reply

_LEAST_SUPPORT = 0.05


def confidences(reply: Reply, data: Any) -> dict[str, float | None]:
    """For each leaf of `data`, which was parsed from `reply`. None where the backend gave no probabilities."""
    ranges = _ranges(reply.text, data) if reply.logprobs else {}
    scored = sorted(reply.logprobs or [])
    ends = [end for _, end, _ in scored]
    found: dict[str, float | None] = {}
    for place, _ in pointer.leaves(data):
        scores = []
        if place in ranges:
            start, end = ranges[place]
            index = bisect_right(ends, start)
            while index < len(scored) and scored[index][0] < end:
                scores.append(scored[index][2])
                index += 1
        found[place] = round(math.exp(min(sum(scores), 0.0)), 6) if scores else None
    return found


def with_support(scores: dict[str, float | None], support: Mapping[str, float]) -> dict[str, float | None]:
    """The geometric mean with the examples' opinion, where they have one. A value unlike them may be right."""
    return scores | {
        place: round(math.sqrt(score * max(support[place], _LEAST_SUPPORT)), 6)
        for place, score in scores.items()
        if score is not None and place in support
    }


def _ranges(text: str, data: Any) -> dict[str, tuple[int, int]]:
    """Where each value stands in the reply; nowhere, if the reply had to be repaired beyond recognition."""
    opening = "{" if isinstance(data, dict) else "[" if isinstance(data, list) else ""
    answer = text.rfind("</think>") if text.lstrip().startswith("<think>") else 0
    offset = max(text.find(opening, max(answer, 0)), 0)
    cursor = Cursor()
    try:
        values = cursor.feed(text[offset:]) + cursor.close()
    except (ValueError, IndexError):
        return {}
    ranges = {place: (offset + start, offset + end) for place, start, end in values}
    return ranges if all(place in ranges for place, _ in pointer.leaves(data)) else {}
