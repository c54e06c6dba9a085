"""Markdown is kept as it is written, so only its headings are looked for. A parser takes 200 times its size."""

import re
from collections.abc import Iterator

from workflows.documents.document import Document, Heading

_FRONT_MATTER = re.compile(r"\A---\n(?=[\w-]+:).*?\n---\n", re.DOTALL)
_LINE = re.compile(r"^.*", re.MULTILINE)
_FENCE = re.compile(r"[ \t]*+(?:[-*+] |\d+[.)] )?(`{3,}+(?!.*`)|~{3,})")
_HASHES = re.compile(r" {0,3}(#{1,6})(?:[ \t](.*))?")
_UNDERLINE = re.compile(r" {0,3}(=+|-+)[ \t]*")
_RULE = re.compile(r" {0,3}(?:[-*_] *+){3,}+")
_OTHER_BLOCK = re.compile(r" {0,3}(?:[-*+][ \t]|\d+[.)][ \t]|>|</?[a-zA-Z][\w-]*[\s/>])")


def read_markdown(text: str) -> Document:
    return Document(text, headings=tuple(_headings(text)))


def _headings(text: str) -> Iterator[Heading]:
    front_matter = _FRONT_MATTER.match(text)
    closing: re.Pattern[str] | None = None  # What ends the code or the comment that is open.
    paragraph: int | None = None  # Where the open paragraph starts.
    in_other_block = False
    for match in _LINE.finditer(text, front_matter.end() if front_matter else 0):
        line = match[0]
        if closing:
            closing = None if closing.search(line) else closing
        elif fence := _FENCE.match(line):
            closing = re.compile(rf"^\s*{fence[1]}{fence[1][0]}*\s*$")
        elif line.lstrip().startswith("<!--"):
            closing = None if "-->" in line else re.compile("-->")
        elif hashes := _HASHES.fullmatch(line):
            title = (hashes[2] or "").strip()
            bare = title.rstrip("#")
            yield Heading(len(hashes[1]), title if bare[-1:].strip() else bare.strip(), match.start())
        elif paragraph is not None and (underline := _UNDERLINE.fullmatch(line)):
            yield Heading(1 if "=" in underline[1] else 2, text[paragraph : match.start()].strip(), paragraph)
        elif line.strip() and not _RULE.fullmatch(line):
            if in_other_block or _OTHER_BLOCK.match(line):
                paragraph, in_other_block = None, True
            elif paragraph is None and not line.startswith(("    ", "\t")):
                paragraph = match.start()
            continue
        paragraph, in_other_block = None, False
