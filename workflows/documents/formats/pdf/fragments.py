"""Pieces of text on a page, and putting those that stand side by side together."""

import re
from dataclasses import dataclass, field, replace
from operator import attrgetter
from typing import NamedTuple

from workflows.documents.document import BOX_BYTES, DocumentLine, joined
from workflows.documents.formats.typography import Font, Script, as_seen

HAN = re.compile(r"[\u2e80-\u2fd5\u3400-\u9fff]")
LABEL = re.compile(r"[^，。；：]{1,20}：")
"""The label at the start of a line of a Chinese form."""
_MAX_WORD_GAP = 0.65  # Like every distance in this package that is not a coordinate, in font sizes.
_MIN_SPACE = 0.15
_CENTS = re.compile(r"\d[.,]\d\d$")
_NEW_WORD = re.compile(r"\d[A-Za-z]|[A-Za-z]\d|[a-z][A-Z]")
_SPACE = DocumentLine(" ", boxes=bytes(BOX_BYTES))


@dataclass(slots=True, eq=False)
class Fragment:
    """Text on one line, or a whole table. Coordinates are those of the page turned so that the text is upright."""

    line: DocumentLine
    left: float
    right: float
    baseline: float
    """It grows down the page."""
    size: float
    order: int
    """When it was drawn."""
    after_space: bool | None = None
    """Whether a space parts it from what was drawn just before it, if that is known."""
    table: tuple[DocumentLine, ...] = ()
    depth: float = 0
    """How far a table reaches below `baseline`."""
    continues: bool = False
    """Whether one operator drew it and the word before it."""
    last_order: int | None = None
    """When its last word was drawn, if it has several."""
    is_cell: bool = False
    """Whether drawn lines part it from its neighbours."""
    middle: float = field(init=False)

    def __post_init__(self) -> None:
        self.middle = self.baseline - 0.3 * self.size


class Rule(NamedTuple):
    """A drawn line. If horizontal, it is at the height `at`, and runs from `start` on the left to `end`."""

    at: float
    start: float
    end: float


def phrases(words: list[Fragment]) -> list[Fragment]:
    """Words that were drawn one after another, with no wide gap, become one fragment."""
    groups: list[list[Fragment]] = []
    for word in words:
        last = groups[-1][-1] if groups else None
        if not (last and _follows(last, word)):
            groups.append([])
        groups[-1].append(word)
    return list(map(merged, groups))


def _follows(last: Fragment, word: Fragment) -> bool:
    size = max(last.size, word.size)
    is_near = max(word.left - last.right, last.left - word.right) < _MAX_WORD_GAP * size
    # A form's values are drawn over its blanks, and must come before the label that follows the blank.
    is_blank = "__" in last.line.text or "__" in word.line.text
    is_level = abs(word.middle - last.middle) < 0.6 * size
    return is_near and is_level and word.order == last.order + 1 and not (is_blank or last.is_cell or word.is_cell)


def merged(parts: list[Fragment]) -> Fragment:
    """Neighbours on one line as one fragment, with spaces where they are apart and raised digits as such."""
    if len(parts) == 1:
        return parts[0]
    lines, last, body = [parts[0].line], parts[0], parts[0]
    for part in parts[1:]:
        gap = (part.left - last.right) / min(body.size, part.size)
        if part.after_space is None or part.order != last.order + 1:
            is_apart = gap > _MIN_SPACE or gap < -0.5 or _are_two_fields(last, part, gap)
        else:
            is_apart = part.after_space or gap > _MAX_WORD_GAP or _are_two_fields(last, part, gap)
        script = _script(part, body) if gap < 0.5 else None
        lines += [_SPACE] * (is_apart and not (script and gap < _MIN_SPACE))
        lines.append(part.line._replace(text=as_seen(part.line.text, Font(script=script))) if script else part.line)
        last, body = part, body if script else part
    left, right = min(part.left for part in parts), max(part.right for part in parts)
    line = joined("", lines)
    last_order = last.last_order or last.order
    return replace(
        body, line=line, left=left, right=right, order=parts[0].order, last_order=last_order, after_space=None
    )


def _are_two_fields(last: Fragment, part: Fragment, gap: float) -> bool:
    """Fields that were drawn apart may touch, with no space. Letters drawn one by one may be spaced out."""
    joint = last.line.text[-1] + part.line.text[0]
    if part.continues or len(last.line.text) + len(part.line.text) < 3 or not joint.isascii():
        return False
    if joint[1].isalnum() and _CENTS.search(last.line.text):
        return abs(gap) > 0.01
    if _NEW_WORD.fullmatch(joint):
        return not -0.12 < gap < 0.06
    return not -0.3 < gap < _MIN_SPACE


def _script(part: Fragment, body: Fragment) -> Script | None:
    rise, is_small = (body.baseline - part.baseline) / body.size, part.size < 0.85 * body.size
    if len(part.line.text) > 8 or HAN.search(part.line.text) or (part.after_space is None and not is_small):
        return None
    return "super" if rise > (0.15 if is_small else 0.25) else "sub" if rise < -0.1 and is_small else None


def rows_of(fragments: list[Fragment]) -> list[list[Fragment]]:
    """Top to bottom, each from the left. A table is a row of its own."""
    rows: list[list[Fragment]] = []
    for fragment in sorted(fragments, key=attrgetter("middle")):
        if not (rows and _is_level(rows[-1][0], fragment)):
            rows.append([])
        rows[-1].append(fragment)
    return [sorted(row, key=attrgetter("left")) for row in rows]


def _is_level(a: Fragment, b: Fragment) -> bool:
    if a.table or b.table:
        return False
    if a.size == b.size:
        return abs(a.middle - b.middle) < 0.5 * a.size
    small, large = sorted((a.size, b.size))
    return abs(a.middle - b.middle) < max(0.5 * small, min(0.3 * large, 0.9 * small))


def is_number(text: str) -> bool:
    """An amount, a quantity or a date."""
    return 0 < sum(map(str.isdigit, text)) >= sum(map(str.isalpha, text)) - 1


def unwrapped(lines: list[DocumentLine]) -> DocumentLine:
    """The lines of one cell. Chinese, and a word that ends in a hyphen, go on with no space."""
    pieces = lines[:1]
    for line in lines[1:]:
        goes_on = re.search(r"\w-$", pieces[-1].text) or (HAN.match(pieces[-1].text[-1]) and HAN.match(line.text))
        pieces += [line] if goes_on and not LABEL.match(line.text) else [_SPACE, line]
    return joined("", pieces)
