"""PowerPoint files. Each slide is a page: its title, its shapes from the top left, then the speaker's notes."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from workflows.documents.document import DocumentLine
from workflows.documents.formats.grid import GridCell, row_line, table_lines
from workflows.documents.formats.office.equations import M, equation_text
from workflows.documents.formats.office.graphics import graphic_lines, picture_text
from workflows.documents.formats.office.package import Node, Package, R, is_on, local_name, office_package
from workflows.documents.formats.pictures import Pictures
from workflows.documents.formats.typography import Font, as_seen, bullet, list_number

MAX_UNPACKED_MEGABYTES = 500
A = "{http://schemas.openxmlformats.org/drawingml/2006/main}"
P = "{http://schemas.openxmlformats.org/presentationml/2006/main}"
_TITLES = ("title", "ctrTitle")
_NUMBER_STYLES = {
    "alphaLc": "lowerLetter",
    "alphaUc": "upperLetter",
    "romanLc": "lowerRoman",
    "romanUc": "upperRoman",
    "circleNum": "decimalEnclosedCircle",
    "ea1": "chineseCounting",
}
_NUMBER_FORMS = {"ParenBoth": "({})", "ParenR": "{})", "Period": "{}."}
_MIN_RAISE = 10_000  # Thousandths of a percent of the font's size.


class _Frame(NamedTuple):
    top: int
    left: int
    bottom: int
    right: int


def slide_pages(path: Path, pictures: Pictures) -> Iterator[list[DocumentLine]]:
    """A hidden slide is an empty page, so that the others keep their numbers."""
    with office_package(path, "PPTX", MAX_UNPACKED_MEGABYTES) as package:
        presentation, links = package.xml(main := package.main_part()), package.links(main)
        reader = _SlideReader(package, presentation.find(f"{P}sldSz"), pictures)
        for slide in presentation.iterfind(f"{P}sldIdLst/{P}sldId"):
            yield reader.read(links[slide.get(f"{R}id")].part)


class _SlideReader:
    def __init__(self, package: Package, size: Node | None, pictures: Pictures) -> None:
        self.package = package
        self.pictures = pictures
        self.placeholders = cache(self._placeholders)
        self.size = None if size is None else (int(size.get("cx")), int(size.get("cy")))

    def read(self, part: str) -> list[DocumentLine]:
        slide, self.links = self.package.xml(part), self.package.links(part)
        if not is_on(slide.get("show", "1")):
            return []
        self.layouts = [link.part for link in self.links.values() if link.kind == "slideLayout"]
        lines = self._lines(slide.find(f"{P}cSld/{P}spTree"), self.size)
        notes = [self.package.xml(link.part) for link in self.links.values() if link.kind == "notesSlide"]
        shapes = [shape for page in notes for shape in page.iter(f"{P}sp") if _placeholder(shape)[0] == "body"]
        said = "\n".join(text for shape in shapes for text in _paragraphs([shape]))
        return [*lines, DocumentLine(f"Notes: {said}")] if said else lines

    def _lines(self, group: Node, size: tuple[int, int] | None) -> list[DocumentLine]:
        """Shapes that stand side by side are read from the left. If each is one line, they share it."""
        titles, placed = [], []
        for shape in _shapes(group):
            inherited = self._inherited(shape)
            frame = next(filter(None, map(_frame, [shape, *inherited])), _Frame(0, 0, 1, 1))
            if size and (frame.left >= size[0] or frame.top >= size[1] or min(frame.right, frame.bottom) < 0):
                continue
            lines = self._content(shape, inherited)
            if _placeholder(shape)[0] in _TITLES:
                titles.append(DocumentLine(" ".join(" ".join(line.text for line in lines).split()), 1))
            elif lines:
                placed.append((frame, lines))
        bands: list[list[tuple[_Frame, list[DocumentLine]]]] = []
        for frame, lines in sorted(placed, key=lambda item: item[0]):
            first = bands[-1][0][0] if bands else None
            if not first or frame.top - first.top > min(first.bottom - first.top, frame.bottom - frame.top) / 2:
                bands.append([])
            bands[-1].append((frame, lines))
        for band in bands:
            lines = [line for _, content in sorted(band, key=lambda item: item[0].left) for line in content]
            titles += [row_line(lines)] if len(lines) == len(band) > 1 else lines
        return titles

    def _content(self, shape: Node, inherited: list[Node]) -> list[DocumentLine]:
        if shape.tag == f"{P}grpSp":
            return self._lines(shape, None)  # A group has coordinates of its own.
        if (table := shape.find(f".//{A}tbl")) is not None:
            return list(table_lines(_cells(table)))
        if (reference := next(shape.iter("{*}chart", "{*}relIds"), None)) is not None:
            return list(graphic_lines(self.package, self.links, reference))
        if (picture := next(shape.iterfind(f".//{P}blipFill/{A}blip"), None)) is not None:
            text = picture_text(self.package, self.links, picture, self.pictures)
            return list(map(DocumentLine, text.splitlines()))
        return [] if _placeholder(shape)[0] == "sldNum" else list(map(DocumentLine, _paragraphs([shape, *inherited])))

    def _inherited(self, shape: Node) -> list[Node]:
        """A placeholder takes its place and its numbering from the layout, and else from the master."""
        kind, index = _placeholder(shape)
        masters = (part for layout in self.layouts for part in self.package.linked(layout, "slideMaster"))
        sources = [*((part, index) for part in self.layouts), *((part, kind) for part in masters)] if kind else []
        return [self.placeholders(part)[key] for part, key in sources if key in self.placeholders(part)]

    def _placeholders(self, part: str) -> dict[str, Node]:
        """By type and by index."""
        return {key: shape for shape in self.package.xml(part).iter(f"{P}sp") for key in _placeholder(shape)}


def _shapes(group: Node) -> Iterator[Node]:
    for node in group:
        if local_name(node) == "AlternateContent":
            yield from _shapes(node[0])
        elif (names := node.find(f"*/{P}cNvPr")) is not None and not is_on(names.get("hidden")):
            yield node


def _placeholder(shape: Node) -> tuple[str, str]:
    """Its type and its index, both empty if the shape is no placeholder."""
    node = shape.find(f"*/{P}nvPr/{P}ph")
    return ("", "") if node is None else (node.get("type", "body"), node.get("idx", "0"))


def _frame(shape: Node) -> _Frame | None:
    found = [*shape.findall(f"*/{A}xfrm"), *shape.findall(f"{P}xfrm")]
    if not found or (corner := found[0].find(f"{A}off")) is None or (size := found[0].find(f"{A}ext")) is None:
        return None
    top, left, height, width = (int(float(value)) for value in (*map(corner.get, "yx"), size.get("cy"), size.get("cx")))
    return _Frame(top, left, top + height, left + width)


def _cells(table: Node) -> Iterator[GridCell]:
    for number, row in enumerate(table.iterchildren(f"{A}tr")):
        for column, cell in enumerate(row.iterchildren(f"{A}tc")):
            if not (is_on(cell.get("hMerge")) or is_on(cell.get("vMerge"))):
                yield GridCell(
                    number, column, list(map(DocumentLine, _paragraphs([cell]))), int(cell.get("rowSpan", 1))
                )


def _paragraphs(shapes: list[Node]) -> Iterator[str]:
    """Those of the first shape. It inherits list styles from the others."""
    counts: dict[int, tuple[str, int]] = {}
    list_styles = [style for shape in shapes for style in shape.iterfind(f"*/{A}lstStyle")]
    for paragraph in shapes[0].iterfind(f"*/{A}p"):
        if not (text := "".join(map(_run_text, paragraph)).strip()):
            continue
        formats = paragraph.findall(f"{A}pPr")
        level = int(formats[0].get("lvl", 0)) if formats else 0
        formats += [node for style in list_styles for node in style.iterfind(f"{A}lvl{level + 1}pPr")]
        marks = (mark for node in formats for mark in node.iterchildren(f"{A}buNone", f"{A}buAutoNum", f"{A}buChar"))
        mark, before = next(marks, None), counts.get(level, ("", 0))
        counts = {above: count for above, count in counts.items() if above < level}
        if mark is None or mark.tag == f"{A}buNone":
            yield text
        elif mark.tag == f"{A}buChar":
            yield f"{bullet(mark.get('char', ''), _typeface(mark.getparent(), 'buFont'))} {text}"
        else:
            scheme, start = mark.get("type", ""), int(mark.get("startAt", 1))
            counts[level] = f"{scheme}{start}", before[1] + 1 if before[0] == f"{scheme}{start}" else start
            style = next((style for prefix, style in _NUMBER_STYLES.items() if scheme.startswith(prefix)), "decimal")
            form = next((form for suffix, form in _NUMBER_FORMS.items() if scheme.endswith(suffix)), "{}")
            yield f"{form.format(list_number(counts[level][1], style))} {text}"


def _run_text(run: Node) -> str:
    if run.tag == f"{A}br":
        return "\n"
    if (equation := next(run.iter(f"{M}oMath"), None)) is not None:
        return equation_text(equation)
    text = run.findtext(f"{A}t") or ""
    if (properties := run.find(f"{A}rPr")) is None:
        return text
    baseline = properties.get("baseline", "0")
    rise = float(baseline[:-1]) * 1000 if baseline.endswith("%") else int(baseline)  # Strict files write "30%".
    font = Font(
        _typeface(properties, "sym" if re.search("[\uf000-\uf0ff]", text) else "latin"),
        "super" if rise >= _MIN_RAISE else "sub" if rise <= -_MIN_RAISE else None,
        properties.get("strike", "noStrike") != "noStrike",
    )
    return as_seen(text, font)


def _typeface(parent: Node, tag: str) -> str | None:
    return next((node.get("typeface") for node in parent.iterchildren(A + tag)), None)
