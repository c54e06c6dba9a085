"""Which pages of a file belong together. A page goes on with the document before it, unless it shows otherwise."""

from dataclasses import dataclass, field
from itertools import pairwise

from workflows.core.errors import FieldError
from workflows.documents.document import Document
from workflows.extract.split.page_signs import PageSigns
from workflows.shape.deadline import check_deadline
from workflows.shape.outline import Outline, types_of

_MOST_NAMED = 20


def page_ranges(document: Document) -> list[range]:
    """The page numbers, from 1, of each document in a file. A file with no pages gives none."""
    if len(document.pages) < 2:
        return [range(1, len(document.pages) + 1)] if document.pages else []
    firsts = [1]
    current = _OpenDocument()
    for number, (start, end) in enumerate(pairwise([*document.pages, len(document.text)]), 1):
        check_deadline()
        page = PageSigns.of(document.text[start:end])
        if not page.lines:
            continue
        if current.first is not None and current.ends_before(page):
            firsts.append(number)
            current = _OpenDocument()
        current.add(page)
    return [range(first, stop) for first, stop in pairwise([*firsts, len(document.pages) + 1])]


def several_documents(document: Document, outline: Outline) -> FieldError | None:
    """A reason for review, if one record is wanted from a file that seems to hold several documents."""
    if _takes_many(outline) or len(ranges := page_ranges(document)) < 2:
        return None
    named = ", ".join(map(name_pages, ranges[:_MOST_NAMED])) + (", …" if len(ranges) > _MOST_NAMED else "")
    advice = "To get a row for each, use split=True (--split)"
    return FieldError("", f"the file seems to hold {len(ranges)} documents, on pages {named}. {advice}")


def _takes_many(outline: Outline) -> bool:
    """Whether the schema is a list, or has nothing but lists."""
    nodes = [node for root in outline.at("") for node in root.get("properties", {"": root}).values()]
    return all(any("array" in types_of(branch) for branch in outline.branches(node)) for node in nodes)


def name_pages(pages: range) -> str:
    return str(pages.start) if len(pages) == 1 else f"{pages.start}-{pages[-1]}"


@dataclass
class _OpenDocument:
    """What the pages of one document have shown so far."""

    first: PageSigns | None = None
    numbers: dict[int, str] = field(default_factory=dict)
    amounts: set[str] = field(default_factory=set)
    total: str | None = None
    has_page_numbers: bool = False
    repeats_its_head: bool | None = None
    """Whether a later page opens as the first does. None while there is only one."""

    def add(self, page: PageSigns) -> None:
        if self.first is None:
            self.first = page
        else:
            self.repeats_its_head = self.repeats_its_head or page.opening == self.first.opening
        self.numbers = page.numbers | self.numbers
        self.amounts |= page.amounts
        self.total = next(iter(page.totals), self.total)
        self.has_page_numbers |= page.page_number is not None

    def ends_before(self, page: PageSigns) -> bool:
        assert self.first is not None
        own_kind = min(self.numbers, default=None)
        is_named = own_kind is not None and page.mentions(self.numbers[own_kind])
        if own_kind in page.numbers and not is_named:
            return True
        if page.page_number is not None and page.page_number > 1:
            return False
        if page.is_attachment and (is_named or not page.numbers):
            return False
        if page.page_number == 1 and (self.has_page_numbers or not is_named):
            return self.has_page_numbers or self.total is not None or bool(self.numbers and page.numbers)
        opens_again = self.repeats_its_head is False and page.opening == self.first.opening
        if opens_again or page.lines == self.first.lines:
            return self.total is not None
        return self._is_finished() and self._is_another(page, is_named)

    def _is_finished(self) -> bool:
        return self.total is not None or self.has_page_numbers

    def _is_another(self, page: PageSigns, is_named: bool) -> bool:
        """Whether a page that follows a finished document has a number, or a letterhead and a total, of its own."""
        assert self.first is not None
        kind = min(page.numbers, default=None)
        if kind is not None and page.has_letterhead and not self.first.mentions(page.numbers[kind]):
            # An invoice names the order before it, and is still a document of its own.
            return not is_named or kind < min(self.numbers)
        if is_named or not page.has_letterhead or not page.totals:
            return False
        # A summary and its details share an amount, and so do two pages over which a sum is carried.
        return page.totals[0] not in self.amounts and self.total not in page.amounts
