"""Which lines open a chapter, an article or a numbered section, as against a list item or a cross-reference."""

import re
from dataclasses import dataclass

from workflows.ask.ingest.lines import TextLine
from workflows.ask.ingest.numerals import NUMERAL, to_int
from workflows.core.quotes import fold_radicals

_DIVISION = re.compile(rf"(?:第 ?{NUMERAL} ?(分编|部分|[编篇章节])|(Part|Chapter|PART|CHAPTER) (?:\d+|[IVXL]+)\b)")
_APPENDIX = re.compile(rf"(?:附 ?则|附[件录表] ?{NUMERAL}?|(?:Appendix|Annex|Schedule) [A-Z\d]+)(?:[ :：]|$)")
_ARTICLE = re.compile(
    rf"第 ?({NUMERAL}) ?条(?:之{NUMERAL})?|(?:Article|Section|Clause|ARTICLE|SECTION|§) ?(\d{{1,9}})(?:\.\d+)*\b"
)
_REFERENCE = re.compile(r" ?(?:第|规定|所[称列规指]|[的和及或至中、，。；）]|[,)]|[a-z])")
_DOTTED = re.compile(r"\d{1,2}(?:\.\d{1,2}){1,5}(?=\.? [^a-z]|[、\u3400-\u9fff])")
_QUANTITY = re.compile(r" ?(?:[倍天元万亿%]|小时|个月)")
_CHINESE = re.compile(r"([一二三四五六七八九十]{1,3})(?=[、.．])")
_PLAIN = re.compile(r"(\d{1,2})(?=[.．](?!\d)|、| [A-Z\u3400-\u9fff])")
_RANKS = {"编": 1, "篇": 1, "部分": 1, "part": 1, "分编": 2, "章": 3, "chapter": 3, "节": 4}
_UNMARKED = 10  # Numbered lines rank below every heading that the file itself marks.
_ARTICLE_RANK, _SECTION_RANK = 25, 20
_LONGEST_TITLE = 80


@dataclass(frozen=True)
class SectionStart:
    """A smaller `rank` holds a larger one. With a `title`, the line is a heading; without, the clause's first line."""

    rank: int
    number: str = ""
    title: str = ""


def openings(lines: list[TextLine]) -> dict[int, SectionStart]:
    """By the line's position. Where a document has articles, its other numbers are items inside them."""
    found = _articles(lines)
    if not found:
        found = _sections(lines)
    for at, line in enumerate(lines):
        text = fold_radicals(line.bare)
        if at in found:
            if line.level is not None:
                found[at] = SectionStart(line.level, found[at].number, found[at].title)
        elif line.level is not None:
            found[at] = SectionStart(line.level, title=line.bare)
        elif _is_title(text) and (match := _DIVISION.match(text)) and not _REFERENCE.match(text, match.end()):
            found[at] = SectionStart(_UNMARKED + _RANKS[(match[1] or match[2]).lower()], title=line.bare)
        elif _is_title(text) and _APPENDIX.match(text):
            found[at] = SectionStart(_UNMARKED + 1, title=line.bare)
    return found


def _articles(lines: list[TextLine]) -> dict[int, SectionStart]:
    found, last, after_stop = {}, 0, True
    for at, line in enumerate(lines):
        text = fold_radicals(line.bare)
        if match := _ARTICLE.match(text):
            number = to_int(match[1] or match[2])
            # Wrapped text can put "第四十条规定的…" at the start of a line. Two of three signs make an article.
            signs = [number in (last + 1, 1), after_stop, not _REFERENCE.match(text, match.end())]
            cites = re.match("第.{1,3}[款项]|规定的|[、和及至]第| of\\b", text[match.end() :])
            if line.level is not None or (sum(signs) >= 2 and not cites):
                title = line.bare if line.level is not None else ""
                found[at], last = (
                    SectionStart(_ARTICLE_RANK, match[0].replace(" ", "") if match[1] else match[0], title),
                    number,
                )
        after_stop = not text or line.level is not None or text[-1] in "。！？.!?”）)" or len(text) < 20
    return found


def _sections(lines: list[TextLine]) -> dict[int, SectionStart]:
    """4.2 and 二、 open sections. A plain "2." does so only where nothing else divides the text, or above a 2.1."""
    texts = [line.bare for line in lines]
    dotted = {at: match[0] for at, text in enumerate(texts) if (match := _dotted(text))}
    chinese = {at: match[0] for at, text in enumerate(texts) if (match := _CHINESE.match(text))}
    numbers = {at: (_SECTION_RANK + 1 + number.count("."), number) for at, number in dotted.items()}
    numbers |= {at: (_SECTION_RANK, number) for at, number in chinese.items()}
    divided = chinese or len({text for text, line in zip(texts, lines, strict=True) if line.level}) > 1
    filled = [at for at, text in enumerate(texts) if text]
    section = item = 0
    for before, at, after in zip([None, *filled], filled, [*filled[1:], None], strict=False):
        if at in numbers or not (match := _PLAIN.match(texts[at])):
            item = 0 if at in dotted else item
            continue
        number = int(match[1])
        parent = after in dotted and dotted[after] == f"{number}.1"
        in_list = number == item + 1 and (item or section or (before is not None and texts[before][-1] in ":："))
        if lines[at].level or parent or (not divided and not in_list and number == section + 1):
            numbers[at], section, item = (_SECTION_RANK + 1, match[1]), number, 0
        else:
            item = number
    return {
        at: SectionStart(rank, number, texts[at] if lines[at].level or _heads(at, texts, numbers) else "")
        for at, (rank, number) in numbers.items()
    }


def _dotted(text: str) -> re.Match[str] | None:
    match = _DOTTED.match(text)
    return None if match is None or _QUANTITY.match(text, match.end()) else match


def _heads(at: int, texts: list[str], numbers: dict[int, tuple[int, str]]) -> bool:
    """A short line is a heading if something stands under it."""
    below = next((other for other in range(at + 1, len(texts)) if texts[other]), None)
    if below is None or not _is_title(texts[at]) or texts[below][0].islower():
        return False
    return below not in numbers or numbers[below][0] > numbers[at][0]


def _is_title(text: str) -> bool:
    return len(text.encode(errors="replace")) <= _LONGEST_TITLE and not re.search(r"[。；，]|[.;,:：]$", text)
