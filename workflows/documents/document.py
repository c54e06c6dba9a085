"""A document: its text, where its pages and headings begin, and where each character stands on its page."""

import struct
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import TYPE_CHECKING, Any, NamedTuple

from workflows.core.errors import TooLongError
from workflows.core.span import Rectangle, Span

if TYPE_CHECKING:
    from numpy.typing import NDArray

_BOX = struct.Struct("4H")
_FULL_SIDE = 65_535
BOX_BYTES = _BOX.size


@dataclass(frozen=True, slots=True)
class Heading:
    """A heading in a document. `level` 1 is the highest. `start` is the offset of the heading's line."""

    level: int
    text: str
    start: int


class DocumentLine(NamedTuple):
    """What a format's reader yields."""

    text: str
    level: int | None = None
    """Its level, if it is a heading."""
    boxes: bytes = b""
    """One `packed_box` for each character, if the text stands on a page."""
    cells: tuple[str, ...] = ()
    """Its cells, if it is a row of a table."""
    starts_table: bool = False


def packed_box(*edges: float) -> bytes:
    """Left, top, right and bottom, as fractions of the page. Packed, because every character of a PDF has one."""
    return _BOX.pack(*[int(edge * _FULL_SIDE) if 0 < edge < 1 else _FULL_SIDE * (edge >= 1) for edge in edges])


def packed_boxes(edges: "NDArray[Any]") -> bytes:
    """`packed_box` for each row of an array."""
    return bytes((edges.clip(0, 1) * _FULL_SIDE).astype("uint16").tobytes())


def extent_of(boxes: bytes) -> tuple[float, float] | None:
    """The left and the right edge of these characters."""
    placed = [box for box in _BOX.iter_unpack(boxes) if any(box)]
    if not placed:
        return None
    return min(box[0] for box in placed) / _FULL_SIDE, max(box[2] for box in placed) / _FULL_SIDE


def joined(separator: str, lines: Sequence[DocumentLine]) -> DocumentLine:
    filler = bytes(BOX_BYTES * len(separator)) if any(line.boxes for line in lines) else b""
    return DocumentLine(separator.join(line.text for line in lines), boxes=filler.join(line.boxes for line in lines))


@dataclass(frozen=True)
class Document:
    """A file's text, as `read_document` returns it. The offsets in a result's `sources` count characters of `text`."""

    text: str
    pages: tuple[int, ...] = ()
    """The offset at which each page starts. Only PDFs, images and presentations have pages."""
    headings: tuple[Heading, ...] = ()
    unread_pages: tuple[int, ...] = ()
    """The numbers of scanned pages whose text is missing from `text`."""
    unread_attachments: tuple[str, ...] = ()
    """For each attachment whose text is missing from `text`, a message that names it and says why."""
    unread_parts: tuple[str, ...] = ()
    """The same for pasted pictures, and for cells whose formula was never calculated."""
    _boxes: bytes = field(default=b"", repr=False, compare=False)


def page_at(document: Document, offset: int) -> int | None:
    """The number of the page that holds this character, from 1."""
    return bisect_right(document.pages, offset) or None


def character_boxes(document: Document) -> "NDArray[Any]":
    """Left, top, right and bottom of each character, in fractions of its page. One with no place has zeros."""
    import numpy as np

    boxes = np.zeros((len(document.text), 4))
    placed = np.frombuffer(document._boxes, np.uint16).reshape(-1, 4)[: len(boxes)]
    boxes[: len(placed)] = placed / _FULL_SIDE
    return boxes


def located(document: Document, span: Span) -> Span:
    """`span` with its page and, in a PDF or a scan, one rectangle for each line or cell that it touches."""
    if not document.pages:
        return span
    rectangles: list[Rectangle] = []
    for offset, box in enumerate(_BOX.iter_unpack(document._boxes[span.start * BOX_BYTES : span.end * BOX_BYTES])):
        if any(box):
            page = bisect_right(document.pages, span.start + offset)
            rectangle = Rectangle(page, *(round(edge / _FULL_SIDE, 4) for edge in box))
            if rectangles and (union := _union_on_one_line(rectangles[-1], rectangle)):
                rectangles[-1] = union
            else:
                rectangles.append(rectangle)
    return replace(span, page=page_at(document, span.start), rectangles=tuple(rectangles))


def document_of(lines: Iterable[DocumentLine]) -> Document:
    """Blank lines are dropped. One is put between two tables that touch."""
    kept, headings, start = list[DocumentLine](), [], 0
    for line in lines:
        if line.text.strip():
            if line.starts_table and kept and kept[-1].cells:
                kept.append(DocumentLine(""))
                start += 1
            if line.level is not None:
                headings.append(Heading(line.level, " ".join(line.text.split()), start))
            kept.append(line)
            start += len(line.text) + 1
    whole = joined("\n", kept)
    return Document(whole.text, headings=tuple(headings), _boxes=whole.boxes)


def document_of_pages(pages: Iterable[Iterable[DocumentLine]]) -> Document:
    documents = [document_of(lines) for lines in pages]
    starts = tuple(accumulate((len(page.text) + 1 for page in documents[:-1]), initial=0))
    headings = tuple(
        replace(heading, start=start + heading.start)
        for start, page in zip(starts, documents, strict=False)
        for heading in page.headings
    )
    whole = joined("\n", [DocumentLine(page.text, boxes=page._boxes) for page in documents])
    return Document(whole.text, starts, headings, _boxes=whole.boxes)


def only_pages(document: Document, pages: range) -> Document:
    """The part of a document on these pages. They keep their numbers, since the pages before them are empty."""
    start = document.pages[pages.start - 1]
    end = document.pages[pages.stop - 1] - 1 if pages.stop <= len(document.pages) else len(document.text)
    return replace(
        document,
        text=document.text[start:end],
        pages=tuple(max(offset - start, 0) for offset in document.pages[: pages.stop - 1]),
        headings=tuple(replace(one, start=one.start - start) for one in document.headings if start <= one.start < end),
        unread_pages=tuple(page for page in document.unread_pages if page in pages),
        _boxes=document._boxes[start * BOX_BYTES : end * BOX_BYTES],
    )


class TextLimit:
    """Counts a file's text as it is read, so that a text that is too long is refused before the rest is parsed."""

    def __init__(self, name: str, characters: int) -> None:
        self.name, self.characters, self.count = name, characters, 0

    def check(self, count: int) -> None:
        if count > self.characters:
            raise TooLongError(f"{self.name} has more text than the limit of {self.characters:,} characters. Split it.")

    def add(self, count: int) -> None:
        self.count += count
        self.check(self.count)

    def counted(self, lines: Iterable[DocumentLine]) -> Iterator[DocumentLine]:
        for line in lines:
            self.add(len(line.text))
            yield line


def _union_on_one_line(a: Rectangle, b: Rectangle) -> Rectangle | None:
    """A line runs across the page or, where the page is turned, down it."""
    width, height = min(a.right, b.right) - max(a.left, b.left), min(a.bottom, b.bottom) - max(a.top, b.top)
    across = height > 0.4 * (b.bottom - b.top) and -width < 2 * (b.bottom - b.top)
    upright = a.right - a.left < 1.2 * (b.right - b.left)
    down = upright and width > 0.8 * (b.right - b.left) and -height < (b.right - b.left) / 2
    if a.page != b.page or not (across or down):
        return None
    return Rectangle(a.page, min(a.left, b.left), min(a.top, b.top), max(a.right, b.right), max(a.bottom, b.bottom))
