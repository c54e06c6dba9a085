"""Text that is printed over other text: twice to look bold, over a white patch, or as a watermark."""

from contextlib import closing
from itertools import product

import numpy as np
import pypdfium2 as pdfium
from pypdfium2 import raw

from workflows.documents.formats.pdf.drawing import Drawing
from workflows.documents.formats.pdf.geometry import Bounds
from workflows.documents.formats.pdf.words import TextRun, Word, words_of

_MAX_SHIFT = 0.15  # Between two passes, in font sizes.
_SQUARE = 2.5  # Points.
_WATERMARK_SIZE = 1.8  # Times the page's usual size.
_FAR = 4096  # Points.
_FAINT = 140  # Of 255.


def printed_once(words: list[Word]) -> list[Word]:
    kept = []
    earlier: dict[tuple[str, int, int], Word] = {}
    for word in words:
        text = "".join(word.characters)
        x, y = word.origin
        # A copy is in the word's own square of the page, or in one of the three at its nearest corner.
        column = int(x // _SQUARE)
        row = int(y // _SQUARE)
        next_column = column + (1 if x % _SQUARE > _SQUARE / 2 else -1)
        next_row = row + (1 if y % _SQUARE > _SQUARE / 2 else -1)
        for key in product([text], (column, next_column), (row, next_row)):
            if key in earlier and _is_copy(word, earlier[key]):
                break
        else:
            earlier[text, column, row] = word
            kept.append(word)
    return kept


def _is_copy(word: Word, other: Word) -> bool:
    shift = _MAX_SHIFT * word.run.size
    return abs(word.origin[0] - other.origin[0]) <= shift and abs(word.origin[1] - other.origin[1]) <= shift


def without_retyped(page: pdfium.PdfPage, words: list[Word], drawing: Drawing, notes: list[Bounds]) -> list[Word]:
    """Remove what lies under a patch that has new text on it. In a picture, the new ink would pass for the old."""
    covered = (
        _remove_covered(words, drawing, notes) if words and any(cover.order for cover in drawing.covers) else set()
    )
    if not covered:
        return words
    # PDFium takes a new digit for a second pass of the same old one, and drops it. So read again with the old away.
    for run in covered:
        raw.FPDFPageObj_Transform(run.handle, 1, 0, 0, 1, _FAR, _FAR)
    with closing(page.get_textpage()) as layer:
        again = words_of(layer.raw)
    for run in covered:
        raw.FPDFPageObj_Transform(run.handle, 1, 0, 0, 1, -_FAR, -_FAR)
    moved = {drawing.order_of(run.handle) for run in covered}
    kept = [word for word in again if drawing.order_of(word.run.handle) not in moved]
    kept += [word for word in words if word.run in covered and word.characters]
    return sorted(kept, key=lambda word: drawing.order_of(word.run.handle))


def _remove_covered(words: list[Word], drawing: Drawing, notes: list[Bounds]) -> set[TextRun]:
    orders = np.array([drawing.order_of(word.run.handle) for word in words] + [np.inf] * len(notes))
    bounds = np.array([word.bounds for word in words] + notes)
    covered = set()
    for cover, order in drawing.covers:
        is_on_it = _overlap(bounds, cover)
        later = bounds[is_on_it & (orders >= order)]
        for word in (words[at] for at in np.flatnonzero(is_on_it & (orders < order)) if len(later)):
            hidden = [at for at, box in enumerate(word.boxes) if _hides(cover, box)]
            if any(_overlap(later, _ink(word.boxes[at])).any() for at in hidden):
                word.remove(hidden)
                covered.add(word.run)
    return covered


def _overlap(boxes: np.ndarray, other: Bounds) -> np.ndarray:
    return np.asarray((boxes[:, :2] < other[2:]).all(axis=1) & (boxes[:, 2:] > other[:2]).all(axis=1))


def _hides(cover: Bounds, box: Bounds) -> bool:
    left, bottom, right, top = _ink(box)
    return cover[0] < left and cover[1] < bottom and right < cover[2] and top < cover[3]


def _ink(box: Bounds) -> Bounds:
    """The part of a character's box that it surely marks."""
    x = 0.3 * (box[2] - box[0])
    y = 0.3 * (box[3] - box[1])
    return box[0] + x, box[1] + y, box[2] - x, box[3] - y


def watermarks(words: list[Word]) -> set[TextRun]:
    """Large text that is faint, or that lies across smaller words."""
    if not words:
        return set()
    sizes = np.array([word.run.size for word in words])
    usual = np.median(sizes.repeat([len(word.characters) for word in words]))
    large = [word for word in words if word.run.size > _WATERMARK_SIZE * usual]
    if not large:
        return set()
    bounds = np.array([word.bounds for word in words])
    middles = np.tile((bounds[:, :2] + bounds[:, 2:]) / 2, 2)
    styles = set()
    for word in large:
        left, bottom, right, top = word.bounds
        inset = 0.2 * word.run.size
        crossed = _overlap(middles, (left + inset, bottom + inset, right - inset, top - inset))
        is_faint = _FAINT < (word.run.grey or 0) < 250 and word.run.size > 1.5 * _WATERMARK_SIZE * usual
        if is_faint or (crossed & (sizes * _WATERMARK_SIZE < word.run.size)).any():
            styles.add((word.run.size, word.run.grey))
    return {word.run for word in large if (word.run.size, word.run.grey) in styles}
