"""Pictures that are pasted into a document. One may be a whole invoice, so it is read by OCR or named as unread."""

import base64
import io
from contextlib import suppress

from workflows.core.errors import InputError

_MIN_WIDTH = 200  # Like every size here, in pixels of a screen. Icons and most logos are smaller.
_MIN_AREA = 20_000
_MIN_REPORTED_AREA = 100_000  # The banner in a signature must not send every mail to review.
_EMU_IN_A_PIXEL = 9_525


class Pictures:
    def __init__(self) -> None:
        self.unread: list[str] = []
        self._texts: dict[bytes, str] = {}

    def text_of(self, name: str, data: bytes, size: tuple[float, float] | None = None) -> str:
        """`size` is the one at which it is shown, where that is not its own."""
        width, height = size or _size_of(data)
        if width < _MIN_WIDTH or width * height < _MIN_AREA:
            return ""
        if data not in self._texts:
            from workflows.documents.formats.pdf.reader import read_picture

            self._texts[data] = ""
            try:
                self._texts[data] = read_picture(data)
            except InputError as error:
                if width * height >= _MIN_REPORTED_AREA:
                    self.unread.append(f"the picture {name} was not read. {error}")
        return self._texts[data]

    def text_at(self, source: str) -> str:
        return self.text_of("in the page", picture_at(source))


def picture_at(source: str) -> bytes:
    """The picture in a data: address. No other address is ever fetched."""
    kind, _, payload = source.partition(",")
    if kind.startswith("data:image/") and kind.endswith(";base64"):
        with suppress(ValueError):
            return base64.b64decode(payload)
    return b""


def office_size(width: str | None, height: str | None) -> tuple[float, float] | None:
    if width and height:
        return int(width) / _EMU_IN_A_PIXEL, int(height) / _EMU_IN_A_PIXEL
    return None


def _size_of(data: bytes) -> tuple[int, int]:
    from PIL import Image

    with suppress(OSError, ValueError, Image.DecompressionBombError), Image.open(io.BytesIO(data)) as image:
        return image.size
    return 0, 0
