"""PDFs and images. Scanned pages go through OCR where it is installed, and are otherwise named as unread."""

import re
import threading
from contextlib import closing
from itertools import accumulate
from pathlib import Path

import pypdfium2 as pdfium
from pypdfium2 import raw

from workflows.core.errors import InputError, MissingExtraError, one_line
from workflows.documents.document import Document, Heading

MAX_PAGES = 10_000
PDFIUM = threading.RLock()
"""PDFium must never be entered by two threads at once, even for different files."""

_STAMP_CHARACTERS = 50  # A scanner's watermark or a page number is not the page's text.
_OUTLINED_LETTERS = 100  # So many drawn shapes and no text: the letters were turned into curves.
_WRAPPED = re.compile(r"[^ ]{15}[\u2e80-\u2fd5\u3400-\u9fff，、]$")
_PAGE_NUMBER = re.compile(r"[-—–] ?\d+ ?[-—–]|第 ?\d+ ?页.{0,3}(共 ?\d+ ?页)?|Page \d+( of \d+)?")
_HAN = re.compile(r"[\u2e80-\u2fd5\u3400-\u9fff]")


def read_pdf(path: Path) -> Document:
    try:
        with PDFIUM, closing(pdfium.PdfDocument(path)) as pdf:
            if len(pdf) > MAX_PAGES:
                raise InputError(f"{path} has {len(pdf):,} pages; the limit is {MAX_PAGES:,}.")
            pages = [_read_page(page) for page in pdf]
            marks = [(mark.level + 1, mark.get_title().strip(), _page_of(mark)) for mark in pdf.get_toc()]
    except pdfium.PdfiumError as error:
        if error.err_code == raw.FPDF_ERR_PASSWORD:
            raise InputError(f"{path} needs a password. Save a copy without one.") from None
        raise InputError(f"{path} is not a PDF, or is damaged: {one_line(error)}") from None
    scans = [number for number, (_, is_scan) in enumerate(pages, 1) if is_scan]
    return _assemble(path, [text for text, _ in pages], scans, marks)


def read_image(path: Path) -> Document:
    """A TIFF, as fax machines and scanners write it, can hold many pages."""
    from PIL import Image

    try:
        with Image.open(path) as image:
            pages = getattr(image, "n_frames", 1) if image.format == "TIFF" else 1
    except (OSError, EOFError, Image.DecompressionBombError) as error:
        raise InputError(f"Cannot read {path} as a scan: {one_line(error)}") from error
    if pages > MAX_PAGES:
        raise InputError(f"{path} has {pages:,} pages; the limit is {MAX_PAGES:,}.")
    return _assemble(path, [""] * pages, list(range(1, pages + 1)), [])


def advice_on_scans() -> str:
    from workflows.documents.ocr import ocr_available

    return "OCR could read nothing there." if ocr_available() else str(MissingExtraError("Reading scans", "ocr"))


def _assemble(path: Path, texts: list[str], scans: list[int], marks: list[tuple[int, str, int | None]]) -> Document:
    read = _ocr(path, scans) if scans else {}
    texts = [read.get(number, text) for number, text in enumerate(texts, 1)]
    unread = set(scans) - set(read)
    if unread and not any(text for number, text in enumerate(texts, 1) if number not in unread):
        raise InputError(f"{path} is a scan with no text. {advice_on_scans()}")
    starts = [0, *accumulate(len(text) + 1 for text in texts[:-1])]
    headings = [
        Heading(level, title, starts[page] + max(texts[page].find(title), 0))
        for level, title, page in marks
        if title and page is not None and page < len(texts)
    ]
    headings.sort(key=lambda heading: heading.start)
    return Document("\n".join(texts), tuple(starts), tuple(headings), tuple(sorted(unread)))


def _ocr(path: Path, scans: list[int]) -> dict[int, str]:
    from workflows.documents.ocr import ocr_available, read_scan

    if not ocr_available():
        return {}
    with PDFIUM:
        return {number: text.strip() for number, text in read_scan(path, scans).items() if text.strip()}


def _page_of(mark: pdfium.PdfBookmark) -> int | None:
    target = mark.get_dest()
    return None if target is None else target.get_index()


def _read_page(page: pdfium.PdfPage) -> tuple[str, bool]:
    """The page's text, and whether it is a scan."""
    with closing(page), closing(page.get_textpage()) as layer:
        # PDFium puts U+FFFE for a hyphen that ends a line.
        text = _unwrapped(layer.get_text_range().replace("\ufffe", "-").splitlines())
        return text, len(text) < _STAMP_CHARACTERS and _is_scan(page, has_text=bool(text))


def _is_scan(page: pdfium.PdfPage, *, has_text: bool) -> bool:
    boxes = [image.get_bounds() for image in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE])]
    if has_text:
        area: float = sum((right - left) * (top - bottom) for left, bottom, right, top in boxes)
        return bool(area > page.get_width() * page.get_height() / 2)
    return bool(boxes) or sum(1 for _ in page.get_objects([raw.FPDF_PAGEOBJ_PATH])) > _OUTLINED_LETTERS


def _unwrapped(lines: list[str]) -> str:
    """Chinese wraps in the middle of a word, so a full line that ends inside a sentence joins the next."""
    lines = [line.strip() for line in lines if not _PAGE_NUMBER.fullmatch(line.strip())]
    full = 0.85 * max((len(_HAN.findall(line)) for line in lines), default=0)
    return "".join(line if len(line) >= full and _WRAPPED.search(line) else line + "\n" for line in lines).strip()
