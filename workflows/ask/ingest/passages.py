"""The parts of a clause: its sentences, which are quoted, and its passages, which are embedded."""

import re
from bisect import bisect_left, bisect_right

from workflows.ask.search.terms import terms

Range = tuple[int, int]

# A single line break ends nothing unless a list item or a table row follows, since text is often wrapped.
_END = re.compile(
    r"""[。！？]+[”’）」]*|(?<=[^\W\dA-Z]{2}|.[)%]|\d\d|[A-Z]{2})[.!?]+["”’)]*(?=\s+[^\sa-z]|\s*$)"""
    r"|[；：:;](?=[ \t]*\n)|\n(?=[ \t]*(?:\n|[-*+•|]|\d+[.)、]|[（(]\w{1,3}[)）]))"
)
_PASSAGE_BYTES = 600  # About 200 Chinese characters or 100 English words: what a small embedding model was trained on.
_LONGEST_SENTENCE = 600


def sentences(text: str) -> list[Range]:
    """Ranges that cover all but the white space between them."""
    found, start = [], 0
    for stop in [*(match.end() for match in _END.finditer(text)), len(text)]:
        for begin in range(start, stop, _LONGEST_SENTENCE):
            piece = text[begin : min(begin + _LONGEST_SENTENCE, stop)]
            if piece.strip():
                found.append((begin + len(piece) - len(piece.lstrip()), begin + len(piece.rstrip())))
        start = stop
    return found


def passages(text: str) -> list[Range]:
    """Paragraphs, the long ones cut between sentences."""
    found: list[Range] = []
    for start, end in sentences(text):
        if found and "\n" not in text[found[-1][1] : start] and _size(text, found[-1][0], end) <= _PASSAGE_BYTES:
            found[-1] = (found[-1][0], end)
        else:
            found.append((start, end))
    return found


def whole_sentences(text: str, start: int, end: int) -> Range:
    """Widen a range, so that no quote drops its "not", a list item its opening words, or those words their list."""
    parts = sentences(text)
    first = min(bisect_right([stop for _, stop in parts], start), len(parts) - 1)
    last = max(bisect_left([begin for begin, _ in parts], end) - 1, first)
    while first > 0 and (text[parts[first - 1][1] - 1] in "；：:;" or _is_item(text, parts[first])):
        first -= 1
    while last + 1 < len(parts) and (text[parts[last][1] - 1] in "；：:;" or _is_item(text, parts[last + 1])):
        last += 1
    return parts[first][0], parts[last][1]


def best_passage(text: str, question: str) -> Range:
    """The passage that shares most with the question; a term counts less the more passages hold it."""
    asked, parts = set(terms(question)), passages(text)
    shared = [asked.intersection(terms(text[start:end])) for start, end in parts]
    holders = {term: sum(term in one for one in shared) for term in asked}
    scores = [sum(1 / holders[term] for term in sorted(one)) for one in shared]
    return parts[scores.index(max(scores))]


def excerpt(text: str, question: str, limit: int) -> Range:
    """All of `text` if it has at most `limit` characters, else the sentences around its best passage."""
    if len(text) <= limit:
        return 0, len(text)
    start, end = best_passage(text, question)
    for begin, stop in sorted(sentences(text), key=lambda part: abs(part[0] - start)):
        if max(end, stop) - min(start, begin) <= limit:
            start, end = min(start, begin), max(end, stop)
    return start, min(end, start + limit)


def _is_item(text: str, part: Range) -> bool:
    return re.match(r"[-*+•]\s|[（(]\w{1,3}[)）]", text[part[0] : part[0] + 6]) is not None


def _size(text: str, start: int, end: int) -> int:
    return len(text[start:end].encode(errors="replace"))
