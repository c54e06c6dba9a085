"""Word documents, in reading order and with tracked changes accepted."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from workflows.documents.document import DocumentLine
from workflows.documents.formats.grid import GridCell, table_lines
from workflows.documents.formats.mail import ReadAttachment
from workflows.documents.formats.office.equations import M, equation_text
from workflows.documents.formats.office.graphics import graphic_lines, picture_text
from workflows.documents.formats.office.package import FALLBACK, Node, Package, R, is_on, local_name, office_package
from workflows.documents.formats.office.word_numbering import W, WordNumbering, setting
from workflows.documents.formats.pictures import Pictures
from workflows.documents.formats.typography import PAGE_NUMBER, Font, Script, as_seen, checkbox, list_number

MAX_UNPACKED_MEGABYTES = 500
_SKIPPED = {f"{W}del", f"{W}moveFrom", f"{W}pPr", f"{W}rPr", f"{W}sdtPr", f"{W}rt", FALLBACK}
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_SCRIPTS: dict[str | None, Script] = {"superscript": "super", "subscript": "sub"}
_NOTE_NUMBERS = {"footnote": "decimal", "endnote": "lowerRoman"}
_MAX_STYLE_DEPTH = 20


def docx_lines(path: Path, read_embedded: ReadAttachment, pictures: Pictures) -> Iterator[DocumentLine]:
    """Page headers, the body, notes, then page footers."""
    with office_package(path, "DOCX", MAX_UNPACKED_MEGABYTES) as package:
        reader = _WordReader(package, read_embedded, pictures)
        yield from reader.margins("header")
        yield from reader.lines(reader.document)
        yield from reader.notes()
        yield from reader.margins("footer")


class _WordReader:
    def __init__(self, package: Package, read_embedded: ReadAttachment, pictures: Pictures) -> None:
        self.read_embedded = read_embedded
        self.package = package
        self.pictures = pictures
        self.document, self.links = package.xml(main := package.main_part()), package.links(main)
        styles = (style for part in self.parts("styles") for style in package.xml(part).iter(f"{W}style"))
        self.styles = {style.get(f"{W}styleId"): style for style in styles}
        self.numbering = WordNumbering([package.xml(part) for part in self.parts("numbering")])
        self.cited: dict[str, dict[str, str]] = {kind: {} for kind in _NOTE_NUMBERS}
        """The mark of each note that the text has cited so far, by its id."""
        self.fields: list[bool] = []
        """For each open field, whether its code is still being read. A reader sees only the result after it."""
        self.ancestry, self.style_properties = cache(self._ancestry), cache(self._style_properties)

    def parts(self, kind: str) -> list[str]:
        return [link.part for link in self.links.values() if link.kind == kind]

    def margins(self, kind: str) -> Iterator[DocumentLine]:
        """A file keeps headers for its first and even pages even when they are switched off."""
        settings = [self.package.xml(part) for part in self.parts("settings")]
        is_shown = {"even": any(_is_set(node, "evenAndOddHeaders") for node in settings)}
        is_shown["first"] = any(_is_set(section, "titlePg") for section in self.document.iter(f"{W}sectPr"))
        used = (node for node in self.document.iter(f"{W}{kind}Reference") if is_shown.get(node.get(f"{W}type"), True))
        parts = dict.fromkeys(self.links[key].part for node in used if (key := node.get(f"{R}id")) in self.links)
        for line in dict.fromkeys(line for part in parts for line in self.lines(self.package.xml(part))):
            text = line.text.strip()
            if not (PAGE_NUMBER.fullmatch(text) or re.fullmatch(r"\d{1,3}(\s*/\s*\d{1,3})?|[-—–\s]*", text)):
                yield line

    def notes(self) -> Iterator[DocumentLine]:
        for kind, marks in self.cited.items():
            for note in (note for part in self.parts(f"{kind}s") for note in self.package.xml(part)):
                if (mark := marks.get(note.get(f"{W}id"))) is not None and (lines := list(self.lines(note))):
                    yield from [DocumentLine(f"{mark} {lines[0].text.strip()}".strip()), *lines[1:]]

    def lines(self, parent: Node) -> Iterator[DocumentLine]:
        for node in parent:
            if node.tag == f"{W}p":
                yield self._paragraph(node)
            elif node.tag == f"{W}tbl":
                yield from table_lines(self._cells(node))
            elif node.tag == f"{W}altChunk" and (link := self.links.get(node.get(f"{R}id"))):
                embedded = self.read_embedded(link.part, self.package.read(link.part))
                self.pictures.unread += embedded.unread_attachments
                yield DocumentLine(embedded.text)
            elif node.tag not in _SKIPPED:
                yield from self.lines(node)

    def _cells(self, table: Node) -> Iterator[GridCell]:
        above: dict[int, GridCell] = {}
        for number, row in enumerate(row for row in _inside(table, "tr") if row.find(f"{W}trPr/{W}del") is None):
            column = int(setting([row], "trPr/gridBefore") or 0)
            for node in _inside(row, "tc"):
                merge = node.find(f"{W}tcPr/{W}vMerge")
                if merge is not None and merge.get(f"{W}val") != "restart" and column in above:
                    above[column].height = number - above[column].row + 1
                else:
                    above[column] = GridCell(number, column, list(self.lines(node)))
                    yield above[column]
                column += int(setting([node], "tcPr/gridSpan") or 1)

    def _paragraph(self, node: Node) -> DocumentLine:
        style = setting([node], "pPr/pStyle")
        inherited = self.style_properties(style)
        text = "".join(self._pieces(node, inherited)).rstrip().lstrip("\n")
        mark = inherited | _properties(node.find(f"{W}pPr/{W}rPr"))
        if not text and ("del" in mark or "moveFrom" in mark or is_on(mark.get("vanish"))):
            return DocumentLine("")
        owners = [node, *self.ancestry(style)]
        list_id = setting(owners, "pPr/numPr/numId")
        label = list_id and self.numbering.next_label(list_id, setting(owners, "pPr/numPr/ilvl"), style)
        outline = setting(owners, "pPr/outlineLvl")
        named = re.fullmatch(r"heading ([1-9])", (setting(owners, "name") or "").lower())
        level = int(outline) + 1 if outline else int(named[1]) if named else None
        return DocumentLine(f"{label} {text}" if label and text else text, level if level and level < 10 else None)

    def _pieces(self, parent: Node, inherited: dict[str, str]) -> Iterator[str]:
        for node in parent:
            if node.tag == f"{W}r":
                yield from self._run(node, inherited)
            elif node.tag == f"{M}oMath":
                yield equation_text(node) + "\n" * (parent.tag == f"{M}oMathPara")
            elif node.tag == f"{W}txbxContent":
                yield "".join(f"{line.text}\n" for line in self.lines(node) if line.text)
            elif local_name(node) in ("chart", "relIds"):
                yield "".join(f"{line.text}\n" for line in graphic_lines(self.package, self.links, node))
            elif local_name(node) in ("blip", "imagedata"):
                is_in_body = node.getroottree().getroot() is self.document  # A header has links of its own.
                if is_in_body and (text := picture_text(self.package, self.links, node, self.pictures)):
                    yield f"\n{text}\n"
            elif node.tag not in _SKIPPED:
                yield from self._pieces(node, inherited)

    def _run(self, run: Node, inherited: dict[str, str]) -> Iterator[str]:
        own = _properties(run.find(f"{W}rPr"))
        properties = inherited | self.style_properties(own.get("rStyle")) | own
        hidden = any(is_on(properties.get(name)) for name in ("vanish", "strike", "dstrike"))
        font = Font(properties.get("rFonts"), _SCRIPTS.get(properties.get("vertAlign")), hidden)
        for node in run:
            kind = local_name(node)
            if kind == "fldChar":
                yield as_seen(self._field(node), font._replace(name=None))
            elif hidden or any(self.fields) or node.tag in _SKIPPED:
                continue
            elif kind == "t":
                yield as_seen(node.text or "", font)
            elif kind == "sym":
                yield as_seen(chr(int(node.get(f"{W}char", "20"), 16)), font._replace(name=node.get(f"{W}font")))
            elif kind in _CHARACTERS:
                yield _CHARACTERS[kind]
            elif (notes := kind.removesuffix("Reference")) in _NOTE_NUMBERS:
                yield self._cite(notes, node)
            else:
                yield from self._pieces(node, inherited)

    def _field(self, node: Node) -> str:
        """Old forms keep a box's tick and a list's choice in the field, with no text for them."""
        kind = node.get(f"{W}fldCharType")
        if kind == "begin":
            self.fields.append(True)
        else:
            self.fields[-1:] = [False] if kind == "separate" and self.fields else []
        if (box := node.find(f"{W}ffData/{W}checkBox")) is not None:
            return checkbox(_is_set(box, "default" if box.find(f"{W}checked") is None else "checked"))
        if (choices := node.find(f"{W}ffData/{W}ddList")) is not None:
            chosen = int(setting([choices], "result") or setting([choices], "default") or 0)
            return "".join(entry.get(f"{W}val", "") for entry in choices.findall(f"{W}listEntry")[chosen : chosen + 1])
        return ""

    def _cite(self, kind: str, reference: Node) -> str:
        marks = self.cited[kind]
        number = list_number(len(marks) + 1, _NOTE_NUMBERS[kind])
        mark = as_seen(number, Font(script="super")) if number.isdigit() else f"[{number}]"
        return marks.setdefault(reference.get(f"{W}id"), "" if is_on(reference.get(f"{W}customMarkFollows")) else mark)

    def _ancestry(self, name: str | None) -> list[Node]:
        """A style, then those that it is based on."""
        styles: list[Node] = []
        while name in self.styles and len(styles) < _MAX_STYLE_DEPTH:
            styles.append(self.styles[name])
            name = setting(styles[-1:], "basedOn")
        return styles

    def _style_properties(self, name: str | None) -> dict[str, str]:
        styles = reversed(self.ancestry(name))
        return {key: value for style in styles for key, value in _properties(style.find(f"{W}rPr")).items()}


def _properties(parent: Node | None) -> dict[str, str]:
    """A run's properties. A flag with no value is on, and "rFonts" gives the font's name."""
    nodes = () if parent is None else parent
    return {local_name(node): node.get(f"{W}val") or node.get(f"{W}ascii") or "on" for node in nodes}


def _is_set(parent: Node, flag: str) -> bool:
    return is_on(_properties(parent).get(flag))


def _inside(parent: Node, tag: str) -> Iterator[Node]:
    """A table's rows or a row's cells, which content controls may wrap."""
    for node in parent:
        yield from [node] if node.tag == W + tag else _inside(node, tag)
