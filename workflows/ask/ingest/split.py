"""A document → its clauses, by its own structure."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from workflows.ask.index.clause import Clause, DocumentVersion
from workflows.ask.ingest.dates import DAY, with_iso_dates
from workflows.ask.ingest.lines import TextLine
from workflows.ask.ingest.numbering import SectionStart, openings

_LOOSE_BYTES = 900  # Text with no structure is cut between paragraphs, at about this size.
_COVER_BYTES = 500
_SENTENCE_END = re.compile(r"[。！？.!?][”\"）)]?$")
_MID_SENTENCE = re.compile(r"[\u2e80-\u2fd5\u3400-\u9fff，、]$")
_ITEM = re.compile(r"\s*(?:[（(]\w{1,3}[)）]|\d+[.、])")


@dataclass
class Section:
    """The lines from one opening to the next. The first section of a document may have no opening."""

    opening: SectionStart | None
    headings: list[str]
    lines: list[TextLine]


def sections_of(lines: list[TextLine]) -> list[Section]:
    found = openings(lines)
    sections = [Section(None, [], [])]
    above: list[SectionStart] = []
    for at, line in enumerate(lines):
        if opening := found.get(at):
            above = [one for one in above if one.rank < opening.rank] + ([opening] if opening.title else [])
            sections.append(Section(opening, [_tidy(one.title) for one in above], []))
        sections[-1].lines.append(line)
    return sections


def clauses_of(sections: list[Section], edition: DocumentVersion) -> list[Clause]:
    numbered = any(section.opening and section.opening.number for section in sections)
    shared = edition.model_dump(include={"document", "title", "domain", "version", "effective"})
    clauses: list[Clause] = []
    for section in sections:
        number = section.opening.number if section.opening else ""
        titled = bool(section.opening and section.opening.title)
        body = section.lines[1:] if titled else section.lines
        if not any(line.text for line in body) and not (number and len(section.lines[0].bare) > 30):
            continue
        if len(sections) > 1 and not clauses and not number and _is_cover(body, numbered, titled):
            continue
        loose = not number and (not titled or len(sections) <= 2)
        for lines in _paragraphs(body) if loose else [body if any(line.text for line in body) else section.lines]:
            text, page, page_starts = _joined(lines)
            clauses.append(
                Clause(
                    **shared, number=number, headings=section.headings, text=text, page=page, page_starts=page_starts
                )
            )
    return clauses


def _is_cover(lines: list[TextLine], numbered: bool, titled: bool) -> bool:
    """A title, dates and versions, with no sentence but those that enact the document."""
    said = (line.text for line in lines if _SENTENCE_END.search(line.text))
    return (
        (numbered or not titled)
        and all(re.search(f"{DAY}.*(?:通过|公布|修正|修订)", with_iso_dates(text)) for text in said)
        and (sum(len(line.text.encode(errors="replace")) for line in lines) < (3 if numbered else 1) * _COVER_BYTES)
    )


def _paragraphs(lines: list[TextLine]) -> Iterator[list[TextLine]]:
    group: list[TextLine] = []
    size = 0
    for line in lines:
        if size > _LOOSE_BYTES and (_SENTENCE_END.search(group[-1].text) or not line.text or size > 3 * _LOOSE_BYTES):
            yield group
            group, size = [], 0
        group.append(line)
        size += len(line.text.encode(errors="replace"))
    if size:
        yield group


def _joined(lines: list[TextLine]) -> tuple[str, int | None, list[int]]:
    """The text, its first page, and where later pages begin. Chinese that a page's edge broke is put together."""
    text, starts = "", list[int]()
    first = next(line.page for line in lines if line.text)
    previous = ""
    for line in lines:
        wrapped = line.page and len(previous) > 15 and _MID_SENTENCE.search(previous) and not _ITEM.match(line.text)
        text += "" if wrapped or not text else "\n"
        if line.page and first:
            starts += [len(text)] * (line.page - first - len(starts))
        text += line.text if text else line.text.lstrip()
        previous = line.text
    return text.rstrip(), first, starts


def _tidy(title: str) -> str:
    """Chinese spaces out a short heading: 第一章 总 则."""
    return re.sub(r"(?<!\S)([\u3400-\u9fff]) (?=[\u3400-\u9fff]$)", r"\1", title)
