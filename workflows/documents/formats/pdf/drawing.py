"""What a PDF page holds besides text: pictures, lines, and shapes that cover what was drawn before them."""

from collections.abc import Iterator
from ctypes import addressof, c_float, c_int, c_uint
from itertools import pairwise
from typing import Any, NamedTuple

import pypdfium2 as pdfium
from pypdfium2 import raw

from workflows.documents.formats.pdf.geometry import Bounds, Point, bounds_of

_MAX_PATHS = 5_000
_MAX_SEGMENTS = 2_000
_MAX_THICKNESS = 3.0
_MAX_FORM_DEPTH = 15
_WHITE = 250


class Cover(NamedTuple):
    bounds: Bounds
    order: int


class Drawing:
    def __init__(self, page: pdfium.PdfPage) -> None:
        self.images: list[Bounds] = []
        self.segments: list[tuple[Point, Point]] = []
        self.covers: list[Cover] = []
        self.paths = 0
        self._texts: dict[int, tuple[int, pdfium.PdfMatrix]] = {}
        parts = (raw.FPDFPage_GetObject(page, at) for at in range(raw.FPDFPage_CountObjects(page)))
        self._add(parts, pdfium.PdfMatrix(), 0)

    def order_of(self, text: Any) -> int:
        """How many text objects were drawn before this one."""
        return self._texts.get(addressof(text.contents), (len(self._texts),))[0]

    def is_clipped(self, text: Any, point: Point) -> bool:
        """Whether the text object's clipping path hides this point of the page."""
        _, outer = self._texts.get(addressof(text.contents), (0, pdfium.PdfMatrix()))
        clip = raw.FPDFPageObj_GetClipPath(text)
        for path in range(raw.FPDFClipPath_CountPaths(clip) if clip else 0):
            count = min(raw.FPDFClipPath_CountPathSegments(clip, path), _MAX_SEGMENTS)
            points = [_point(raw.FPDFClipPath_GetPathSegment(clip, path, at), outer) for at in range(count)]
            left, bottom, right, top = bounds_of(points or [point])
            if not (left <= point[0] <= right and bottom <= point[1] <= top):
                return True
        return False

    def _add(self, parts: Iterator[Any], outer: pdfium.PdfMatrix, depth: int) -> None:
        for part in parts:
            kind = raw.FPDFPageObj_GetType(part)
            if kind == raw.FPDF_PAGEOBJ_TEXT:
                self._texts[addressof(part.contents)] = (len(self._texts), outer)
                continue
            raw.FPDFPageObj_GetMatrix(part, own := raw.FS_MATRIX())
            matrix = pdfium.PdfMatrix.from_raw(own).multiply(outer)
            if kind == raw.FPDF_PAGEOBJ_FORM and depth < _MAX_FORM_DEPTH:
                inner = (raw.FPDFFormObj_GetObject(part, at) for at in range(raw.FPDFFormObj_CountObjects(part)))
                self._add(inner, matrix, depth + 1)
            elif kind == raw.FPDF_PAGEOBJ_IMAGE:
                self.images.append(matrix.on_rect(0, 0, 1, 1))
            elif kind == raw.FPDF_PAGEOBJ_PATH:
                self.paths += 1
                if self.paths < _MAX_PATHS:
                    self._add_path(part, matrix)

    def _add_path(self, path: Any, matrix: pdfium.PdfMatrix) -> None:
        """A line is a stroke, or a filled shape that is thin."""
        raw.FPDFPath_GetDrawMode(path, fill := c_int(), stroke := c_int())
        is_stroked = stroke.value and _is_ink(raw.FPDFPageObj_GetStrokeColor, path)
        outlines = _outlines(path, matrix)
        for points in outlines:
            if is_stroked:
                self.segments += pairwise(points)
            if not fill.value:
                continue
            left, bottom, right, top = bounds = bounds_of(points)
            if min(top - bottom, right - left) >= _MAX_THICKNESS:
                if len(outlines) == 1 and len(points) in (4, 5) and not raw.FPDFPageObj_HasTransparency(path):
                    self.covers.append(Cover(bounds, len(self._texts)))
            elif not is_stroked and _is_ink(raw.FPDFPageObj_GetFillColor, path):
                if top - bottom < right - left:
                    self.segments.append(((left, (top + bottom) / 2), (right, (top + bottom) / 2)))
                else:
                    self.segments.append((((left + right) / 2, bottom), ((left + right) / 2, top)))


def _is_ink(getter: Any, path: Any) -> bool:
    """Report writers draw a white line around every field."""
    colour = [c_uint(value) for value in (0, 0, 0, 255)]
    getter(path, *colour)
    return colour[3].value > 0 and min(part.value for part in colour[:3]) < _WHITE


def _outlines(path: Any, matrix: pdfium.PdfMatrix) -> list[list[Point]]:
    """The path's runs of straight lines."""
    outlines: list[list[Point]] = []
    for index in range(min(raw.FPDFPath_CountSegments(path), _MAX_SEGMENTS)):
        segment = raw.FPDFPath_GetPathSegment(path, index)
        if not outlines or raw.FPDFPathSegment_GetType(segment) != raw.FPDF_SEGMENT_LINETO:
            outlines.append([])
        outlines[-1].append(_point(segment, matrix))
    return [points for points in outlines if len(points) > 1]


def _point(segment: Any, matrix: pdfium.PdfMatrix) -> Point:
    raw.FPDFPathSegment_GetPoint(segment, x := c_float(), y := c_float())
    point: Point = matrix.on_point(x.value, y.value)
    return point
