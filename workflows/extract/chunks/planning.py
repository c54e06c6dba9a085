"""Which parts of a text the model reads: at first, and again once their replies are known."""

from typing import Any

from workflows.core import pointer
from workflows.core.cursor import Cursor
from workflows.extract.chunks.overlap import has_unplaceable_records
from workflows.extract.chunks.passages import PassageRanker
from workflows.extract.chunks.splitting import split, split_range
from workflows.extract.state import Part
from workflows.llm.backend import ModelInfo
from workflows.shape.quoted import ValueSource
from workflows.shape.shape import Shape

_LEAST_WHOLE_TOKENS, _LEAST_PART_TOKENS = 8000, 2000
_LEAST_ITEMS = 8  # A cut reply with fewer different items than this is not a long list.
_LEAST_HALF_TOKENS = 50


def first_parts(
    source: ValueSource, limit: int, model: ModelInfo, ranker: PassageRanker, by_passages: bool
) -> list[Part]:
    """`limit` is the most tokens that the prompt has room for."""
    whole = _all_parts(source.text, limit, model, ranker.shape)
    if not by_passages or not (chosen := ranker.choose(source)):
        return whole
    parts: list[Part] = []
    # An amendment is read apart from what it amends, so that the two values meet as a conflict.
    for passages, fields in ((chosen.likely, None), (chosen.amending, ranker.single_fields)):
        room = 0
        for passage in passages:
            if (size := model.count(source.text[slice(*passage)]) + 4) > limit:
                return whole
            if size > room:
                parts.append(Part(start=passage[0], end=passage[1], fields=fields))
                room = limit
            parts[-1].passages.append(passage)
            parts[-1].end, room = passage[1], room - size
    return parts


def further_parts(
    source: ValueSource, limit: int, model: ModelInfo, ranker: PassageRanker, parts: list[Part]
) -> list[Part]:
    """Cut in two each part whose list overflowed, and add the whole text if passages left a field empty."""
    parts = [one for part in parts for one in _halves(source.text, part, model, ranker.shape) or [part]]
    if not all(part.passages and not part.errors for part in parts):
        return parts
    if not (
        fields := ranker.unsettled(
            source, [part.data for part in parts], [one for part in parts for one in part.passages]
        )
    ):
        return parts
    whole = _all_parts(source.text, limit, model, ranker.shape)
    return parts + [part.model_copy(update={"fields": fields}) for part in whole]


def _all_parts(text: str, limit: int, model: ModelInfo, shape: Shape[Any]) -> list[Part]:
    """A long text is split even where it would fit: attention's cost grows with the square, and recall falls."""
    most = min(limit, max(model.window // 4, _LEAST_WHOLE_TOKENS))
    if len(text) <= 20 * most and model.count(text) <= most:
        return [Part(start=0, end=len(text))]
    return split(text, min(limit, max(model.window // 16, _LEAST_PART_TOKENS)), model.count, _overlaps(shape))


def _overlaps(shape: Shape[Any]) -> bool:
    """Parts share no text if a record that both had read could not be told from two records."""
    return not has_unplaceable_records(shape.outline, shape.json_schema)


def _halves(text: str, part: Part, model: ModelInfo, shape: Shape[Any]) -> list[Part]:
    """Smaller parts, for a part whose reply reached the token limit in the middle of a list."""
    if not part.overflowed or part.passages or _different_items(part.reply or "") < _LEAST_ITEMS:
        return []
    if (size := model.count(text[part.start : part.end]) * 11 // 20) < _LEAST_HALF_TOKENS:
        return []
    halves = split_range(text, part.start, part.end, size, model.count, _overlaps(shape))
    return [one.model_copy(update={"fields": part.fields}) for one in halves]


def _different_items(reply: str) -> int:
    """Of the outermost list that is still open. A model that mostly repeats itself has no more to say."""
    start, cursor = min((at for opening in "{[" if (at := reply.find(opening)) >= 0), default=0), Cursor()
    try:
        values: list[Any] = cursor.feed(reply[start:])
    except (ValueError, IndexError):
        return 0
    depth = next((at for at, step in enumerate(cursor.path) if isinstance(step, int)), None)
    if depth is None:
        return 0
    name = pointer.join(cursor.path[:depth])
    items = [reply[start + a : start + b] for place, a, b in values if place and pointer.parent(place) == name]
    is_numbers = all(item[0] not in '"{[' for item in items)
    return len(items) if is_numbers else len(set(items)) if 2 * len(set(items)) > len(items) else 0
