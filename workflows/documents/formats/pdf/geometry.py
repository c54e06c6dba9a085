"""Coordinates on a PDF page."""

import math
from functools import cache
from typing import NamedTuple

from workflows.documents.formats.pdf.fragments import Rule

Bounds = tuple[float, float, float, float]
"""Left, bottom, right and top, as a PDF gives them: in points, with y growing up the page before it is rotated."""
Point = tuple[float, float]


class Direction(NamedTuple):
    """The way that text runs. It gives coordinates in which that text is upright and y grows downwards."""

    cos: float
    sin: float

    @staticmethod
    @cache
    def of(degrees: int) -> "Direction":
        return Direction(math.cos(math.radians(degrees)), math.sin(math.radians(degrees)))

    def point(self, x: float, y: float) -> Point:
        return x * self.cos + y * self.sin, x * self.sin - y * self.cos

    def box(self, bounds: Bounds) -> Bounds:
        """Left, top, right and bottom."""
        if self.cos == 1:
            return bounds[0], -bounds[3], bounds[2], -bounds[1]
        if self.sin == 1:
            return bounds[1], bounds[0], bounds[3], bounds[2]
        xs, ys = zip(*(self.point(x, y) for x in bounds[::2] for y in bounds[1::2]), strict=True)
        return min(xs), min(ys), max(xs), max(ys)

    def rules(self, segments: list[tuple[Point, Point]]) -> tuple[list[Rule], list[Rule]]:
        """The horizontal ones, and the vertical ones."""
        ends = [(*self.point(*start), *self.point(*end)) for start, end in segments]
        across = [Rule(y, min(x, x2), max(x, x2)) for x, y, x2, y2 in ends if abs(y - y2) < 1 < abs(x - x2)]
        return across, [Rule(x, min(y, y2), max(y, y2)) for x, y, x2, y2 in ends if abs(x - x2) < 1 < abs(y - y2)]


class Screen:
    """Turns a PDF's coordinates into fractions of the page as it is displayed: cropped and rotated."""

    def __init__(self, bounds: Bounds, rotation: int = 0) -> None:
        self.rotation = rotation
        self.turns = rotation // 90
        self.left, self.bottom, right, top = bounds
        self.width = max(right - self.left, 1)
        self.height = max(top - self.bottom, 1)

    def shows(self, bounds: Bounds) -> bool:
        left, bottom, right, top = bounds
        is_across = right > self.left and left < self.left + self.width
        return is_across and top > self.bottom and bottom < self.bottom + self.height

    def point(self, x: float, y: float) -> Point:
        """The way back: from fractions of the displayed page."""
        for _ in range(self.turns):
            x, y = y, 1 - x
        return self.left + x * self.width, self.bottom + (1 - y) * self.height

    def box(self, bounds: Bounds) -> Bounds:
        """Left, top, right and bottom."""
        left, right = (bounds[0] - self.left) / self.width, (bounds[2] - self.left) / self.width
        top, bottom = 1 - (bounds[3] - self.bottom) / self.height, 1 - (bounds[1] - self.bottom) / self.height
        for _ in range(self.turns):
            left, top, right, bottom = 1 - bottom, left, 1 - top, right
        return left, top, right, bottom


def bounds_of(points: list[Point]) -> Bounds:
    xs, ys = zip(*points, strict=True)
    return min(xs), min(ys), max(xs), max(ys)
