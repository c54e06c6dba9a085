"""Bytes into text, in the encodings that Windows saves Chinese, Japanese and English in."""

import io
import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import BinaryIO, TextIO

import chardet

from workflows.core.errors import InputError

logger = logging.getLogger(__name__)

StrPath = str | os.PathLike[str]

MAX_LINE_CHARACTERS = 20_000_000
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "gb18030", "big5", "cp932", "cp1252"]
_SUPERSETS = {"gbk": "gb18030", "big5": "big5hkscs", "shift_jis": "cp932", "euc-kr": "cp949"}
_BLOCK_BYTES = 200_000
# English would outvote a Chinese name. The zeros that pad it in some exports would pass for UTF-16.
_ENGLISH = re.compile(rb"(?<=[ -~\s])[ -~\s]{10,}(?=[ -~\s])|(?<=[ -~\s]{4})\0+")
# Western languages have few such words, but Chinese and Japanese look like them.
_ALL_ACCENTS = re.compile(rb"(?<![A-Za-z\x80-\xff])(?=[\xa1-\xbf]*+[\xc0-\xff])[\xa1-\xff]{2,}+(?![A-Za-z])")
# Two double-byte characters, or UTF-16. Any other text keeps its English, without which "naïve" would pass for Big5.
_WIDE = re.compile(rb"[\x80-\xff].?[\x80-\xff]|\0")
_NOT_ASCII = re.compile(rb"[\x80-\xff]")
_UNDECODED = re.compile("[\udc80-\udcff]")


def decode(data: bytes, name: str, encoding: str | None = None) -> str:
    """`data` as text, with "\\n" for every kind of line end."""
    with _as_text(io.BytesIO(data), name, encoding) as file:
        text = re.sub("(?m)^\ufeff+", "", file.read())
    if bad := _UNDECODED.search(text):
        number = text.count("\n", 0, bad.start()) + 1
        raise InputError(f"{name}, line {number}, {undecodable(bad[0])}")
    return text


def read_lines(path: StrPath, encoding: str | None = None, longest: int = MAX_LINE_CHARACTERS) -> Iterator[str]:
    """The file's lines, one at a time. A line that could not be decoded is left for `undecodable` to find."""
    with opened(path) as file, _as_text(file, str(path), encoding) as text:
        while line := text.readline(longest + 1):
            if len(line) > longest:
                raise InputError(f"{path} has a line of more than {longest:,} characters.")
            yield line.lstrip("\ufeff")  # On any line, because files get joined.


def declared_encoding(data: bytes, charset: str | None) -> str | None:
    """The codec for the charset that a page or a mail declares, unless its bytes show that the label is stale."""
    import webencodings

    if not (known := webencodings.lookup(charset or "")) or known.name.startswith("utf-16"):
        return None
    declared = _SUPERSETS.get(known.name, known.codec_info.name)
    for codec in [declared] if data.isascii() else ["utf-8", declared]:
        with suppress(UnicodeError, LookupError):
            data.decode(codec)
            return codec
    return None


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


@contextmanager
def _as_text(file: BinaryIO, name: str, encoding: str | None) -> Iterator[TextIO]:
    encoding = encoding or _detect_encoding(file, name)
    with io.TextIOWrapper(file, encoding, errors="surrogateescape") as text:
        try:
            yield text
        except UnicodeError:
            raise InputError(f"{name} is not valid {encoding}. Name its encoding with --encoding.") from None


def _detect_encoding(file: BinaryIO, name: str) -> str:
    blocks = iter(partial(file.read, _BLOCK_BYTES), b"")
    data = next((block for block in blocks if not block.isascii() or b"\0" in block), b"")  # ASCII says nothing.
    file.seek(0)
    text = data
    if _WIDE.search(data):
        text = _ENGLISH.sub(lambda run: b" " * (2 + len(run[0]) % 2), data)  # Chinese in UTF-16 can look like English.
    found = chardet.detect(text, include_encodings=_ENCODINGS, no_match_encoding="utf-8", compat_names=False)
    if (encoding := found["encoding"]) is None:
        raise InputError(f"{name} is not a text file. If it is one, name its encoding with --encoding.")
    if encoding.startswith("big5") and "\ufffd" not in text.decode("gb2312", "replace"):
        raise InputError(f"{name} has too little Chinese to tell GBK from Big5. Name its encoding with --encoding.")
    if encoding == "cp1252" and 2 * len(b"".join(_ALL_ACCENTS.findall(text))) > len(_NOT_ASCII.findall(text)):
        raise InputError(f"{name} has too few different characters to tell its encoding. Name it with --encoding.")
    if not encoding.startswith(("utf", "gb")):
        logger.info("Reading %s as %s. If that is wrong, name its encoding with --encoding.", name, encoding)
    return encoding
