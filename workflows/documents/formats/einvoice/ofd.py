"""OFD (GB/T 33190), China's counterpart of PDF: a ZIP archive of XML pages. Its words go through the PDF layout."""

import io
import math
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate, chain, islice, pairwise, repeat
from pathlib import Path
from unicodedata import east_asian_width

from PIL import Image
from pypdfium2 import PdfMatrix

from workflows.documents import ocr
from workflows.documents.document import Document, DocumentLine, TextLimit, packed_box
from workflows.documents.formats.office.package import Node, Package, is_on, local_name, office_package
from workflows.documents.formats.pdf.fragments import Fragment
from workflows.documents.formats.pdf.geometry import Bounds, Direction, Point, Screen, bounds_of
from workflows.documents.formats.pdf.layout import PageLayout
from workflows.documents.formats.pdf.page import PageContent
from workflows.documents.formats.pdf.reader import check_page_count, paged_document
from workflows.documents.formats.pdf.trust import MIN_PICTURE_SHARE

MAX_UNPACKED_MEGABYTES = 500
_POINTS = 72 / 25.4  # In a millimetre.
_TO_POINTS = PdfMatrix(_POINTS, 0, 0, -_POINTS, 0, 0)
_A4 = "0 0 210 297"
_MAX_LETTER_PITCH = 1.5  # In font sizes.
_MAX_OBJECTS = 200_000  # On one page. Objects may repeat each other.
_OUTLINED_LETTERS = 100
_COMMAND = re.compile(r"([SMLQBAC])([^SMLQBAC]*)")


def read_ofd(path: Path, limit: TextLimit) -> Document:
    """The text has no rectangles, because there is no picture of the page to draw them on."""
    with office_package(path, "OFD", MAX_UNPACKED_MEGABYTES) as package:
        roots = package.xml("OFD.xml").iterfind("{*}DocBody/{*}DocRoot")
        documents = [_OfdDocument(package, _resolved("", root.text)) for root in roots]
        check_page_count(path, sum(len(document.pages) for document in documents))
        pages = (document.read(page) for document in documents for page in document.pages)
        return replace(paged_document(path, pages, limit), _boxes=b"")


class _OfdDocument:
    def __init__(self, package: Package, part: str) -> None:
        self.package = package
        self.part = part
        self.root = package.xml(part)
        self.pages = self.root.findall("{*}Pages/{*}Page")
        self.templates = {node.get("ID"): node.get("BaseLoc") for node in self.root.iter("{*}TemplatePage")}
        self.pictures: dict[str, str] = {}
        self.composites: dict[str, Node] = {}
        for listing in self._listed(part, self.root, "PublicRes", "DocumentRes"):
            self._add_resources(listing)
        self.annotations = {
            page.get("PageID"): self._listed(listing, page, "FileLoc")
            for listing in self._listed(part, self.root, "Annotations")
            for page in package.xml(listing)
        }

    def read(self, entry: Node) -> PageContent:
        part = _resolved(self.part, entry.get("BaseLoc"))
        root = self.package.xml(part)
        for listing in self._listed(part, root, "PageRes"):
            self._add_resources(listing)
        area = root.findtext("{*}Area/{*}PhysicalBox") or self.root.findtext(".//{*}PhysicalBox") or _A4
        _, _, width, height = _numbers(area)
        page = _OfdPage(self, Screen(_TO_POINTS.on_rect(0, 0, width, height)))
        for template in root.iterfind("{*}Template"):
            page.add(self.package.xml(_resolved(self.part, self.templates[template.get("TemplateID")])), _TO_POINTS)
        page.add(root, _TO_POINTS)
        for notes in self.annotations.get(entry.get("ID"), []):
            page.add(self.package.xml(notes), _TO_POINTS)
        return page.content()

    def _listed(self, part: str, root: Node, *tags: str) -> list[str]:
        """The parts that these elements name. One that is missing is left out."""
        parts = [_resolved(part, node.text or "") for node in root.iter(*(f"{{*}}{tag}" for tag in tags))]
        return [name for name in parts if name.lower() in self.package.parts]

    def _add_resources(self, part: str) -> None:
        root = self.package.xml(part)
        folder = _resolved(part, root.get("BaseLoc") or ".")
        for node in root.iter("{*}MultiMedia"):
            self.pictures[node.get("ID")] = _resolved(f"{folder}/", node.findtext("{*}MediaFile") or "")
        self.composites.update({node.get("ID"): node for node in root.iter("{*}CompositeGraphicUnit")})


