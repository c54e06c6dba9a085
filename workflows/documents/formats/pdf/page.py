"""One page of a PDF → its lines in reading order."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing

import pypdfium2 as pdfium

from workflows.documents.document import DocumentLine, packed_box
from workflows.documents.formats.pdf.annotations import Annotations
from workflows.documents.formats.pdf.fragments import Fragment, Rule
from workflows.documents.formats.pdf.drawing import Drawing
from workflows.documents.formats.pdf.geometry import Bounds, Direction, Screen
from workflows.documents.formats.pdf.layout import page_lines
from workflows.documents.formats.pdf.words import Visibility, Word, words_of
from workflows.documents.formats.typography import Font, as_seen

_STAMP_CHARACTERS = 50  # A scanner's watermark or a page number is not the page's text.
_OUTLINED_LETTERS = 100  # So many drawn shapes and no text: the letters were turned into curves.
_FIELD_FONT_SIZE = 11
_MAX_FIELD_LINE = 26  # Points. A taller field has several lines, and its text starts at the top.
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")


def read_page(page: pdfium.PdfPage) -> tuple[list[DocumentLine], bool]:
    """The page's lines, and whether it is a scan. Text that runs another way, as a watermark does, comes last."""
    with closing(page), closing(page.get_textpage()) as layer:
        screen, drawing, annotations = Screen(page), Drawing(page), Annotations(page)
        by_direction: defaultdict[int, list[Word]] = defaultdict(list)
        for word in Visibility(page, screen, drawing).seen(list(words_of(layer.raw))):
            by_direction[270 if word.is_vertical else word.run.degrees].append(word)
    counts = {degrees: sum(len(word.characters) for word in words) for degrees, words in by_direction.items()}
    lines: list[DocumentLine] = []
    for rank, degrees in enumerate(sorted(counts, key=counts.__getitem__, reverse=True) or [screen.rotation]):
        direction, words = Direction.of(degrees), by_direction[degrees]
        across, down = direction.rules(drawing.segments)
        marked = map(direction.box, annotations.struck)
        _strike(words, direction, across + [Rule((top + low) / 2, left, right) for left, top, right, low in marked])
        fragments = [
            _fragment(word, at, at > 0 and words[at - 1].run is word.run, direction, screen)
            for at, word in enumerate(words)
            if word.characters
        ]
        fields = [] if rank else list(_fields(annotations.texts, direction, screen, len(words)))
        lines += page_lines(fragments + fields, across, down)
    return lines, _is_scan(sum(counts.values()), drawing, screen)


def _is_scan(characters: int, drawing: Drawing, screen: Screen) -> bool:
    if not characters:
        return bool(drawing.images) or drawing.paths > _OUTLINED_LETTERS
    area = sum((right - left) * (top - bottom) for left, bottom, right, top in drawing.images)
    return characters < _STAMP_CHARACTERS and area > screen.width * screen.height / 2


def _fragment(word: Word, order: int, continues: bool, direction: Direction, screen: Screen) -> Fragment:
    left, top, right, bottom = direction.box(word.bounds)
    text = _LONE_SURROGATE.sub("\ufffd", as_seen("".join(word.characters), Font(word.run.font)))
    line = DocumentLine(text, boxes=b"".join(packed_box(*screen.box(box)) for box in word.boxes))
    # A bitmap font's size says nothing.
    size = word.run.size if word.run.size / max(bottom - top, 0.1) > 0.4 or word.run.degrees % 90 else bottom - top
    baseline = direction.point(*word.origin)[1]
    return Fragment(line, left, right, baseline, max(size, 0.1), order, word.after_space, continues=continues)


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
                kept = [at for at, middle in enumerate(middles) if not rule.start < middle < rule.end]
                word.characters, word.boxes = [word.characters[at] for at in kept], [word.boxes[at] for at in kept]
