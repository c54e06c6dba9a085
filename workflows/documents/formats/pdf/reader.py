"""PDFs and images. Scanned pages go through OCR where it is installed, and are otherwise named as unread."""

import logging
import re
import threading
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pypdfium2 as pdfium
from pypdfium2 import raw

from workflows.core.errors import InputError, MissingExtraError, one_line
from workflows.documents import ocr
from workflows.documents.document import Document, DocumentLine, Heading, TextLimit, document_of_pages, joined
from workflows.documents.encoding import opened
from workflows.documents.formats.damage import locked
from workflows.documents.formats.pdf.fragments import HAN
from workflows.documents.formats.pdf.page import read_page

MAX_PAGES = 10_000
PDFIUM = threading.RLock()
"""PDFium must never be entered by two threads at once, even for different files."""

_BARE_PAGE_NUMBER = re.compile(r"[-—–] ?\d+ ?[-—–]")  # It would cut a sentence that runs on over the page.
_WRAPPED = re.compile(r"[^ ]{15}[\u2e80-\u2fd5\u3400-\u9fff，、]$")

# A form that also has an XFA version is read all the same, so the advice to rebuild PDFium would mislead.
logging.getLogger(pdfium.PdfDocument.__module__).addFilter(lambda record: "XFA" not in record.getMessage())


def read_pdf(path: Path, limit: TextLimit) -> Document:
    pages, scans = list[list[DocumentLine]](), []
    try:
        with PDFIUM, opened(path) as file, closing(pdfium.PdfDocument(file)) as pdf:
            pdf.init_forms()
            _check_pages(path, len(pdf))
            for number, (lines, is_scan) in enumerate(map(read_page, pdf), 1):
                pages.append(list(limit.counted(_paragraphs(lines))))
                scans += [number] * is_scan
            marks = [(mark.level + 1, mark.get_title().strip(), _page_of(mark)) for mark in pdf.get_toc()]
    except pdfium.PdfiumError as error:
        if error.err_code == raw.FPDF_ERR_PASSWORD:
            raise locked(path) from None
        raise InputError(f"{path} is not a PDF, or is damaged: {one_line(error)}") from None
    document = _with_scans(path, pages, scans, limit)
    starts = [*document.pages, len(document.text)]
    headings = [
        Heading(level, title, max(document.text.find(title, starts[page], starts[page + 1]), starts[page]))
        for level, title, page in marks
        if title and page is not None and page < len(pages)
    ]
    return replace(document, headings=tuple(sorted(headings, key=lambda heading: heading.start)))


def read_image(path: Path, limit: TextLimit) -> Document:
    """A TIFF, as fax machines and scanners write it, can hold many pages."""
    from PIL import Image

    try:
        with Image.open(path) as image:
            pages = getattr(image, "n_frames", 1) if image.format == "TIFF" else 1
    except (OSError, EOFError, Image.DecompressionBombError) as error:
        raise InputError(f"Cannot read {path} as a scan: {one_line(error)}") from error
    _check_pages(path, pages)
    return _with_scans(path, [[]] * pages, list(range(1, pages + 1)), limit)


def advice_on_scans() -> str:
    return "OCR could read nothing there." if ocr.ocr_available() else str(MissingExtraError("Reading scans", "ocr"))


def _check_pages(path: Path, count: int) -> None:
    if count > MAX_PAGES:
        raise InputError(f"{path} has {count:,} pages; the limit is {MAX_PAGES:,}.")


def _with_scans(path: Path, pages: list[list[DocumentLine]], scans: list[int], limit: TextLimit) -> Document:
    unread = set(scans)
    if scans and ocr.ocr_available():
        with PDFIUM:
            for number, lines in ocr.read_scan(path, scans).items():
                if lines:
                    pages[number - 1] = list(limit.counted(lines))
                    unread.remove(number)
    if unread and not any(lines for number, lines in enumerate(pages, 1) if number not in unread):
        raise InputError(f"{path} is a scan with no text. {advice_on_scans()}")
    return replace(document_of_pages(pages), unread_pages=tuple(sorted(unread)))


def _page_of(mark: pdfium.PdfBookmark) -> int | None:
    target = mark.get_dest()
    return None if target is None else target.get_index()


def _paragraphs(lines: list[DocumentLine]) -> Iterator[DocumentLine]:
    """Chinese wraps in the middle of a word, so a full line that ends inside a sentence joins the next."""
    ends = (0, len(lines) - 1)
    lines = [line for at, line in enumerate(lines) if not (at in ends and _BARE_PAGE_NUMBER.fullmatch(line.text))]
    full = 0.85 * max((len(HAN.findall(line.text)) for line in lines if not line.cells), default=0)
    begun: list[DocumentLine] = []
    for line, following in zip(lines, [*lines[1:], None], strict=False):
        begun.append(line)
        is_prose = following and not (line.cells or following.cells)
        if not (is_prose and len(line.text) >= full and _WRAPPED.search(line.text[-16:])):
            yield line if len(begun) == 1 else joined("", begun)
            begun = []
