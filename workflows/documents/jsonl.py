"""JSON Lines, one value at a time."""

import json
from collections.abc import Iterator
from typing import Any

from workflows.core.errors import InputError
from workflows.documents.encoding import StrPath, read_lines, undecodable


def read_jsonl(path: StrPath, encoding: str | None = None) -> Iterator[tuple[int, Any]]:
    """Each line's number and value. Blank lines are skipped; any other that is not JSON is an InputError."""
    for number, value in read_jsonl_with_errors(path, encoding):
        if isinstance(value, InputError):
            raise value
        yield number, value


def read_jsonl_with_errors(path: StrPath, encoding: str | None = None) -> Iterator[tuple[int, Any]]:
    """As `read_jsonl`, but a bad line's value is its InputError, and reading goes on."""
    for number, line in enumerate(read_lines(path, encoding), 1):
        if line.strip(" \t\n\x1a\u3000\xa0"):
            yield number, _parse(line, f"{path}, line {number},")


def _parse(line: str, where: str) -> Any:
    if problem := undecodable(line):
        return InputError(f"{where} {problem}")
    try:
        return json.loads(line, strict=False, parse_constant=lambda name: None)  # Python writes a missing value as NaN.
    except json.JSONDecodeError as error:
        return InputError(f"{where} is not JSON: {error.msg} (column {error.colno}). Write one whole value a line.")
    except (ValueError, RecursionError):
        return InputError(f"{where} has a number too long or a value too deeply nested to read.")
