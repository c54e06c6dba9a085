"""Word documents, in reading order and with tracked changes accepted.

python-docx opens the package, but its own text leaves out insertions, content controls, text boxes and list numbers.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import docx
from docx.oxml import parse_xml

from workflows.core.errors import InputError
from workflows.documents.document import Document
from workflows.documents.formats.office.package import office_file
from workflows.documents.formats.office.word_numbering import Numbering, W, setting

MAX_UNPACKED_MEGABYTES = 500
_FALLBACK = "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback"
_SKIPPED = {f"{W}del", f"{W}moveFrom", f"{W}pPr", f"{W}rt", _FALLBACK}
_CHARACTERS = {f"{W}tab": "\t", f"{W}br": "\n", f"{W}cr": "\n", f"{W}noBreakHyphen": "-"}
_MAX_STYLE_DEPTH = 20

Line = tuple[str, int | None]


def read_docx(path: Path) -> Document:
    with office_file(path, "DOCX", MAX_UNPACKED_MEGABYTES) as file:
        main = docx.Document(file).part
        parts = [
            (link.reltype.rpartition("/")[2], link.target_part) for link in main.rels.values() if not link.is_external
        ]

        def roots(*kinds: str) -> list[Any]:
            return [parse_xml(part.blob) for kind, part in parts if kind in kinds]

        reader = _Reader(roots("styles"), Numbering(roots("numbering")))
        headers = dict.fromkeys(line for root in roots("header") for line in reader.lines(root))
        body = list(reader.lines(main.element))
        notes = [line for root in roots("footnotes", "endnotes") for line in reader.lines(root)]
    if not any(text.strip() for text, _ in body) and any(kind == "image" for kind, _ in parts):
        raise InputError(
            f"{path} holds only pictures, such as a scan, and no text. Save it as a PDF to have them read."
        )
    return Document.from_lines([*headers, *body, *notes])


class _Reader:
    def __init__(self, style_parts: list[Any], numbering: Numbering) -> None:
        self.styles = {style.get(f"{W}styleId"): style for part in style_parts for style in part.iter(f"{W}style")}
        self.numbering = numbering

    def lines(self, parent: Any) -> Iterator[Line]:
        for node in parent:
            if node.tag == f"{W}p":
                yield self._paragraph(node)
            elif node.tag == f"{W}tr":
                cells = [" ".join(text for text, _ in self.lines(cell)).strip() for cell in _cells(node)]
                yield " | ".join(cells) if any(cells) else "", None
            elif node.tag not in _SKIPPED:
                yield from self.lines(node)

    def _paragraph(self, node: Any) -> Line:
        text = "".join(self._pieces(node)).rstrip()
        if not text and node.find(f"{W}pPr/{W}rPr/{W}del") is not None:
            return "", None
        owners = [node, *self._styles_of(node)]
        label = self.numbering.next_label(setting(owners, "pPr/numPr/numId"), setting(owners, "pPr/numPr/ilvl"))
        outline = setting(owners, "pPr/outlineLvl")
        named = re.fullmatch(r"heading ([1-9])", (setting(owners, "name") or "").lower())
        level = int(outline) + 1 if outline else int(named[1]) if named else None
        return f"{label} {text}" if label and text else text, level if level and level < 10 else None

    def _styles_of(self, paragraph: Any) -> list[Any]:
        """Its style, then those that the style is based on."""
        styles: list[Any] = []
        name = setting([paragraph], "pPr/pStyle")
        while name in self.styles and len(styles) < _MAX_STYLE_DEPTH:
            styles.append(self.styles[name])
            name = setting(styles[-1:], "basedOn")
        return styles

    def _pieces(self, parent: Any) -> Iterator[str]:
        for node in parent:
            if node.tag == f"{W}t":
                yield node.text or ""
            elif node.tag in _CHARACTERS:
                yield _CHARACTERS[node.tag]
            elif node.tag == f"{W}txbxContent":
                yield "".join(f"{text}\n" for text, _ in self.lines(node))
            elif node.tag not in _SKIPPED:
                yield from self._pieces(node)


def _cells(parent: Any) -> Iterator[Any]:
    for node in parent:
        yield from [node] if node.tag == f"{W}tc" else _cells(node)
