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
_LEGIBLE = 0.5  # Like the next two, a score that the recogniser gives a line.
_DOUBTFUL = 0.75
_SURE = 0.95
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
        texts = [_checked(image, *line) for line in zip(found.txts, found.scores, found.boxes, strict=True)]
    lines = []
    for text, box in zip(texts, found.boxes / image.size, strict=True):
        corners = [(float(x), float(y)) for x, y in box]
        for _ in range(turns):
            corners = [(1 - y, x) for x, y in corners]
        if text.strip():
            lines.append(OcrLine(text.strip(), corners))
    return lines


@cache
def _engine() -> Any:
    from rapidocr import RapidOCR

    # Its classifier turns some lines of an upright page over, and $48.79 is then read as $4.79.
    return RapidOCR(params={"Global.log_level": "error", "Global.use_cls": False, "Global.text_score": 0.0})


def _checked(image: "Image", text: str, score: float, box: Any) -> str:
    """A line that reads badly may run another way than its page, as a note in the margin does."""
    import numpy as np

    if score < _DOUBTFUL:
        others = _engine().recognize_txt([_cropped(image, np.roll(box, turn, axis=0)) for turn in (1, 2, 3)])
        for other, other_score in zip(others.txts, others.scores, strict=True):
            if other_score > _SURE and len(other) > 2:
                return str(other)
    return text if score >= _LEGIBLE else ""


def _cropped(image: "Image", box: Any) -> Any:
    """The line in `box`, whose corners go clockwise from its top left, as RapidOCR's models take it."""
    import numpy as np
    from PIL.Image import Resampling, Transform

    width, height = (max(round(np.linalg.norm(box[corner] - box[0])), 1) for corner in (1, 3))
    outline = box[[0, 3, 2, 1]].flatten().tolist()
    return np.array(image.transform((width, height), Transform.QUAD, outline, Resampling.BILINEAR))


def _quarter_turns(image: "Image", boxes: Any) -> int:
    """How often the picture must be turned anticlockwise. The longest lines decide, which takes a few milliseconds."""
    import numpy as np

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
        ends = (top_left + share * (top_right - top_left), bottom_left + share * (bottom_right - bottom_left))
        samples.append(_cropped(image, np.array([top_left, *ends, bottom_left])))
    _, verdicts = _engine().cls_and_rotate(samples)
    votes = sum(score if label == "180" else -score for label, score in verdicts.cls_res)
    margin = 0 if is_sideways else 0.3 * len(samples)  # Most pages are upright.
    return is_sideways + 2 * bool(votes > margin)
