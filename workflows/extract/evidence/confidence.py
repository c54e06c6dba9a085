"""A field's confidence: the probability that the model itself, with no mask, gave to what stands there."""

import json
import math
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from workflows.core import pointer
from workflows.core.cursor import Cursor
from workflows.extract.evidence.free_text import is_prose
from workflows.extract.job import PromptBuilder
from workflows.extract.state import Evidence
from workflows.llm.backend import Reply, Request
from workflows.shape.shape import Shape

_LEAST_SUPPORT = 0.05


def score_reply(
    reply: Reply, request: Request, prompt: PromptBuilder, before: Mapping[str, Evidence]
) -> dict[str, Evidence]:
    """The evidence for each leaf that can be found in the reply's text. `before` is that of the previous attempt."""
    if not (reply.logprobs or request.keep or request.reject):
        return {}
    # A learnt model's calibration and threshold were chosen on the probabilities of whole values.
    shape = None if prompt.model.learnt_folder else request.shape
    scored = leaf_probabilities(reply, shape, request.source or "")
    leaves = {place: (value, probability) for place, value, probability in scored}
    support = prompt.tagger.support(request.source or "", {place: value for place, (value, _) in leaves.items()})
    absence = prompt.tagger.absence(request.source or "", [at for at, one in leaves.items() if one[0] in (None, [])])
    kept = {place for root, value in request.keep.items() for place, _ in pointer.leaves(value, root)}
    found = {}
    for place, (value, probability) in leaves.items():
        # With the last reply in its prompt, a model is sure of whatever it copies from there.
        if place in kept and place in before and before[place].value == value:
            found[place] = before[place]
            continue
        confidence = probability
        if confidence is not None:
            # The geometric mean with the examples' opinion, where they have one. A value unlike them may be right.
            mean = math.sqrt(confidence * max(support[place], _LEAST_SUPPORT)) if place in support else confidence
            # A model that has been shown nulls is sure of every null, so there the examples' opinion counts in full.
            confidence = prompt.calibrated(round(mean * absence.get(place, 1.0), 6))
        strained = prompt.model.constrained and pointer.within_any(place, request.reject)
        found[place] = Evidence(value=value, confidence=confidence, strained=strained)
    return found


def leaf_probabilities(
    reply: Reply, shape: Shape[Any] | None = None, source: str = ""
) -> Iterator[tuple[str, Any, float | None]]:
    """Each leaf's pointer, value and probability. A reply that is too broken to follow has none.

    With a `shape`, prose has only the probability that there is a value: any one wording of it is unlikely.
    """
    text, scored = reply.text, sorted(reply.logprobs or [])
    ends = [end for _, end, _ in scored]
    for place, start, end in _ranges(text):
        if text[start] in "[{" and text[start + 1 : end - 1].strip():
            continue
        index, scores = bisect_right(ends, start), []
        if index and scored[index - 1][:2] == (start - 1, start) and text[start - 1] == " ":
            index -= 1  # With this space the model chose a number over null.
        while index < len(scored) and scored[index][0] < end:
            scores.append(scored[index][2])
            index += 1
        with suppress(ValueError):
            value = json.loads(text[start:end], strict=False)
            if shape is not None and is_prose(shape, place, value, source):
                scores = scores[:1]
            yield place, value, round(math.exp(min(sum(scores), 0.0)), 6) if scores else None


def _ranges(text: str) -> list[tuple[str, int, int]]:
    """Where each value stands in a reply, which may begin with thinking, prose or a code fence."""
    offset = max(text.rfind("</think>"), 0) if text.lstrip().startswith("<think>") else 0
    openings = [at for opening in "{[" if (at := text.find(opening, offset)) >= 0]
    offset = 0 if text.startswith('"') else min(openings, default=0)
    cursor = Cursor()
    try:
        values = cursor.feed(text[offset:]) + cursor.close()
    except (ValueError, IndexError):
        return []
    return [(place, offset + start, offset + end) for place, start, end in values]
