"""The words of a PDF page's text layer, in the order they were drawn, and whether a reader can see each one."""

import math
from collections.abc import Collection, Iterator
from contextlib import closing
from ctypes import addressof, c_double, c_uint, create_string_buffer
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import Any

import pypdfium2 as pdfium
from pypdfium2 import raw

from workflows.documents.formats.pdf.drawing import Drawing
from workflows.documents.formats.pdf.geometry import Bounds, Direction, Point, Screen

_LINE_END_HYPHENS = {0x2: 0x2D, 0xAD: 0x2D, 0xFFFE: 0x2D}
_MIN_SIZE = 1.0  # Points.
_MAX_LETTER_GAP = 1.2  # In font sizes.
_MAX_HAN_GAP = 0.5
_EDGES = attrgetter("left", "bottom", "right", "top")
_RENDERED_SIDE = 1_100  # Pixels.
_MIN_CONTRAST = 10  # Of 255.
_STANDARD_FONTS = ("Helvetica", "Arial", "Times", "Courier")


class TextRun:
    """A PDF's text object: characters that were drawn by one operator."""

    def __init__(self, layer: Any, index: int, handle: Any) -> None:
        self.handle, matrix, name = handle, raw.FS_MATRIX(), create_string_buffer(128)
        raw.FPDFText_GetMatrix(layer, index, matrix)
        size = raw.FPDFText_GetFontSize(layer, index)
        self.size: float = abs(size) * math.hypot(matrix.c, matrix.d)
        # A scan's text layer may be a little askew.
        self.degrees = round(math.degrees(math.atan2(size * matrix.b, size * matrix.a)) / 15) * 15 % 360
        raw.FPDFText_GetFontInfo(layer, index, name, len(name), None)
        self.font = name.value.decode("latin-1")
        self.is_unmapped = raw.FPDFText_HasUnicodeMapError(layer, index) == 1
        self.grey = self._grey()
        """How light its paint is, from 0 to 255. None if it is not painted."""

    def _grey(self) -> float | None:
        mode, colour = raw.FPDFTextObj_GetTextRenderMode(self.handle), (c_uint(), c_uint(), c_uint(), c_uint(255))
        is_outline = mode == raw.FPDF_TEXTRENDERMODE_STROKE
        (raw.FPDFPageObj_GetStrokeColor if is_outline else raw.FPDFPageObj_GetFillColor)(self.handle, *colour)
        red, green, blue, alpha = map(attrgetter("value"), colour)
        if mode == raw.FPDF_TEXTRENDERMODE_INVISIBLE or not alpha:
            return None
        return float(255 - (255 - 0.3 * red - 0.59 * green - 0.11 * blue) * alpha / 255)

    @property
    def can_be_rendered(self) -> bool:
        """A font that the file only names may be missing here, though the reader's machine has it."""
        return (
            self.font.startswith(_STANDARD_FONTS)
            or raw.FPDFFont_GetIsEmbedded(raw.FPDFTextObj_GetFont(self.handle)) == 1
        )


@dataclass(slots=True)
class Word:
    """Characters of one run, with no space among them."""

    run: TextRun
    origin: Point
    after_space: bool
    characters: list[str]
    boxes: list[Bounds]
    _bounds: Bounds | None = None

    @property
    def bounds(self) -> Bounds:
        if len(self.boxes) == 1:
            return self.boxes[0]
        if self._bounds is None:
            lefts, bottoms, rights, tops = zip(*self.boxes, strict=True)
            self._bounds = min(lefts), min(bottoms), max(rights), max(tops)
        return self._bounds

    @property
    def is_vertical(self) -> bool:
        """Upright characters, one below another, as in old Chinese books."""
        first, last = self.boxes[0], self.boxes[-1]
        return not self.run.degrees and first[1] - last[1] > 0.7 * self.run.size > 3 * abs(first[0] - last[0])

    def remove(self, places: Collection[int]) -> None:
        self._bounds = None
        self.characters = [character for at, character in enumerate(self.characters) if at not in places]
        self.boxes = [box for at, box in enumerate(self.boxes) if at not in places]


