"""The words of a page, in any order → its lines in reading order. Layout moves words, and never drops one."""

import cmath
import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate, pairwise
from unicodedata import east_asian_width

from workflows.documents.document import DocumentLine, packed_box
from workflows.documents.formats.pdf.chinese import with_labelled_blocks, with_whole_words
from workflows.documents.formats.pdf.columns import blocks_of
from workflows.documents.formats.pdf.fragments import HAN, Fragment, Rule
from workflows.documents.formats.pdf.geometry import Direction, Point, Screen, bounds_of
from workflows.documents.formats.pdf.paragraphs import with_paragraphs, with_wrapped_cells, with_wrapped_values
from workflows.documents.formats.pdf.rows import block_lines
from workflows.documents.formats.pdf.ruled import joined_rules, with_tables
from workflows.documents.ocr import OcrLine


class PageLayout:
    """What stands on a page of a PDF, an OFD file or an image."""

    def __init__(self, screen: Screen) -> None:
        self.screen = screen
        self.words: defaultdict[int, list[Fragment]] = defaultdict(list)
        """By the way that they run, in degrees."""
        self.watermarks: defaultdict[int, list[Fragment]] = defaultdict(list)
        self.segments: list[tuple[Point, Point]] = []

    def lines(self) -> list[DocumentLine]:
        """Text that runs another way than the rest comes after it, and then watermarks."""
        lines = []
        for degrees in self.directions():
            lines += page_lines(self.words[degrees], *Direction.of(degrees).rules(self.segments))
        for words in self.watermarks.values():
            lines += page_lines(words, [], [])
        return lines

    def directions(self) -> list[int]:
        """The one with the most text comes first."""
        return sorted(self.words, key=lambda degrees: -sum(len(word.line.text) for word in self.words[degrees]))

    def add_recognised(self, found: list[OcrLine]) -> None:
        """Add the lines that OCR found in a picture of the page. A page that lay askew is straightened."""
        if not found:
            return
        # Complex numbers, with y growing downwards, so that a product turns them.
        outlines = [[complex(*self.screen.point(*corner)).conjugate() for corner in line.corners] for line in found]
        angle = cmath.phase(sum(outline[1] - outline[0] for outline in outlines))
        degrees = round(-math.degrees(angle) / 90) * 90 % 360
        centre = complex(*self.screen.point(0.5, 0.5)).conjugate()
        shift = centre * cmath.rect(1, math.radians(degrees))
        words = self.words[degrees]
        order = max((word.order for word in words), default=0)
        for line, outline in zip(found, outlines, strict=True):
            straight = [(corner - centre) * cmath.rect(1, -angle) + shift for corner in outline]
            order += 2  # Not drawn one after the other.
            for fragment in _recognised_fragments(line, straight, order):
                words.append(fragment)
                order = fragment.order


def page_lines(words: list[Fragment], across: list[Rule], down: list[Rule]) -> list[DocumentLine]:
    """`across` and `down` are the horizontal and the vertical lines that are drawn on the page."""
    across = joined_rules(across)
    fragments = with_tables(with_whole_words(words), across, joined_rules(down))
    fragments = with_paragraphs(with_wrapped_values(with_labelled_blocks(fragments)))
    return [line for block in blocks_of(fragments, across) for line in block_lines(with_wrapped_cells(block))]


def _recognised_fragments(line: OcrLine, straight: list[complex], order: int) -> Iterator[Fragment]:
    width = abs(straight[1] - straight[0])
    height = abs(straight[3] - straight[0])
    left = min(corner.real for corner in straight)
    right = max(corner.real for corner in straight)
    if height > 1.5 * width and len(line.text) > 1 and all(map(HAN.match, line.text)):  # Written downwards.
        top = min(corner.imag for corner in straight)
        boxes = _character_boxes(line.text, [line.corners[at] for at in (0, 3, 2, 1)])
        for at, (character, box) in enumerate(zip(line.text, boxes, strict=True)):
            baseline = top + height * (at + 0.8) / len(line.text)
            yield Fragment(DocumentLine(character, boxes=box), left, right, baseline, 0.8 * width, order + at)
        return
    size = max(0.8 * height, 0.1)
    baseline = sum(corner.imag for corner in straight) / 4 + 0.3 * size
    text = DocumentLine(line.text, boxes=b"".join(_character_boxes(line.text, line.corners)))
    yield Fragment(text, left + 0.15 * size, right - 0.15 * size, baseline, size, order)


def _character_boxes(text: str, corners: list[Point]) -> Iterator[bytes]:
    """OCR gives the box of a line. Each character has a share of it, by its width in a common font."""
    widths = [0.0, *accumulate(map(_width, text))]
    edges = [(complex(*corners[start]), complex(*corners[end])) for start, end in ((0, 1), (3, 2))]
    for shares in pairwise(width / widths[-1] for width in widths):
        points = [start + share * (end - start) for start, end in edges for share in shares]
        yield packed_box(*bounds_of([(point.real, point.imag) for point in points]))


def _width(character: str) -> float:
    if east_asian_width(character) in "WF":
        return 1
    if character in " .,:;'!|()/-ijlftrI":
        return 0.3
    return 0.7 if character.isupper() or character in "mw" else 0.55
