"""The text of charts, SmartArt and pictures, which Word and PowerPoint keep in parts of their own."""

import posixpath
import re
from collections.abc import Iterator

from workflows.documents.document import DocumentLine
from workflows.documents.formats.grid import GridCell, table_lines
from workflows.documents.formats.office.package import Link, Node, Package, R
from workflows.documents.formats.pictures import Pictures, office_size

_PIXELS_IN_A_POINT = 96 / 72


def graphic_lines(package: Package, links: dict[str, Link], reference: Node) -> Iterator[DocumentLine]:
    """A chart gives its titles, then a table with a row for each category and a column for each series."""
    link = links.get(reference.get(f"{R}id") or reference.get(f"{R}dm"))
    if link is None or link.kind not in ("chart", "diagramData"):
        return
    graphic = package.xml(link.part)
    for paragraph in graphic.iter("{*}p"):
        if text := "".join(paragraph.itertext("{*}t", with_tail=False)):
            yield DocumentLine(text)
    yield from table_lines(_chart_cells(graphic))


def picture_text(package: Package, links: dict[str, Link], reference: Node, pictures: Pictures) -> str:
    """`reference` is a drawing's blip, or the image data of an older kind of shape."""
    link = links.get(reference.get(f"{R}embed") or reference.get(f"{R}id"))
    if link is None or link.kind != "image":
        return ""
    return pictures.text_of(posixpath.basename(link.part), package.read(link.part), _shown_size(reference))


def _shown_size(reference: Node) -> tuple[float, float] | None:
    for picture in reference.iterancestors("{*}pic"):
        for extent in picture.iterfind("{*}spPr/{*}xfrm/{*}ext"):
            return office_size(extent.get("cx"), extent.get("cy"))
    style = dict(re.findall(r"(width|height): *(\d+(?:\.\d+)?)pt", reference.getparent().get("style", "")))
    if len(style) < 2:
        return None
    return float(style["width"]) * _PIXELS_IN_A_POINT, float(style["height"]) * _PIXELS_IN_A_POINT


def _chart_cells(chart: Node) -> Iterator[GridCell]:
    for number, series in enumerate(chart.iter("{*}ser"), 1):
        yield GridCell(-1, 0, [])
        for tag, column in (("tx", number), ("cat", 0), ("xVal", 0), ("val", number), ("yVal", number)):
            for point in series.iterfind(f"{{*}}{tag}//{{*}}pt"):
                row = -1 if tag == "tx" else int(point.get("idx", 0))
                yield GridCell(row, column, [DocumentLine(point.findtext("{*}v") or "")])
