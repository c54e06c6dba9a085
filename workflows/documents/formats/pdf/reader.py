"""PDFs and images. Scanned pages go through OCR where it is installed, and are otherwise named as unread."""

import io
import logging
import re
import threading
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import pypdfium2 as pdfium
from PIL import Image, ImageOps
from pypdfium2 import raw

from workflows.core.errors import InputError, one_line
from workflows.documents import ocr
from workflows.documents.document import (
    Document,
    DocumentLine,
    Heading,
    TextLimit,
    document_of,
    document_of_pages,
    joined,
)
from workflows.documents.encoding import opened
from workflows.documents.formats.damage import locked
from workflows.documents.formats.pdf.continued import with_continued_tables
from workflows.documents.formats.pdf.fragments import HAN, LABEL
from workflows.documents.formats.pdf.geometry import Screen
from workflows.documents.formats.pdf.layout import PageLayout
from workflows.documents.formats.pdf.page import PageContent, read_page
from workflows.documents.formats.pdf.trust import STAMP_CHARACTERS
from workflows.documents.signatures import detect_suffix

MAX_PAGES = 10_000
_PDFIUM = threading.RLock()
"""PDFium must never be entered by two threads at once, even for different files. It is held for a page at a time."""

_BAD_IMAGE = (OSError, EOFError, Image.DecompressionBombError)
_BARE_PAGE_NUMBER = re.compile(r"[-—–] ?\d+ ?[-—–]")  # It would cut a sentence that runs on over the page.
_WRAPPED = re.compile(r"[^ ]{15}[\u2e80-\u2fd5\u3400-\u9fff，、]$")

# A form that also has an XFA version is read all the same, so the advice to rebuild PDFium would mislead.
logging.getLogger(pdfium.PdfDocument.__module__).addFilter(lambda record: "XFA" not in record.getMessage())


def read_pdf(path: Path, limit: TextLimit) -> Document:
    with _opened_pdf(path) as pdf:
        with _PDFIUM:
            count = len(pdf)
            marks = [(mark.level + 1, mark.get_title().strip(), _page_of(mark)) for mark in pdf.get_toc()]
        check_page_count(path, count)
        document = paged_document(path, (_pdf_page(pdf, index) for index in range(count)), limit)
    starts = [*document.pages, len(document.text)]
    headings = [
        Heading(level, title, max(document.text.find(title, starts[page], starts[page + 1]), starts[page]))
        for level, title, page in marks
        if title and page is not None and page < count
    ]
    return replace(document, headings=tuple(sorted(headings, key=lambda heading: heading.start)))


def read_image(path: Path, limit: TextLimit) -> Document:
    """A TIFF, as fax machines and scanners write it, can hold many pages."""
    with _opened_image(path) as image:
        count = getattr(image, "n_frames", 1) if image.format == "TIFF" else 1
        check_page_count(path, count)
        return paged_document(path, (_image_page(image, index) for index in range(count)), limit)


def read_picture(data: bytes) -> str:
    """The text of a picture inside another document. Empty if it shows no writing."""
    if not ocr.ocr_available():
        raise InputError(ocr.advice())
    try:
        with Image.open(io.BytesIO(data)) as image:
            frame = _frame(image, 0)
    except _BAD_IMAGE:
        raise InputError("It is damaged, or in a format that Tenon does not read. Save the file as a PDF.") from None
    layout = PageLayout(Screen((0, 0, *frame.size)))
    layout.add_recognised(ocr.recognise(frame))
    return document_of(_paragraphs(layout.lines())).text


def page_image(path: Path, number: int) -> Image.Image:
    """A page of a PDF or an image, as it is displayed."""
    if (detect_suffix(path) or path.suffix.lower()) != ".pdf":
        with _opened_image(path) as image:
            return _frame(image, number - 1)
    with _opened_pdf(path) as pdf, _PDFIUM, closing(pdf[number - 1]) as page:
        with closing(page.render(scale=ocr.LONGEST_SIDE / max(page.get_size()))) as bitmap:
            picture: Image.Image = bitmap.to_pil().convert("RGB")
        return picture


