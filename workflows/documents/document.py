"""A document: its text, and where its pages and headings begin."""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, replace

from workflows.core.span import Span


@dataclass(frozen=True)
class Heading:
    """`level` 1 is the highest. `start` is the offset of the heading's line."""

    level: int
    text: str
    start: int


@dataclass(frozen=True)
class Document:
    text: str
    pages: tuple[int, ...] = ()
    """The offset at which each page starts. Only PDFs and images have pages."""
    headings: tuple[Heading, ...] = ()
    unread_pages: tuple[int, ...] = ()
    """The numbers of scanned pages whose text is missing from `text`."""

    def page_at(self, offset: int) -> int | None:
        """The number of the page that holds this character, from 1."""
        return bisect_right(self.pages, offset) or None

    def locate(self, span: Span) -> Span:
        """`span` with its page."""
        return replace(span, page=self.page_at(span.start)) if self.pages else span

    @classmethod
    def from_lines(cls, lines: Iterable[tuple[str, int | None]]) -> "Document":
        """Each line comes with its level if it is a heading. Blank lines are dropped."""
        kept, headings, start = [], [], 0
        for line, level in lines:
            if line.strip():
                if level is not None:
                    headings.append(Heading(level, " ".join(line.split()), start))
                kept.append(line)
                start += len(line) + 1
        return cls("\n".join(kept), headings=tuple(headings))
