"""CSV and TSV as lists of cells, each with the line that it starts on."""

import csv
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from workflows.documents.encoding import MAX_LINE_CHARACTERS, read_lines, undecodable

IsHeader = Callable[[Iterable[Any]], bool]

_SAMPLE_LINES = 200
_NO_SEPARATOR = "\x1f"


class RawRow(NamedTuple):
    """A row before its columns have names."""

    number: int
    cells: dict[int, Any]
    """By column, from 0."""
    problem: str | None = None


def delimited_rows(path: Path, encoding: str | None, is_header: IsHeader) -> Iterator[RawRow]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    lines = read_lines(path, encoding)
    head = list(islice(lines, _SAMPLE_LINES))
    if head and (declared := re.fullmatch(r'"?sep=(.)"?\s*', head[0], re.IGNORECASE)):
        separator, head[0] = declared[1], "\n"
    else:
        separator = _separator(head, "\t,;|" if path.suffix.lower() == ".tsv" else ",;\t|", is_header)
    rows = _split(chain(head, lines), separator)
    return (RawRow(number, dict(enumerate(cells)), problem) for number, cells, problem in rows)


def _separator(head: list[str], candidates: str, is_header: IsHeader) -> str:
    """The one that shows the header, or else gives the most rows of one width. csv.Sniffer is misled by prose."""

    def score(separator: str) -> tuple[bool, int]:
        rows = [cells for _, cells, problem in _split(head, separator) if any(cells) and not problem]
        widths = Counter(len(cells) for cells in rows if len(cells) > 1)
        if any(len(cells) > 1 and is_header(cells) for cells in rows[:1]):
            return True, len(head) + widths[len(rows[0])]
        return any(len(cells) > 1 and is_header(cells) for cells in rows), max(widths.values(), default=0)

    best = max(candidates, key=score)
    # In a table of one column, a comma is part of the text.
    one_column = not score(best)[0] and any(is_header(cells) for _, cells, _ in _split(head, _NO_SEPARATOR))
    return _NO_SEPARATOR if one_column else best


def _split(lines: Iterable[str], separator: str) -> Iterator[tuple[int, list[str], str | None]]:
    source, again, taken, number = iter(lines), deque[str](), list[str](), 1

    def feed() -> Iterator[str]:
        while line := again.popleft() if again else next(source, ""):
            taken.append(line)
            yield line
            if again:
                return  # These lines have failed inside a quote once, and would again. Trying costs quadratic time.

    while True:
        taken.clear()
        problem = None
        try:
            cells = next(csv.reader(feed(), delimiter=separator, strict=True, skipinitialspace=True))
        except StopIteration:
            return
        except csv.Error:
            # A stray quote would swallow the rows below it, so they are read again.
            again.extendleft(reversed(taken[1:]))
            del taken[1:]
            cells = taken[0].rstrip("\n").split(separator)
            if taken[0].count('"') % 2:
                problem = 'has a quote that is not closed. Inside a cell, write a quote as "".'
        if taken[0].strip(" \t\n\x1a"):
            yield number, cells, undecodable("".join(taken)) or problem
        number += len(taken)
