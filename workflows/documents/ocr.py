"""Scanned PDF pages and images → text, by RapidOCR, whose Chinese and English models ship inside its package."""

import os
import threading
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.util import find_spec
from itertools import accumulate, pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any
from unicodedata import east_asian_width

from workflows.core.errors import InputError, MissingExtraError, one_line
from workflows.documents.document import DocumentLine, packed_box
from workflows.documents.signatures import detect_suffix

if TYPE_CHECKING:
    from PIL.Image import Image

_LONGEST_SIDE = 2000  # Pixels. RapidOCR shrinks anything larger.
_lock = threading.Lock()  # PDFium is not thread-safe, and one page already takes every core.


def ocr_available() -> bool:
    return all(find_spec(name) for name in ("rapidocr", "onnxruntime", "pypdfium2"))


def read_scan(path: str | os.PathLike[str], page_numbers: Iterable[int] | None = None) -> dict[int, list[DocumentLine]]:
    """The lines of these pages (from 1; all if None) of a PDF or an image. A page with nothing legible has none."""
    file = Path(path)
    if not ocr_available():
        raise MissingExtraError(f"Reading the scan {file.name}", "ocr")
    from PIL.Image import DecompressionBombError
    from pypdfium2 import PdfiumError

    try:
        with _lock:
            return {number: _recognise(image) for number, image in page_images(file, page_numbers)}
    except (OSError, EOFError, PdfiumError, DecompressionBombError) as error:
        raise InputError(f"Cannot read {file} as a scan: {one_line(error)}") from error


def page_images(file: Path, numbers: Iterable[int] | None) -> Iterator[tuple[int, "Image"]]:
    is_pdf = (detect_suffix(file) or file.suffix.lower()) == ".pdf"
    return _pdf_pages(file, numbers) if is_pdf else _image_pages(file, numbers)


def _pdf_pages(file: Path, numbers: Iterable[int] | None) -> Iterator[tuple[int, "Image"]]:
    from pypdfium2 import PdfDocument

    with PdfDocument(file) as pdf:
        pdf.init_forms()  # So that typed values are drawn too.
        for number in range(1, len(pdf) + 1) if numbers is None else numbers:
            page = pdf[number - 1]
            yield number, page.render(scale=_LONGEST_SIDE / max(page.get_size())).to_pil()


def _image_pages(file: Path, numbers: Iterable[int] | None) -> Iterator[tuple[int, "Image"]]:
    from PIL import Image, ImageOps

    with Image.open(file) as image:
        for number in range(1, getattr(image, "n_frames", 1) + 1) if numbers is None else numbers:
            image.seek(number - 1)
            upright = ImageOps.exif_transpose(image).convert("RGBA")
            yield number, Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright)


@cache
def _engine() -> Any:
    from rapidocr import RapidOCR

    return RapidOCR(params={"Global.log_level": "error"})


def _recognise(image: "Image") -> list[DocumentLine]:
    """The page's lines in reading order. A page that lay askew is straightened first."""
    import numpy as np

    from workflows.documents.formats.pdf.fragments import Fragment
    from workflows.documents.formats.pdf.layout import page_lines

    found = _engine()(image.convert("RGB"))
    if not getattr(found, "txts", None):
        return []
    corners = found.boxes[..., 0] + 1j * found.boxes[..., 1]  # Clockwise from the top left, as complex numbers.
    upright = corners * np.exp(-1j * np.angle((corners[:, 1] - corners[:, 0]).sum()))
    fragments = []
    for order, (text, box, straight) in enumerate(zip(found.txts, found.boxes / image.size, upright, strict=True)):
        if text := text.strip():
            size, middle = 0.8 * abs(straight[3] - straight[0]), straight.imag.mean()
            left, right = straight.real.min() + 0.15 * size, straight.real.max() - 0.15 * size
            line = DocumentLine(text, boxes=b"".join(_character_boxes(text, box)))
            fragments.append(
                Fragment(line, float(left), float(right), float(middle + 0.3 * size), float(size), 2 * order)
            )
    return page_lines(fragments, [], [])


def _character_boxes(text: str, corners: Any) -> Iterator[bytes]:
    """OCR gives the box of a line. Each character has a share of it, by its width in a common font."""
    widths = [0.0, *accumulate(map(_width, text))]
    for start, end in pairwise(width / widths[-1] for width in widths):
        points = [corners[a] + share * (corners[b] - corners[a]) for a, b in ((0, 1), (3, 2)) for share in (start, end)]
        xs, ys = zip(*points, strict=True)
        yield packed_box(min(xs), min(ys), max(xs), max(ys))


def _width(character: str) -> float:
    if east_asian_width(character) in "WF":
        return 1
    return 0.3 if character in " .,:;'!|()/-ijlftrI" else 0.7 if character.isupper() or character in "mw" else 0.55
