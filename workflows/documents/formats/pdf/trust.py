"""Whether a page's text layer holds all that the page says. What it does not hold is left to OCR."""

import re
from collections import defaultdict
from contextlib import closing

import numpy as np
import pypdfium2 as pdfium
from PIL.Image import Image
from pypdfium2 import raw

from workflows.documents.formats.pdf.drawing import Drawing
from workflows.documents.formats.pdf.geometry import Screen
from workflows.documents.formats.pdf.words import Word, grey_picture

STAMP_CHARACTERS = 50  # A scanner's watermark or a page number is not the page's text.
_SCANNERS_LAYER = 200  # Invisible characters. So many come from OCR that has been done already.
_OUTLINED_LETTERS = 100  # So many drawn shapes and no text: the letters were turned into curves.
MIN_PICTURE_SHARE = 0.12  # Of the page. Logos and signatures are smaller.
_MIN_EDGE = 40  # Of 255, between two pixels.
_MIN_EDGES = 300
_MIN_UNKNOWN_CHARACTERS = 4  # Different ones. A font of bullets has fewer.
_NO_CHARACTER = re.compile("[\ue000-\uf8ff\ufffd\U000f0000-\U0010ffff]")
_SYMBOL_FONT = re.compile("dings|dingbats|symbol|awesome|icon|math|barcode|CM(EX|SY|MI)", re.IGNORECASE)


def unmapped_fonts(words: list[Word]) -> set[str]:
    """The fonts that do not say which characters their shapes stand for."""
    fonts: defaultdict[str, list[Word]] = defaultdict(list)
    for word in words:
        fonts[word.run.font].append(word)
    return {font for font, own in fonts.items() if not _SYMBOL_FONT.search(font) and _is_unmapped(own)}


def _is_unmapped(words: list[Word]) -> bool:
    text = "".join(character for word in words for character in word.characters)
    guessed = "".join(character for word in words if word.run.is_unmapped for character in word.characters)
    if sum(map(guessed.count, "aeiou")) > 0.2 * len(guessed):  # TeX's bitmap fonts have no mapping, but use ASCII.
        guessed = ""
    unknown = guessed or "".join(_NO_CHARACTER.findall(text))
    is_varied = len(set(unknown)) >= _MIN_UNKNOWN_CHARACTERS or unknown.count("\ufffd") >= _MIN_UNKNOWN_CHARACTERS
    return is_varied and len(unknown) > 0.3 * len(text)


def is_scan(words: list[Word], drawing: Drawing, screen: Screen) -> bool:
    if not words:
        return bool(drawing.images) or drawing.paths > _OUTLINED_LETTERS
    return sum(len(word.characters) for word in words) < STAMP_CHARACTERS and _picture_share(drawing, screen) > 0.5


def has_unread_picture(page: pdfium.PdfPage, words: list[Word], drawing: Drawing, screen: Screen) -> bool:
    """Whether large pictures hold more ink than the words that lie on them. A letterhead holds less."""
    if _picture_share(drawing, screen) < MIN_PICTURE_SHARE:
        return False
    if sum(len(word.characters) for word in words if word.run.grey is None) > _SCANNERS_LAYER:
        return False
    grey = grey_picture(page).astype(np.int16)
    edges = np.abs(grey[:-2, :-2] - grey[2:, 2:]) > _MIN_EDGE
    in_pictures = np.zeros_like(edges)
    in_words = np.zeros_like(edges)
    level = [word.bounds for word in words if not word.run.degrees % 90]
    for mask, boxes in ((in_pictures, drawing.images), (in_words, level)):
        for box in boxes:
            left, top, right, bottom = (np.clip(screen.box(box), 0, 1) * (edges.shape[::-1] * 2)).astype(int)
            mask[max(top - 2, 0) : bottom + 2, max(left - 2, 0) : right + 2] = True
    edges &= in_pictures
    return bool((edges & ~in_words).sum() > max((edges & in_words).sum(), _MIN_EDGES))


def picture_without(page: pdfium.PdfPage, words: list[Word], screen: Screen, longest_side: int) -> Image:
    """The page without the words that are known already, so that OCR neither repeats nor misreads them."""
    for run in {word.run for word in words}:
        raw.FPDFTextObj_SetTextRenderMode(run.handle, raw.FPDF_TEXTRENDERMODE_INVISIBLE)
    scale = longest_side / max(page.get_size())
    with closing(page.render(scale=scale, may_draw_forms=False, draw_annots=False)) as bitmap:
        image: Image = bitmap.to_pil().convert("RGB")
    for word in words:
        if word.run.grey is None:  # It stands for a part of the picture.
            left, top, right, bottom = (np.clip(screen.box(word.bounds), 0, 1) * (image.size * 2)).astype(int).tolist()
            image.paste("white", (left, top, right, bottom))
    return image


def _picture_share(drawing: Drawing, screen: Screen) -> float:
    area = sum((right - left) * (top - bottom) for left, bottom, right, top in drawing.images)
    return area / (screen.width * screen.height)
