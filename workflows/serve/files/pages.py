"""A page of an uploaded PDF or scan as a picture, with the place of each word, so that a reviewer can point at it."""

import base64
from io import BytesIO

import regex
from pydantic import BaseModel, Field

from workflows.core.errors import InputError
from workflows.core.span import Span
from workflows.documents.document import Document, located
from workflows.documents.formats.pdf.reader import page_image
from workflows.review.pointing import FIGURE
from workflows.serve.files.reading import UploadedFile, on_disk

_LONGEST_SIDE = 2000
# Chinese has no spaces, so each of its characters can be chosen alone.
_WORD = regex.compile(FIGURE + r"|[\w--\p{Han}]+|\S", regex.VERSION1)


class PageResponse(BaseModel):
    image: str = Field(description="A data: URL.")
    words: list[tuple[int, int, float, float, float, float]] = Field(
        description="Each word's start and end in the text, then its left, top, right and bottom as shares of the page."
    )


def has_pictures(document: Document) -> bool:
    """A presentation has pages too, but its words have no places."""
    return bool(document.pages and located(document, Span(0, min(len(document.text), 200), "")).rectangles)


def page_of(name: str, data: bytes, document: Document, number: int) -> PageResponse:
    if number > len(document.pages):
        raise InputError(f"{name} has no page {number}.")
    with on_disk(UploadedFile(name, BytesIO(data))) as path:
        image = page_image(path, number)
    image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    image.save(picture := BytesIO(), "JPEG", quality=85)
    start, end = [*document.pages, len(document.text)][number - 1 : number + 1]
    spans = (located(document, Span(*word.span(), "")) for word in _WORD.finditer(document.text, start, end))
    return PageResponse(
        image=f"data:image/jpeg;base64,{base64.b64encode(picture.getvalue()).decode()}",
        words=[
            (span.start, span.end, box.left, box.top, box.right, box.bottom)
            for span in spans
            for box in span.rectangles
        ],
    )
