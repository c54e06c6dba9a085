"""What a page's layout says about each word: where it stands, and what stands to its left and above it."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from statistics import median
from typing import NamedTuple

import numpy as np

from workflows.documents.document import Document, character_boxes, page_at
from workflows.llm.taggers.chain import Array
from workflows.llm.taggers.words import Words

_GAP = 0.9  # Of a line's height. A wider gap between two words starts a new phrase.
_MOST_PHRASES = 2000  # On one page. Finding their neighbours takes the square of this.
_LABEL_WORDS = 3


class _Box(NamedTuple):
    page: int
    left: float
    top: float
    right: float
    bottom: float


@dataclass
class _Phrase:
    """Words that a reader takes in together: a label, a value or a table's cell."""

    words: list[int]
    box: _Box


def page_features(words: Words, document: Document | None) -> Iterator[tuple[int, list[str]]]:
    """A stored tagger has a weight for each of these names, so a change here needs a new format version."""
    phrases = [] if document is None else _phrases(words, document)
    for page, on_page in groupby(phrases, lambda phrase: phrase.box.page):
        some = list(on_page)
        which = {phrases[-1].box.page: "last", phrases[0].box.page: "first"}.get(page, "middle")
        features = [_position(phrase.box, which) for phrase in some]
        if len(some) <= _MOST_PHRASES:
            for names, more in zip(features, _neighbours(words, some), strict=True):
                names += more
        usual = median(phrase.box.bottom - phrase.box.top for phrase in some) or 1.0
        for phrase, names in zip(some, features, strict=True):
            names.append(f"height={min(round(4 * (phrase.box.bottom - phrase.box.top) / usual), 8)}")
            for at in phrase.words:
                yield at, [*names, f"phrase={at == phrase.words[0]},{at == phrase.words[-1]}"]


def _phrases(words: Words, document: Document) -> list[_Phrase]:
    boxes = character_boxes(document)
    firsts = boxes[np.array(words.starts, int)].tolist()
    lasts = boxes[np.array(words.ends, int) - 1].tolist()
    phrases: list[_Phrase] = []
    for at, (first, last) in enumerate(zip(firsts, lasts, strict=True)):
        if not any(first):  # The bar between two cells.
            continue
        page = page_at(document, words.starts[at]) or 1
        box = _Box(page, first[0], min(first[1], last[1]), max(first[2], last[2]), max(first[3], last[3]))
        phrase = phrases[-1] if phrases else None
        if phrase and phrase.words[-1] == at - 1 and "\n" not in words.gaps[at] and _goes_on(phrase.box, box):
            phrase.words.append(at)
            phrase.box = phrase.box._replace(right=box.right, bottom=max(phrase.box.bottom, box.bottom))
        else:
            phrases.append(_Phrase([at], box))
    return phrases


def _goes_on(phrase: _Box, word: _Box) -> bool:
    return word.page == phrase.page and abs(word.left - phrase.right) < _GAP * (phrase.bottom - phrase.top)


def _position(box: _Box, which: str) -> list[str]:
    return [
        f"page={which}",
        f"x={int(box.left * 8)}",
        f"y={which},{int(box.top * 8)}",
        f"x,y={which},{int(box.left * 4)},{int(box.top * 4)}",
    ]


def _neighbours(words: Words, phrases: list[_Phrase]) -> Iterator[list[str]]:
    left, top, right, bottom = (
        np.array([getattr(phrase.box, edge) for phrase in phrases]) for edge in ("left", "top", "right", "bottom")
    )
    terms = [[words.stems[at] for at in phrase.words if words.words[at][0].isalnum()] for phrase in phrases]
    is_label = np.array([any(term != "0" for term in own) for own in terms])
    middle = (top + bottom) / 2
    centre = (left + right) / 2
    same_row = abs(middle[:, None] - middle) < (bottom - top)[:, None] / 2
    same_column = (left[:, None] < right) & (left < right[:, None])
    to_the_left = np.where(same_row & (centre < left[:, None]), left[:, None] - centre, np.inf)
    to_the_right = np.where(same_row & (centre > right[:, None]), centre - right[:, None], np.inf)
    above = np.where(same_column & (middle < top[:, None]), top[:, None] - middle, np.inf)
    nearest = {
        "left": _nearest(np.where(is_label, to_the_left, np.inf)),
        "above": _nearest(np.where(is_label, above, np.inf)),
        "right": _nearest(to_the_right),
    }
    for index in range(len(phrases)):
        names = []
        for side, found in nearest.items():
            other = found[index]
            own = [] if other is None else terms[other]
            if side == "right":
                names.append(f"right={own[0] if own else ''}")
            else:
                names.append(f"{side}:all={' '.join(own[-_LABEL_WORDS:])}")
                names += [f"{side}={term}" for term in own[-_LABEL_WORDS:]]
        yield names


def _nearest(distances: Array) -> list[int | None]:
    """For each row, the column of its least distance, unless all are infinite."""
    found = distances.argmin(1).tolist()
    return [at if np.isfinite(distances[row, at]) else None for row, at in enumerate(found)]
