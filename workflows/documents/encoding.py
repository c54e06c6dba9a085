"""Bytes into text, in the encodings that Windows saves Chinese and English in."""

import io
import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

import chardet

from workflows.core.errors import InputError

logger = logging.getLogger(__name__)

StrPath = str | os.PathLike[str]

MAX_LINE_CHARACTERS = 20_000_000
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "gb18030", "cp1252"]
_SURE = 0.05  # Big5 or Japanese that is taken for GB18030 scores far lower.
_SAMPLE_BYTES = 65_536
_TELLING_WORD = re.compile(rb"[A-Za-z]{0,12}[\x80-\xff](?:[\x80-\xff]|[0-9@-~]{1,12})*")
_UNDECODED = re.compile("[\udc80-\udcff]")


def decode(data: bytes, name: str, encoding: str | None = None) -> str:
    """`data` as text, with "\\n" for every kind of line end."""
    return "".join(_checked(_lines(io.BytesIO(data), name, encoding), name))


def read_lines(path: StrPath, encoding: str | None = None) -> Iterator[str]:
    """The file's lines, one at a time. A line that could not be decoded is left for `undecodable` to find."""
    with opened(path) as file:
        yield from _lines(file, str(path), encoding)


def undecodable(text: str) -> str | None:
    """Why `text`, from `read_lines`, cannot be used, if it cannot."""
    if _UNDECODED.search(text):
        return "has bytes that are not in the file's encoding. Save it as UTF-8, or name the encoding with --encoding."
    return None


@contextmanager
def opened(path: StrPath) -> Iterator[BinaryIO]:
    try:
        with open(path, "rb") as file:  # noqa: PTH123
            yield file if file.seekable() else io.BytesIO(file.read())
    except FileNotFoundError:
        raise InputError(f"There is no file {path}.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def _checked(lines: Iterator[str], name: str) -> Iterator[str]:
    for number, line in enumerate(lines, 1):
        if problem := undecodable(line):
            raise InputError(f"{name}, line {number}, {problem}")
        yield line


def _lines(file: BinaryIO, name: str, encoding: str | None) -> Iterator[str]:
    encoding = encoding or _encoding_of(file, name)
    with io.TextIOWrapper(file, encoding, errors="surrogateescape") as text:
        try:
            while line := text.readline(MAX_LINE_CHARACTERS + 1):
                if len(line) > MAX_LINE_CHARACTERS:
                    raise InputError(f"{name} has a line of more than {MAX_LINE_CHARACTERS:,} characters.")
                yield line.lstrip("\ufeff")  # On any line, because files get joined.
        except UnicodeError:
            raise InputError(f"{name} is not valid {encoding}. Name its encoding with --encoding.") from None


def _encoding_of(file: BinaryIO, name: str) -> str:
    found = chardet.detect(_sample(file), include_encodings=_ENCODINGS, no_match_encoding="utf-8", compat_names=False)
    file.seek(0)
    if found["encoding"] is None:
        raise InputError(f"{name} is not a text file. If it is one, name its encoding with --encoding.")
    if found["encoding"] == "cp1252" or (found["encoding"] == "gb18030" and found["confidence"] < _SURE):
        logger.info("Reading %s as %s. If that is wrong, name its encoding with --encoding.", name, found["encoding"])
    return found["encoding"]


def _sample(file: BinaryIO) -> bytes:
    """The words that are not ASCII, wherever they stand: the rest says nothing, and would outvote them."""
    head = file.read(_SAMPLE_BYTES)
    if b"\0" in head or head.startswith((b"\xff\xfe", b"\xfe\xff", b"\xef\xbb\xbf")):
        return head
    sample, block = b"", head
    while block and len(sample) < _SAMPLE_BYTES:
        block += file.readline(MAX_LINE_CHARACTERS)  # So that no character is cut in two.
        sample += b"" if block.isascii() else b" ".join(_TELLING_WORD.findall(block)) + b" "
        block = file.read(_SAMPLE_BYTES)
    return sample
