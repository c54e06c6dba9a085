"""A picture → its lines of text, by RapidOCR, whose Chinese and English models ship inside its package."""

import threading
from functools import cache
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, NamedTuple

from workflows.core.errors import MissingExtraError

if TYPE_CHECKING:
    from PIL.Image import Image

LONGEST_SIDE = 2000  # Pixels. RapidOCR shrinks anything larger.
_LINES_THAT_VOTE = 9
_lock = threading.Lock()  # One page already takes every core.


class OcrLine(NamedTuple):
    text: str
    corners: list[tuple[float, float]]
    """As fractions of the picture, clockwise from the top left corner of the text."""


def ocr_available() -> bool:
    return all(find_spec(name) for name in ("rapidocr", "onnxruntime"))


def advice() -> str:
    """Why a picture gave no text."""
    if ocr_available():
        return "OCR could read nothing there."
    return str(MissingExtraError("Reading scans", "ocr"))


def recognise(image: "Image") -> list[OcrLine]:
    """A page that lies sideways or upside down is turned, and read again."""
    with _lock:
        found = _engine()(image)
        turns = _quarter_turns(image, found.boxes) if getattr(found, "txts", None) else 0
        if turns:
            image = image.rotate(90 * turns, expand=True)
            found = _engine()(image)
    if not getattr(found, "txts", None):
        return []
    lines = []
    for text, box in zip(found.txts, found.boxes / image.size, strict=True):
        corners = [(float(x), float(y)) for x, y in box]
        for _ in range(turns):
            corners = [(1 - y, x) for x, y in corners]
        if text.strip():
            lines.append(OcrLine(text.strip(), corners))
    return lines


@cache
def _engine() -> Any:
    from rapidocr import RapidOCR

    return RapidOCR(params={"Global.log_level": "error"})


def _quarter_turns(image: "Image", boxes: Any) -> int:
    """How often the picture must be turned anticlockwise. The longest lines decide, which takes a few milliseconds."""
    import numpy as np
    from PIL.Image import Transform

    widths = np.linalg.norm(boxes[:, 1] - boxes[:, 0], axis=1)
    heights = np.linalg.norm(boxes[:, 3] - boxes[:, 0], axis=1)
    is_sideways = bool(heights.sum() > 1.2 * widths.sum())
    if is_sideways:
        boxes = np.roll(boxes, -1, axis=1)
        widths, heights = heights, widths
    samples = []
    for at in np.argsort(-widths)[:_LINES_THAT_VOTE]:
        top_left, top_right, bottom_right, bottom_left = boxes[at]
        share = min(4 * heights[at] / widths[at], 1)  # The classifier would squeeze a longer piece.
        ends = (bottom_left + share * (bottom_right - bottom_left), top_left + share * (top_right - top_left))
        size = (max(round(48 * share * widths[at] / heights[at]), 1), 48)
        outline = np.concatenate([top_left, bottom_left, *ends]).tolist()
        samples.append(np.array(image.transform(size, Transform.QUAD, outline)))
    _, verdicts = _engine().cls_and_rotate(samples)
    votes = sum(score if label == "180" else -score for label, score in verdicts.cls_res)
    return is_sideways + 2 * bool(votes > 0.3 * len(samples))
