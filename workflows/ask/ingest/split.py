"""A document → its clauses, by its own structure."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from workflows.ask.index.clause import Clause, Edition
from workflows.ask.ingest.dates import DAY
from workflows.ask.ingest.lines import Line
from workflows.ask.ingest.numbering import Opening, openings

_LOOSE_BYTES = 900  # Text with no structure is cut between paragraphs, at about this size.
_COVER_BYTES = 500
_SENTENCE_END = re.compile(r"[。！？.!?][”\"）)]?$")
_MID_SENTENCE = re.compile(r"[\u2e80-\u2fd5\u3400-\u9fff，、]$")
_ITEM = re.compile(r"\s*(?:[（(]\w{1,3}[)）]|\d+[.、])")


@dataclass
class Part:
    """The lines from one opening to the next. The first part of a document may have no opening."""

    opening: Opening | None
    headings: list[str]
    lines: list[Line]


def parts_of(lines: list[Line]) -> list[Part]:
    found = openings(lines)
    parts = [Part(None, [], [])]
    above: list[Opening] = []
    for at, line in enumerate(lines):
        if opening := found.get(at):
            above = [one for one in above if one.rank < opening.rank] + ([opening] if opening.title else [])
            parts.append(Part(opening, [_tidy(one.title) for one in above], []))
        parts[-1].lines.append(line)
    return parts


def clauses_of(parts: list[Part], edition: Edition) -> list[Clause]:
    numbered = any(part.opening and part.opening.number for part in parts)
    shared = edition.model_dump(include={"document", "title", "domain", "version", "effective"})
    clauses: list[Clause] = []
    for part in parts:
        number = part.opening.number if part.opening else ""
        titled = bool(part.opening and part.opening.title)
        body = part.lines[1:] if titled else part.lines
        if not any(line.text for line in body) and not (number and len(part.lines[0].bare) > 30):
            continue
        if len(parts) > 1 and not clauses and not number and _is_cover(body, numbered, titled):
            continue
        loose = not number and (not titled or len(parts) <= 2)
        for lines in _paragraphs(body) if loose else [body if any(line.text for line in body) else part.lines]:
            text, page, page_starts = _joined(lines)
            clauses.append(
                Clause(**shared, number=number, headings=part.headings, text=text, page=page, page_starts=page_starts)
            )
    return clauses


def _is_cover(lines: list[Line], numbered: bool, titled: bool) -> bool:
    """A title, dates and versions, with no sentence but those that enact the document."""
    said = (line.text for line in lines if _SENTENCE_END.search(line.text))
    return (
        (numbered or not titled)
        and all(re.search(f"{DAY}.*(?:通过|公布|修正|修订)", text) for text in said)
        and (sum(len(line.text.encode(errors="replace")) for line in lines) < (3 if numbered else 1) * _COVER_BYTES)
    )


def _paragraphs(lines: list[Line]) -> Iterator[list[Line]]:
    group: list[Line] = []
    size = 0
    for line in lines:
        if size > _LOOSE_BYTES and (_SENTENCE_END.search(group[-1].text) or not line.text or size > 3 * _LOOSE_BYTES):
            yield group
            group, size = [], 0
        group.append(line)
        size += len(line.text.encode(errors="replace"))
    if size:
        yield group


def _joined(lines: list[Line]) -> tuple[str, int | None, list[int]]:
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
