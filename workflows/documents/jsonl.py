"""JSON Lines, or one JSON array, one value at a time."""

import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from workflows.core.errors import InputError
from workflows.documents.encoding import StrPath, read_lines, undecodable

MAX_ARRAY_MEGABYTES = 500
_DECODER = json.JSONDecoder(strict=False, parse_constant=lambda name: None)  # Python writes a missing value as NaN.
_SPACE = re.compile(r"(?:[\s\x1a]++|(?:#|//|```).*)*+")  # With comments, and the fence of an answer from a chat.
_ARRAY_START = re.compile(r'\s*\[\s*[{"\]]')
_TOO_COMPLEX = "has a number too long or a value too deeply nested to read."


def read_jsonl(path: StrPath, encoding: str | None = None) -> Iterator[tuple[int, Any]]:
    """Each value, with the number of its line. Blank lines and comments are skipped; a bad one is an InputError."""
    for number, value in read_jsonl_with_errors(path, encoding):
        if isinstance(value, InputError):
            raise value
        yield number, value


def read_jsonl_with_errors(path: StrPath, encoding: str | None = None) -> Iterator[tuple[int, Any]]:
    """As `read_jsonl`, but a bad line's value is its InputError, and reading goes on."""
    every = enumerate(read_lines(path, encoding, MAX_ARRAY_MEGABYTES * 1_000_000), 1)  # An array is often one line.
    lines = ((number, line) for number, line in every if not _SPACE.fullmatch(line))
    head = list(islice(lines, 2))
    if _is_array([line for _, line in head]):
        yield from _items(path, chain(head, every))
    else:
        yield from ((number, _parse(line, f"{path}, line {number},")) for number, line in chain(head, lines))


def _is_array(head: list[str]) -> bool:
    """A whole value with another line after it is a line of JSONL, even if that value is an array."""
    is_whole_line = len(head) > 1 and not isinstance(_parse(head[0], ""), InputError)
    return not is_whole_line and _ARRAY_START.match("".join(head)) is not None


def _parse(line: str, where: str) -> Any:
    if problem := undecodable(line):
        return InputError(f"{where} {problem}")
    try:
        return _DECODER.decode(line)
    except json.JSONDecodeError as error:
        return InputError(f"{where} is not JSON: {error.msg} (column {error.colno}). Write one whole value a line.")
    except (ValueError, RecursionError):
        return InputError(f"{where} {_TOO_COMPLEX}")


def _items(path: StrPath, lines: Iterator[tuple[int, str]]) -> Iterator[tuple[int, Any]]:
    """Nothing shows where a damaged item ends, so its error is the last value."""
    if Path(path).stat().st_size > MAX_ARRAY_MEGABYTES * 1_000_000:
        raise InputError(f"{path} is a JSON array larger than the limit of {MAX_ARRAY_MEGABYTES} MB. Save it as JSONL.")
    pieces: list[str] = []
    for number, line in lines:
        pieces += [*"\n" * (number - 1 - len(pieces)), line]  # Blank lines at the top were left out.
    text = "".join(pieces)

    def skip_space(offset: int) -> int:
        return match.end() if (match := _SPACE.match(text, offset)) else offset

    start = skip_space(text.index("[") + 1)
    number = text.count("\n", 0, start) + 1
    try:
        while not text.startswith("]", start):
            value, end = _DECODER.raw_decode(text, start)
            problem = undecodable(text[start:end])
            yield number, InputError(f"{path}, line {number}, {problem}") if problem else value
            if not text.startswith((",", "]"), end := skip_space(end)):
                raise json.JSONDecodeError("Expecting ',' or ']'", text, end)
            following = skip_space(end + 1) if text[end] == "," else end
            number, start = number + text.count("\n", start, following), following
        if (end := skip_space(start + 1)) < len(text):
            raise json.JSONDecodeError("Extra data after the array", text, end)
    except json.JSONDecodeError as error:
        problem = f"is not JSON: {error.msg} (column {error.colno}). The rest of the file was not read."
        yield error.lineno, InputError(f"{path}, line {error.lineno}, {problem}")
    except (ValueError, RecursionError):
        yield number, InputError(f"{path}, line {number}, {_TOO_COMPLEX} The rest of the file was not read.")
