"""A reply in pieces: what has changed, which fields were rejected, and the long stretches that can be folded away."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from typing import Literal, NamedTuple

from workflows.core.cursor import Cursor
from workflows.render.attempts import ReplyView
from workflows.render.marks import changes

_CONTEXT = 70
_SHORTEST_FOLD = 160


class ReplyPiece(NamedTuple):
    kind: Literal["same", "del", "ins", "folded"]
    text: str
    is_rejected: bool = False


def pieces_of(reply: ReplyView) -> Iterator[ReplyPiece]:
    pieces = list(_marked(reply))
    has_focus = reply.before is not None or len(pieces) > 1
    for number, piece in enumerate(pieces):
        start = _CONTEXT if number > 0 or len(pieces) == 1 else 0
        end = len(piece.text) - (_CONTEXT if number < len(pieces) - 1 else 0)
        if has_focus and piece.kind == "same" and not piece.is_rejected and end - start >= _SHORTEST_FOLD:
            yield ReplyPiece("same", piece.text[:start])
            yield ReplyPiece("folded", piece.text[start:end])
            yield ReplyPiece("same", piece.text[end:])
        else:
            yield piece


def _marked(reply: ReplyView) -> Iterator[ReplyPiece]:
    spans, offset = _rejected_spans(reply), 0
    for kind, text in changes(reply.text if reply.before is None else reply.before, reply.text):
        if kind == "del":
            yield ReplyPiece(kind, text)
            continue
        end = offset + len(text)
        for start, stop in pairwise(sorted({offset, end, *(at for span in spans for at in span if offset < at < end)})):
            yield ReplyPiece(kind, reply.text[start:stop], any(first <= start < last for first, last in spans))
        offset = end


def _rejected_spans(reply: ReplyView) -> list[tuple[int, int]]:
    if reply.rejected and (opening := re.search(r"[\[{]", reply.text)):
        with suppress(ValueError, LookupError):  # It is not JSON.
            values, at, wanted = Cursor().feed(reply.text[opening.start() :]), opening.start(), set(reply.rejected)
            return [(at + start, at + end) for place, start, end in values if place in wanted]
    return []
