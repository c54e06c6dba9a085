"""One page of a PDF → the words that a reader sees on it, and a picture of whatever is left for OCR."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from io import BytesIO
from typing import Any, NamedTuple

import numpy as np
import pypdfium2 as pdfium
from PIL.Image import Image

from workflows.documents import ocr
from workflows.documents.document import BOX_BYTES, DocumentLine, packed_box, packed_boxes
from workflows.documents.formats.pdf import trust
from workflows.documents.formats.pdf.annotations import Annotations
from workflows.documents.formats.pdf.drawing import Drawing
from workflows.documents.formats.pdf.fragments import Fragment, Rule
from workflows.documents.formats.pdf.geometry import Bounds, Direction, Screen
from workflows.documents.formats.pdf.layout import PageLayout
from workflows.documents.formats.pdf.overprint import printed_once, watermarks, without_retyped
from workflows.documents.formats.pdf.words import Visibility, Word, words_of
from workflows.documents.formats.typography import Font, as_seen

_FIELD_FONT_SIZE = 11
_MAX_FIELD_LINE = 26  # Points. A taller field has several lines, and its text starts at the top.
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")


class PageContent(NamedTuple):
    layout: PageLayout
    is_scan: bool = False
    """Whether text is missing for certain, unless OCR reads it."""
    has_picture: bool = False
    """Whether a large picture may hold more text."""
    image: Image | None = None
    """What OCR should read, if it is installed."""


def read_page(page: pdfium.PdfPage) -> PageContent:
    with closing(page), closing(page.get_textpage()) as layer:
        screen = Screen(page.get_bbox(), page.get_rotation())
        drawing = Drawing(page)
        annotations = Annotations(page)
        words = without_retyped(page, words_of(layer.raw), drawing, [bounds for _, bounds in annotations.texts])
        unmapped = trust.unmapped_fonts(words)
        mapped = [word for word in words if word.run.font not in unmapped]
        seen = printed_once(list(Visibility(page, screen, drawing).seen(mapped)))
        is_scan = bool(unmapped) or trust.is_scan(seen, drawing, screen)
        has_picture = is_scan or trust.has_unread_picture(page, seen, drawing, screen)
        layout = _layout(seen, drawing, annotations, screen)
        if not (has_picture and ocr.ocr_available()):
            return PageContent(layout, is_scan, has_picture)
        image = trust.picture_without(page, mapped, screen, ocr.LONGEST_SIDE)
        return PageContent(layout, is_scan, has_picture, image)


def _layout(words: list[Word], drawing: Drawing, annotations: Annotations, screen: Screen) -> PageLayout:
    layout = PageLayout(screen)
    layout.segments = drawing.segments
    stamped = watermarks(words)
    groups: defaultdict[tuple[int, bool], list[Word]] = defaultdict(list)
    for word in _with_upright_labels_apart(words):
        groups[270 if word.is_vertical else word.run.degrees, word.run in stamped].append(word)
    for (degrees, is_watermark), group in groups.items():
        direction = Direction.of(degrees)
        across, _ = direction.rules(drawing.segments)
        marked = map(direction.box, annotations.struck)
        _strike(group, direction, across + [Rule((top + low) / 2, left, right) for left, top, right, low in marked])
        layer = layout.watermarks if is_watermark else layout.words
        layer[degrees] = list(_fragments(group, direction, screen))
    main = next(iter(layout.directions()), screen.rotation)
    layout.words[main] += _fields(annotations.texts, Direction.of(main), screen, 2 * len(words) + 100)
    return layout


def _with_upright_labels_apart(words: list[Word]) -> Iterator[Word]:
    """On a page that is written across, a few characters that run downwards are a label, and keep their place."""
    downwards = sum(len(word.characters) for word in words if word.is_vertical)
    are_labels = 0 < 2 * downwards < sum(len(word.characters) for word in words)
    for word in words:
        if not (are_labels and word.is_vertical and len(word.characters) < 9):
            yield word
            continue
        for character, box in zip(word.characters, word.boxes, strict=True):
            yield Word(word.run, (box[0], box[1] + 0.15 * word.run.size), False, [character], [box])


def _fragments(words: list[Word], direction: Direction, screen: Screen) -> Iterator[Fragment]:
    edges: Any = np.array([box for word in words for box in word.boxes]).reshape(-1, 4).T
    boxes = BytesIO(packed_boxes(np.array(screen.box(edges)).T))
    for order, word in enumerate(words):
        if not word.characters:
            continue
        left, top, right, bottom = direction.box(word.bounds)
        text = _LONE_SURROGATE.sub("\ufffd", as_seen("".join(word.characters), Font(word.run.font)))
        line = DocumentLine(text, boxes=boxes.read(BOX_BYTES * len(word.boxes)))
        size = word.run.size
        if size < 0.4 * (bottom - top) and not word.run.degrees % 90:  # A bitmap font's size says nothing.
            size = bottom - top
        baseline = direction.point(*word.origin)[1]
        continues = order > 0 and words[order - 1].run is word.run
        yield Fragment(line, left, right, baseline, max(size, 0.1), order, word.after_space, continues=continues)


def _fields(texts: list[tuple[str, Bounds]], direction: Direction, screen: Screen, order: int) -> Iterator[Fragment]:
    """Every character of a value has the rectangle of its field."""
    for number, (text, bounds) in enumerate(texts, 1):
        left, top, right, bottom = direction.box(bounds)
        size = min(bottom - top, _FIELD_FONT_SIZE)
        middle = (top + bottom) / 2 if bottom - top < _MAX_FIELD_LINE else top + 0.7 * size
        line = DocumentLine(text, boxes=packed_box(*screen.box(bounds)) * len(text))
        inset = min(2, (right - left) / 4)
        right = min(right - inset, left + inset + 0.6 * size * len(text))
        yield Fragment(line, left + inset, right, middle + 0.3 * size, size, order + 2 * number)


def _strike(words: list[Word], direction: Direction, rules: list[Rule]) -> None:
    """Remove the characters that a line runs through. A line that goes on past them belongs to a table or a figure."""
    if not rules:
        return
    rules.sort()
    crossed: defaultdict[Rule, list[tuple[Word, Bounds]]] = defaultdict(list)
    for word in words:
        baseline, size = direction.point(*word.origin)[1], word.run.size
        first, last = (bisect_left(rules, (baseline - rise * size,)) for rise in (0.5, 0.15))
        for rule in rules[first : min(last, first + 100)]:
            if (box := direction.box(word.bounds))[0] < rule.end and rule.start < box[2]:
                crossed[rule].append((word, box))
    for rule, hit in crossed.items():
        slack = hit[0][0].run.size
        if min(box[0] for _, box in hit) - slack < rule.start and rule.end < max(box[2] for _, box in hit) + slack:
            for word, _ in hit:
                middles = ((box[0] + box[2]) / 2 for box in map(direction.box, word.boxes))
                word.remove([at for at, middle in enumerate(middles) if rule.start < middle < rule.end])
