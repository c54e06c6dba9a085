"""Markdown, which is kept as it is written, and HTML, which becomes the text that a reader sees."""

import re
from html.parser import HTMLParser
from itertools import accumulate, pairwise

from markdown_it import MarkdownIt

from workflows.documents.document import Document, Heading

_FRONT_MATTER = re.compile(r"\A---\n(?=[\w-]+:).*?\n---\n", re.DOTALL)
_UNSEEN = {"script", "style", "template", "noscript", "svg"}
_BLOCKS = re.compile(
    "address|article|aside|blockquote|body|br|caption|center|d[dlt]|details|div|fieldset|figcaption|figure|footer|form"
    "|h[1-6r]|header|legend|li|main|nav|[ou]l|option|p|pre|section|summary|table|title|tr"
)
_SPACES = re.compile(r"[ \t\n\r\f]+")
_WRAP_IN_CHINESE = re.compile(r"(?<=[\u3001-\u9fff\uff00-\uffef])\n[ \t]*(?=[\u3001-\u9fff\uff00-\uffef])")


def read_markdown(text: str) -> Document:
    starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
    # The last line of front matter would make a heading of the one before it.
    body = _FRONT_MATTER.sub(lambda match: "\n" * match[0].count("\n"), text)
    tokens = MarkdownIt().disable("inline").parse(body)
    headings = [
        Heading(int(opening.tag[1]), inner.content, starts[opening.map[0]])
        for opening, inner in pairwise(tokens)
        if opening.type == "heading_open" and opening.map
    ]
    return Document(text, headings=tuple(headings))


def read_html(text: str) -> Document:
    reader = _HtmlReader()
    reader.feed(text)
    reader.close()
    reader.end_line()
    return Document.from_lines(reader.lines)


class _HtmlReader(HTMLParser):
    """One line for each block, and for each row of a table, with " | " between its cells."""

    def __init__(self) -> None:
        super().__init__()
        self.lines: list[tuple[str, int | None]] = []
        self.pieces: list[str] = []
        self.level: int | None = None
        self.unseen: str | None = None
        self.preformatted = False
        self.cells = 0

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if self.unseen or tag in _UNSEEN:
            self.unseen = self.unseen or tag
        elif tag in ("td", "th"):
            self.pieces.append(" | " if self.cells else "")
            self.cells += 1
        else:
            self._at_edge(tag)
            self.preformatted |= tag == "pre"
            if re.fullmatch("h[1-6]", tag):
                self.level = int(tag[1])

    def handle_endtag(self, tag: str) -> None:
        if self.unseen:
            self.unseen = None if tag == self.unseen else self.unseen
        else:
            self._at_edge(tag)
            self.preformatted &= tag != "pre"

    def handle_data(self, data: str) -> None:
        if not self.unseen:
            self.pieces.append(data)

    def _at_edge(self, tag: str) -> None:
        if self.cells and tag in ("p", "div", "br", "li", "ul", "ol"):
            self.pieces.append(" ")
        elif _BLOCKS.fullmatch(tag):
            self.end_line()

    def end_line(self) -> None:
        line = "".join(self.pieces).replace("\xa0", " ")
        line = line.strip("\n") if self.preformatted else _SPACES.sub(" ", _WRAP_IN_CHINESE.sub("", line)).strip()
        self.lines.append((line, self.level))
        self.pieces, self.level, self.cells = [], None, 0