class _OfdPage:
    def __init__(self, document: _OfdDocument, screen: Screen) -> None:
        self.document = document
        self.screen = screen
        self.layout = PageLayout(screen)
        self.pictures: list[tuple[str, Bounds]] = []
        self.objects = 0
        self.order = 0

    def add(self, parent: Node, outer: PdfMatrix, *, is_stamp: bool = False) -> None:
        for node in parent:
            self.objects += 1
            if self.objects > _MAX_OBJECTS:
                raise ValueError(f"a page has more than {_MAX_OBJECTS:,} objects")
            if not is_on(node.get("Visible", "true")) or node.get("Alpha") == "0":
                continue
            x, y, width, height = _numbers(node.get("Boundary", "0 0 0 0"))
            placed = PdfMatrix().translate(x, y).multiply(outer)
            matrix = PdfMatrix(*_numbers(node.get("CTM", ""))).multiply(placed)
            match local_name(node):
                case "TextObject":
                    self._add_text(node, matrix, self.layout.watermarks if is_stamp else self.layout.words)
                case "PathObject":
                    self._add_path(node, matrix)
                case "ImageObject":
                    self.pictures.append((node.get("ResourceID"), placed.on_rect(0, 0, width, height)))
                case "CompositeObject":
                    self.add(self.document.composites.get(node.get("ResourceID"), ()), matrix, is_stamp=is_stamp)
                case _:
                    self.add(node, matrix, is_stamp=is_stamp or node.get("Type") in ("Watermark", "Stamp"))

    def content(self) -> PageContent:
        area = sum((right - left) * (top - bottom) for _, (left, bottom, right, top) in self.pictures)
        has_picture = area > MIN_PICTURE_SHARE * self.screen.width * self.screen.height
        is_scan = not self.layout.words and (has_picture or self.objects > _OUTLINED_LETTERS)
        image = self._image() if has_picture and ocr.ocr_available() else None
        return PageContent(self.layout, is_scan, has_picture, image)

    def _image(self) -> Image.Image | None:
        """The page with nothing but its pictures. None if none of them can be decoded."""
        scale = ocr.LONGEST_SIDE / max(self.screen.width, self.screen.height)
        size = (math.ceil(scale * self.screen.width), math.ceil(scale * self.screen.height))
        page = Image.new("RGB", size, "white")
        decoded = None
        for key, bounds in self.pictures:
            edges = zip(self.screen.box(bounds), size * 2, strict=True)
            left, top, right, bottom = (round(min(max(edge, 0), 1) * side) for edge, side in edges)
            with suppress(KeyError, OSError, ValueError):
                picture = Image.open(io.BytesIO(self.document.package.read(self.document.pictures[key])))
                fitted = picture.convert("RGBA").resize((right - left, bottom - top))
                page.paste(fitted, (left, top), fitted)
                decoded = page
        return decoded

    def _add_path(self, node: Node, matrix: PdfMatrix) -> None:
        outline: list[Point] = []
        for command, operands in _COMMAND.findall(node.findtext("{*}AbbreviatedData") or ""):
            numbers = _numbers(operands)
            points = [matrix.on_point(*numbers[-2:])] if len(numbers) > 1 else outline[:1]
            if command in "LC":
                self.layout.segments += pairwise(outline[-1:] + points)
                outline += points
            else:
                outline = points

    def _add_text(self, node: Node, matrix: PdfMatrix, layer: dict[int, list[Fragment]]) -> None:
        if not (is_on(node.get("Fill", "true")) or is_on(node.get("Stroke"))):
            return
        degrees = round(math.degrees(math.atan2(matrix.b, matrix.a)) / 15) * 15 % 360
        direction = Direction.of(degrees)
        size = float(node.get("Size", 3))
        continues = False
        for text, boxes in _words(node, size):
            placed = [matrix.on_rect(*box) for box in boxes]
            left, top, right, bottom = direction.box(
                bounds_of([point for box in placed for point in (box[:2], box[2:])])
            )
            line = DocumentLine(text, boxes=b"".join(packed_box(*self.screen.box(box)) for box in placed))
            height = max(size * math.hypot(matrix.c, matrix.d), 0.1)
            baseline = (top + bottom) / 2 + 0.35 * height
            layer[degrees].append(Fragment(line, left, right, baseline, height, self.order, continues=continues))
            self.order += 1
            continues = True


def _words(node: Node, size: float) -> Iterator[tuple[str, list[Bounds]]]:
    """A text object's words with each character's box. A word ends at a space, a wide gap or a new line."""
    x = y = 0.0
    for code in node.iterfind("{*}TextCode"):
        text = re.sub(r"\\([0-9A-Fa-f]{4})", lambda escape: chr(int(escape[1], 16)), code.text or "")
        x = float(code.get("X", x))
        y = float(code.get("Y", y))
        widths = [size if east_asian_width(character) in "WFA" else size / 2 for character in text]
        steps = _steps(code.get("DeltaX", ""), len(text))
        drops = _steps(code.get("DeltaY", ""), len(text))
        if not any(drops):
            steps += widths[len(steps) :]
        lefts = accumulate(chain(steps, repeat(0)), initial=x)
        baselines = accumulate(chain(drops, repeat(0)), initial=y)
        word = ""
        boxes: list[Bounds] = []
        for character, width, left, baseline in zip(text, widths, lefts, baselines, strict=False):
            box = (left, baseline - 0.85 * size, left + width, baseline + 0.15 * size)
            if word and (character.isspace() or _is_apart(boxes[-1], box, size)):
                yield word, boxes
                word = ""
                boxes = []
            if not character.isspace():
                word += character
                boxes.append(box)
        if word:
            yield word, boxes


def _is_apart(last: Bounds, box: Bounds, size: float) -> bool:
    return box[0] - last[0] > _MAX_LETTER_PITCH * size or abs(box[1] - last[1]) > 0.3 * size


def _steps(deltas: str, count: int) -> list[float]:
    """The distances from each character to the next. "g 3 1.5" stands for 1.5 three times."""
    groups = re.findall(r"(?:g\s+(\d+)\s+)?(\S+)", deltas)
    return list(islice(chain.from_iterable(repeat(float(step), int(times or 1)) for times, step in groups), count))


def _numbers(text: str) -> list[float]:
    return [float(number) for number in text.split()]


def _resolved(part: str, location: str) -> str:
    """A location is counted from the archive's root if it begins with a slash, and else from the part that names it."""
    location = location.strip().replace("\\", "/")
    return posixpath.normpath(posixpath.join("/", posixpath.dirname(part), location)).lstrip("/")
