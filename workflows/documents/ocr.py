"""Scanned PDF pages and images → text, by RapidOCR, whose Chinese and English models ship inside its package."""

import os
import threading
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from workflows.core.errors import InputError, MissingExtraError, one_line

if TYPE_CHECKING:
    from PIL.Image import Image

_LONGEST_SIDE = 2000  # Pixels. RapidOCR shrinks anything larger.
_lock = threading.Lock()  # PDFium is not thread-safe, and one page already takes every core.


def ocr_available() -> bool:
    return all(find_spec(name) for name in ("rapidocr", "onnxruntime", "pypdfium2"))


def read_scan(path: str | os.PathLike[str], page_numbers: Iterable[int] | None = None) -> dict[int, str]:
    """The text of these pages (from 1; all if None) of a PDF or an image. A page with nothing legible gives ""."""
    file = Path(path)
    if not ocr_available():
        raise MissingExtraError(f"Reading the scan {file.name}", "ocr")
    from PIL.Image import DecompressionBombError
    from pypdfium2 import PdfiumError

    pages = _pdf_pages if file.suffix.lower() == ".pdf" else _image_pages
    try:
        with _lock:
            return {number: _recognise(image) for number, image in pages(file, page_numbers)}
    except (OSError, EOFError, PdfiumError, DecompressionBombError) as error:
        raise InputError(f"Cannot read {file} as a scan: {one_line(error)}") from error


def _pdf_pages(file: Path, numbers: Iterable[int] | None) -> Iterator[tuple[int, "Image"]]:
    from pypdfium2 import PdfDocument

    with PdfDocument(file) as pdf:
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


def _recognise(image: "Image") -> str:
    """The page's lines, top to bottom. Boxes at the same height, such as a label and its amount, share a line."""
    found = _engine()(image.convert("RGB"))
    if not getattr(found, "txts", None):
        return ""
    lines: list[list[tuple[float, str]]] = []
    bottom = float("-inf")
    for box, text in sorted(zip(found.boxes, found.txts, strict=True), key=lambda pair: pair[0][:, 1].mean()):
        if box[:, 1].mean() > bottom:
            lines.append([])
            bottom = box[2:, 1].mean()
        lines[-1].append((box[:, 0].min(), text))
    return "\n".join(" ".join(text for _, text in sorted(line)) for line in lines)