def check_page_count(path: Path, count: int) -> None:
    if count > MAX_PAGES:
        raise InputError(f"{path} has {count:,} pages; the limit is {MAX_PAGES:,}.")


def paged_document(path: Path, contents: Iterable[PageContent], limit: TextLimit) -> Document:
    pages = []
    unread = []
    has_text = False
    for number, page in enumerate(contents, 1):
        found = ocr.recognise(page.image) if page.image else []
        page.layout.add_recognised(found)
        pages.append(list(limit.counted(_paragraphs(page.layout.lines()))))
        if not found and (page.is_scan or (page.has_picture and not page.image)):
            unread.append(number)
        characters = sum(len(line.text) for line in pages[-1])
        is_stamp = page.is_scan and not found and characters < STAMP_CHARACTERS
        has_text = has_text or (characters > 0 and not is_stamp)
    if unread and not has_text:
        raise InputError(f"{path} is a scan with no text, or its fonts cannot be decoded. {ocr.advice()}")
    return replace(document_of_pages(with_continued_tables(pages)), unread_pages=tuple(unread))


@contextmanager
def _opened_pdf(path: Path) -> Iterator[pdfium.PdfDocument]:
    try:
        with opened(path) as file:
            with _PDFIUM:
                pdf = pdfium.PdfDocument(file)
            try:
                with _PDFIUM:
                    pdf.init_forms()
                yield pdf
            finally:
                with _PDFIUM:
                    pdf.close()
    except pdfium.PdfiumError as error:
        if error.err_code == raw.FPDF_ERR_PASSWORD:
            raise locked(path) from None
        raise InputError(f"{path} is not a PDF, or is damaged: {one_line(error)}") from None


def _pdf_page(pdf: pdfium.PdfDocument, index: int) -> PageContent:
    with _PDFIUM:
        return read_page(pdf[index])


@contextmanager
def _opened_image(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path) as image:
            yield image
    except _BAD_IMAGE as error:
        raise InputError(f"Cannot read {path} as a scan: {one_line(error)}") from error


def _frame(image: Image.Image, index: int) -> Image.Image:
    image.seek(index)
    upright = ImageOps.exif_transpose(image)
    if upright.mode.startswith("I;16"):  # Pillow would make every grey above 255 white.
        upright = upright.convert("I").point(lambda grey: grey / 256)
    upright = upright.convert("RGBA")
    return Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright).convert("RGB")


def _image_page(image: Image.Image, index: int) -> PageContent:
    if not ocr.ocr_available():
        return PageContent(PageLayout(Screen((0, 0, *image.size))), is_scan=True)
    frame = _frame(image, index)
    return PageContent(PageLayout(Screen((0, 0, *frame.size))), is_scan=True, image=frame)


def _page_of(mark: pdfium.PdfBookmark) -> int | None:
    target = mark.get_dest()
    return None if target is None else target.get_index()


def _is_field(line: DocumentLine, following: DocumentLine) -> bool:
    """Whether the next line is a form's next field."""
    label = LABEL.match(following.text)
    return bool(label and (label.end() < len(following.text) or LABEL.match(line.text)))


def _paragraphs(lines: list[DocumentLine]) -> Iterator[DocumentLine]:
    """Chinese wraps in the middle of a word, so a full line that ends inside a sentence joins the next."""
    ends = (0, len(lines) - 1)
    lines = [line for at, line in enumerate(lines) if not (at in ends and _BARE_PAGE_NUMBER.fullmatch(line.text))]
    full = 0.85 * max((len(HAN.findall(line.text)) for line in lines if not line.cells), default=0)
    begun: list[DocumentLine] = []
    for line, following in zip(lines, [*lines[1:], None], strict=False):
        begun.append(line)
        is_prose = following and not (line.cells or following.cells or _is_field(line, following))
        if not (is_prose and len(line.text) >= full and _WRAPPED.search(line.text[-16:])):
            yield line if len(begun) == 1 else joined("", begun)
            begun = []