def words_of(layer: Any) -> list[Word]:
    words: list[Word] = []
    address = 0
    after_space = False
    box = raw.FS_RECTF()
    x = c_double()
    y = c_double()
    for index in range(raw.FPDFText_CountChars(layer)):
        code = raw.FPDFText_GetUnicode(layer, index)
        character = chr(code) if 0x20 <= code < 0xAD else _character(layer, index, code)
        if character.isspace():
            after_space = True
            continue
        if not (character and (handle := raw.FPDFText_GetTextObject(layer, index))):
            continue
        if words and 0xDC00 <= code <= 0xDFFF:
            pair = (words[-1].characters[-1] + character).encode("utf-16", "surrogatepass")
            words[-1].characters[-1] = pair.decode("utf-16", "replace")[0]
            continue
        raw.FPDFText_GetLooseCharBox(layer, index, box)
        bounds = _EDGES(box)
        is_new_run = addressof(handle.contents) != address
        if is_new_run or after_space or _ends(words[-1], character, bounds):
            run = TextRun(layer, index, handle) if is_new_run else words[-1].run
            address = addressof(handle.contents)
            raw.FPDFText_GetCharOrigin(layer, index, x, y)
            words.append(Word(run, (x.value, y.value), after_space, [character], [bounds]))
            after_space = False
        else:
            words[-1].characters.append(character)
            words[-1].boxes.append(bounds)
    return words


def _character(layer: Any, index: int, code: int) -> str:
    if code < 0x20 and raw.FPDFText_HasUnicodeMapError(layer, index) == 1:
        return "\ufffd"
    character = chr(min(_LINE_END_HYPHENS.get(code, code), 0x10FFFF))
    return character if character >= " " or character.isspace() else ""


def _ends(word: Word, character: str, box: Bounds) -> bool:
    """One operator may jump from cell to cell, and PDFium does not always put a space there."""
    last = word.boxes[-1]
    axis = word.run.degrees % 180 == 90
    limit = word.run.size * (_MAX_LETTER_GAP if character.isascii() else _MAX_HAN_GAP)
    if box[axis] - last[axis + 2] > limit or last[axis] - box[axis + 2] > limit:
        return True
    return (character == "_") != (word.characters[-1] == "_")


def grey_picture(page: pdfium.PdfPage) -> Any:
    scale = _RENDERED_SIDE / max(page.get_size())
    with closing(page.render(scale=scale, grayscale=True, may_draw_forms=False)) as bitmap:
        return bitmap.to_numpy().reshape(bitmap.height, -1).copy()


class Visibility:
    """Text can be hidden in many ways: white, covered, clipped or on a layer that is off. A picture shows them all."""

    def __init__(self, page: pdfium.PdfPage, screen: Screen, drawing: Drawing) -> None:
        self.page, self.screen, self.drawing = page, screen, drawing

    def seen(self, words: list[Word]) -> Iterator[Word]:
        has_paint, is_seen = any(word.run.grey is not None for word in words), True
        last = None
        for word in words:
            if not self.screen.shows(word.bounds) or 0 < word.run.size < _MIN_SIZE:
                continue
            if word.run.grey is None:  # Over a picture or outlined letters, it is their text layer.
                is_seen = self._is_over_image(word) or (not has_paint and self._leaves_a_mark(word))
            elif any(map(str.isalnum, word.characters)):
                runs_on = is_seen and word.run is last  # A name that is too long for its field is cut off.
                is_seen = self._leaves_a_mark(word) or (runs_on and self._is_clipped(word))
            else:  # Punctuation is too small to test, and goes with the word that it touches.
                is_seen = is_seen or word.after_space
            if is_seen:
                last = word.run
                yield word

    def _is_clipped(self, word: Word) -> bool:
        left, bottom, right, top = word.bounds
        return self.drawing.is_clipped(word.run.handle, ((left + right) / 2, (bottom + top) / 2))

    def _is_over_image(self, word: Word) -> bool:
        x, y = word.origin
        return any(
            left - 1 <= x <= right and bottom - 1 <= y <= top for left, bottom, right, top in self.drawing.images
        )

    def _leaves_a_mark(self, word: Word) -> bool:
        if word.run.degrees % 90 or word.is_vertical:
            return True
        direction, size = Direction.of(word.run.degrees), word.run.size
        (start, _, end, _), baseline = direction.box(word.bounds), direction.point(*word.origin)[1]
        inset = min(0.15 * size, 0.2 * (end - start))  # Clear of its neighbours. Turning twice gives the page's points.
        left, top, right, bottom = self.screen.box(
            direction.box((start + inset, baseline - 0.75 * size, end - inset, baseline))
        )
        height, width = self._picture.shape
        patch = self._picture[
            max(int(top * height), 0) : max(int(bottom * height), 0),
            max(round(left * width), 0) : max(round(right * width), 0),
        ]
        if min(patch.shape) < 2:
            return True
        middle = patch[len(patch) // 2].tobytes()  # It settles most words, and sooner than NumPy does.
        if max(middle) - min(middle) > _MIN_CONTRAST:
            return True
        if (lightest := int(patch.max())) - int(patch.min()) > _MIN_CONTRAST:
            return True
        stands_out = word.run.grey is not None and abs(word.run.grey - lightest) > 2 * _MIN_CONTRAST
        return stands_out and not word.run.can_be_rendered

    @cached_property
    def _picture(self) -> Any:
        return grey_picture(self.page)
