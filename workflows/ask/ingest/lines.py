"""A document as the lines that a reader takes in: without front matter, page numbers, running heads or contents."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from workflows.documents.document import Document, page_at
from workflows.documents.formats.html.reader import html_lines

FRONT_MATTER = re.compile(
    r"\A\s*---[ \t]*\n(?=(?:\s*#.*\n)*\s*[\"']?[\w -]+[\"']?[:：])((?s:.*?))\n(?:---|\.\.\.)[ \t]*$", re.M
)
_COMMENT = re.compile(r"^[ \t]*<!--(?:(?!<!--).)*?-->", re.S | re.M)
_PAGE_NUMBER = re.compile(
    r"[-—–\s]*(?:\d{1,4}(?: ?/ ?\d{1,4})?|page \d+(?: of \d+)?|(?:[，,/ ]*[第共] ?\d+ ?页)+)[-—–\s]*", re.I
)
_CONTENTS_ENTRY = re.compile(r"(?:[.…·] ?){5}\s*\d+$|^第.{1,12}[编章节条].{0,40}\t\d+$")
_RULE = re.compile(r"\s*(?:={3,}|-{3,}|\*{3,})\s*")
_OPENS_A_TABLE = re.compile(r"\s*(?:<[^<>]*>\s*){0,4}?<table\b", re.I)
_TABLE_TAG = re.compile(r"<(/?)table\b", re.I)
_EDGE_LINES = 2


@dataclass(frozen=True)
class TextLine:
    text: str
    page: int | None
    level: int | None
    """Its level, if the file itself marks it as a heading."""

    @property
    def bare(self) -> str:
        """Without the marks of a Markdown heading or of emphasis, and with single spaces."""
        return " ".join(re.sub(r"^\s*#{1,6}(?:\s|(?=第))|\s#+\s*$|\*\*|__", "", self.text).split())


def lines_of(document: Document) -> list[TextLine]:
    text = document.text
    for pattern in (FRONT_MATTER, _COMMENT):
        text = pattern.sub(lambda match: re.sub(r".", " ", match[0]), text)  # Blanked, so that offsets hold.
    levels = {text.rfind("\n", 0, heading.start) + 1: heading for heading in document.headings}
    lines, start = [], 0
    for line in text.split("\n"):
        heading = levels.get(start)
        # A PDF's bookmark points at its page where its words were not found.
        level = heading.level if heading and (not document.pages or heading.text in line) else None
        if not (_RULE.fullmatch(line) or _CONTENTS_ENTRY.search(line[-80:])):
            lines.append(TextLine(line.rstrip(), page_at(document, start), level if line.strip() else None))
        start += len(line) + 1
    return _without_running_heads(lines) if document.pages else list(_with_tables_read(lines))


def _with_tables_read(lines: list[TextLine]) -> Iterator[TextLine]:
    """Markdown may hold a table in HTML. A reader sees its rows, unless it stands in a block of code."""
    table: list[TextLine] = []
    depth = 0
    is_code = False
    for line in lines:
        if not table and line.text.lstrip().startswith(("```", "~~~")):
            is_code = not is_code
        if is_code or not (table or _OPENS_A_TABLE.match(line.text)):
            yield line
            continue
        table.append(line)
        depth += sum(-1 if slash else 1 for slash in _TABLE_TAG.findall(line.text))
        if depth <= 0:
            rows = html_lines("\n".join(one.text for one in table))
            yield from (TextLine(row.text, None, None) for row in rows)
            table = []
            depth = 0
    yield from table  # It was never closed.


def _without_running_heads(lines: list[TextLine]) -> list[TextLine]:
    pages = [list(page) for _, page in groupby((line for line in lines if line.text), lambda line: line.page)]
    seen = Counter(
        text for page in pages for text in {_form(line) for line in page[:_EDGE_LINES] + page[-_EDGE_LINES:]}
    )
    kept = []
    for page in pages:
        for at, line in enumerate(page):
            at_edge = at < _EDGE_LINES or at >= len(page) - _EDGE_LINES
            # The first page keeps its head, which often gives the title and the version.
            repeated = seen[_form(line)] > max(len(pages) / 2, 1) and not (page is pages[0] and at < _EDGE_LINES)
            if not (at_edge and (repeated or _PAGE_NUMBER.fullmatch(line.text))):
                kept.append(line)
    return kept


def _form(line: TextLine) -> str:
    return re.sub(r"第 ?\d+ ?页|\b[Pp]age \d+", "", line.text)
