"""Coordinates on a PDF page, and the lines that are drawn on it."""

import math
from collections.abc import Iterator
from ctypes import c_float, c_int
from itertools import pairwise
from typing import NamedTuple

import pypdfium2 as pdfium
from pypdfium2 import raw

from workflows.documents.formats.pdf.fragments import Rule

Bounds = tuple[float, float, float, float]
"""Left, bottom, right and top, as a PDF gives them: in points, with y growing up the page before it is rotated."""
Point = tuple[float, float]

_MAX_PATHS = 5_000
_MAX_SEGMENTS = 2_000
_MAX_THICKNESS = 3.0


class Direction(NamedTuple):
    """The way that text runs. It gives coordinates in which that text is upright and y grows downwards."""

    cos: float
    sin: float

    @classmethod
    def of(cls, degrees: float) -> "Direction":
        return cls(math.cos(math.radians(degrees)), math.sin(math.radians(degrees)))

    def point(self, x: float, y: float) -> Point:
        return x * self.cos + y * self.sin, x * self.sin - y * self.cos

    def box(self, bounds: Bounds) -> Bounds:
        """Left, top, right and bottom."""
        if self.cos == 1:
            return bounds[0], -bounds[3], bounds[2], -bounds[1]
        xs, ys = zip(*(self.point(x, y) for x in bounds[::2] for y in bounds[1::2]), strict=True)
        return min(xs), min(ys), max(xs), max(ys)

    def rules(self, segments: list[tuple[Point, Point]]) -> tuple[list[Rule], list[Rule]]:
        """The horizontal ones, and the vertical ones."""
        ends = [(*self.point(*start), *self.point(*end)) for start, end in segments]
        across = [Rule(y, min(x, x2), max(x, x2)) for x, y, x2, y2 in ends if abs(y - y2) < 1 < abs(x - x2)]
        return across, [Rule(x, min(y, y2), max(y, y2)) for x, y, x2, y2 in ends if abs(x - x2) < 1 < abs(y - y2)]


class Screen:
    """Turns a PDF's coordinates into fractions of the page as it is displayed: cropped and rotated."""

    def __init__(self, page: pdfium.PdfPage) -> None:
        self.rotation: int = page.get_rotation()
        self.left, self.bottom, right, top = page.get_bbox()
        self.width, self.height = max(right - self.left, 1), max(top - self.bottom, 1)

    def box(self, bounds: Bounds) -> Bounds:
        """Left, top, right and bottom."""
        left, right = (bounds[0] - self.left) / self.width, (bounds[2] - self.left) / self.width
        top, bottom = 1 - (bounds[3] - self.bottom) / self.height, 1 - (bounds[1] - self.bottom) / self.height
        for _ in range(self.rotation // 90):
            left, top, right, bottom = 1 - bottom, left, 1 - top, right
        return left, top, right, bottom


class Drawing:
    """What a page holds besides text."""

    def __init__(self, page: pdfium.PdfPage) -> None:
        self.images: list[Bounds] = []
        self.segments: list[tuple[Point, Point]] = []
        self.paths = 0
        for part in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE, raw.FPDF_PAGEOBJ_PATH]):
            if part.type == raw.FPDF_PAGEOBJ_IMAGE:
                self.images.append(_matrix_of(part).on_rect(0, 0, 1, 1))
            else:
                self.paths += 1
                self.segments += _segments(part) if self.paths < _MAX_PATHS else ()


def _matrix_of(part: pdfium.PdfObject) -> pdfium.PdfMatrix:
    matrix = part.get_matrix()
    while (part := part.container) is not None:
        matrix = matrix.multiply(part.get_matrix())
    return matrix


def _segments(path: pdfium.PdfObject) -> Iterator[tuple[Point, Point]]:
    """A line is a stroke, or a filled shape that is thin."""
    fill, stroke = c_int(), c_int()
    raw.FPDFPath_GetDrawMode(path, fill, stroke)
    for points in _outlines(path):
        if stroke.value:
            yield from pairwise(points)
        elif fill.value:
            (left, right), (bottom, top) = ((min(values), max(values)) for values in zip(*points, strict=True))
            if top - bottom < min(_MAX_THICKNESS, right - left):
                yield (left, (top + bottom) / 2), (right, (top + bottom) / 2)
            elif right - left < _MAX_THICKNESS:
                yield ((left + right) / 2, bottom), ((left + right) / 2, top)


def _outlines(path: pdfium.PdfObject) -> list[list[Point]]:
    """The path's runs of straight lines."""
    matrix, x, y = _matrix_of(path), c_float(), c_float()
    outlines: list[list[Point]] = []
    for index in range(min(raw.FPDFPath_CountSegments(path), _MAX_SEGMENTS)):
        segment = raw.FPDFPath_GetPathSegment(path, index)
        raw.FPDFPathSegment_GetPoint(segment, x, y)
        if not outlines or raw.FPDFPathSegment_GetType(segment) != raw.FPDF_SEGMENT_LINETO:
            outlines.append([])
        outlines[-1].append(matrix.on_point(x.value, y.value))
    return [points for points in outlines if len(points) > 1]
