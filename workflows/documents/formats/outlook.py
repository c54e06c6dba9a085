"""Outlook's MSG files. Each property of a message is a stream, or an entry in a table, named by its number."""

import io
import struct
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from typing import Any

from compressed_rtf import decompress
from olefile import OleFileIO
from striprtf.striprtf import rtf_to_text

from workflows.core.errors import InputError
from workflows.documents.encoding import declared_encoding, decode
from workflows.documents.formats.damage import damage_reported
from workflows.documents.formats.mail import Mail, body_text

_CLASS, _SUBJECT, _SENT, _DELIVERED = 0x001A, 0x0037, 0x0039, 0x0E06
_BODY, _RTF, _HTML, _HTML_CODE_PAGE, _CODE_PAGE = 0x1000, 0x1009, 0x1013, 0x3FDE, 0x3FFD
_NAME, _RECIPIENT_TYPE = 0x3001, 0x0C15
_SENDER = (0x0C1A, 0x5D01, 0x0C1F)  # A name, an internet address, and an address that may be Exchange's own.
_RECIPIENT = (_NAME, 0x39FE, 0x3003)
_RECIPIENT_HEADERS = {1: ("To", 0x0E04), 2: ("Cc", 0x0E03), 3: ("Bcc", 0x0E02)}
_DATA, _SHORT_NAME, _LONG_NAME, _CONTENT_ID = 0x3701, 0x3704, 0x3707, 0x3712
_UNICODE, _ANSI, _BINARY, _OBJECT = 0x001F, 0x001E, 0x0102, 0x000D
_CHARSETS = {932: "shift_jis", 936: "gbk", 949: "euc-kr", 950: "big5", 50220: "iso-2022-jp", 54936: "gb18030"}
_TABLE = "__properties_version1.0"


def parse_msg(data: bytes, name: str, encoding: str | None) -> Mail:
    with damage_reported(name, "MSG"):
        container = OleFileIO(io.BytesIO(data))
        return _mail_of(_Storage(container, container.root, name, encoding, header_bytes=32))


class _Storage:
    """A message, one of its recipients or one of its attachments."""

    def __init__(self, container: Any, entry: Any, name: str, encoding: str | None, header_bytes: int) -> None:
        self.container, self.name, self.encoding = container, name, encoding
        self.entries = {child.name.lower(): child for child in entry.kids}
        table = self._read(self.entries[_TABLE])[header_bytes:]
        self.numbers: dict[int, int] = dict(struct.iter_unpack("<2xH4xQ", table[: len(table) // 16 * 16]))
        self.code_page = self.integer(_CODE_PAGE)

    def children(self, prefix: str, header_bytes: int = 8) -> list["_Storage"]:
        entries = (entry for name, entry in sorted(self.entries.items()) if name.startswith(prefix))
        children = [_Storage(self.container, entry, self.name, self.encoding, header_bytes) for entry in entries]
        for child in children:
            child.code_page = child.code_page or self.code_page
        return children

    def integer(self, number: int) -> int:
        return self.numbers.get(number, 0) & 0xFFFFFFFF

    def data(self, number: int, kind: int = _BINARY) -> bytes:
        entry = self.entries.get(_stream_name(number, kind))
        return self._read(entry) if entry else b""

    def text(self, number: int) -> str:
        if data := self.data(number, _UNICODE):
            return data.decode("utf-16-le", "replace").rstrip("\0").replace("\r\n", "\n")
        data = self.data(number, _ANSI).rstrip(b"\0")
        return decode(data, self.name, self.codec(data, self.code_page))

    def codec(self, data: bytes, code_page: int) -> str | None:
        return self.encoding or declared_encoding(data, _CHARSETS.get(code_page, f"windows-{code_page}"))

    def _read(self, entry: Any) -> bytes:
        # `openstream` would search the storage by name, once for every stream in it.
        return bytes(self.container._open(entry.isectStart, entry.size).read()) if entry.size else b""


def _stream_name(number: int, kind: int) -> str:
    return f"__substg1.0_{number:04x}{kind:04x}"


def _mail_of(message: _Storage) -> Mail:
    if message.text(_CLASS).lower() == "ipm.note.smime":
        raise InputError(f"{message.name} is encrypted or sealed. Open it in Outlook, and save it as a PDF.")
    mail = Mail({"From": _address(message, *_SENDER), "Subject": message.text(_SUBJECT)})
    recipients = message.children("__recip")
    for kind, (header, shown) in _RECIPIENT_HEADERS.items():
        addresses = (_address(one, *_RECIPIENT) for one in recipients if one.integer(_RECIPIENT_TYPE) & 3 == kind)
        mail.headers[header] = ", ".join(addresses) or message.text(shown)
    if ticks := message.numbers.get(_SENT) or message.numbers.get(_DELIVERED):
        mail.headers["Date"] = format_datetime(datetime(1601, 1, 1, tzinfo=UTC) + timedelta(microseconds=ticks // 10))
    html = message.data(_HTML).rstrip(b"\0") or message.text(_HTML).encode()
    rtf = decompress(packed) if not html and (packed := message.data(_RTF)) else b""
    mail.bodies.append(
        body_text(mail, html, message.name, message.codec(html, message.integer(_HTML_CODE_PAGE)), is_html=True)
        or message.text(_BODY)
        or rtf_to_text(rtf.decode("latin-1").rstrip("\0"), errors="replace")  # type: ignore[no-untyped-call]
    )
    for attachment in message.children("__attach"):
        name = attachment.text(_LONG_NAME) or attachment.text(_SHORT_NAME) or attachment.text(_NAME) or "unnamed"
        content_id = attachment.text(_CONTENT_ID).encode()
        if _TABLE in {kid.name for kid in getattr(attachment.entries.get(_stream_name(_DATA, _OBJECT)), "kids", [])}:
            mail.attachments.append((name, _mail_of(attachment.children(_stream_name(_DATA, _OBJECT), 24)[0])))
        elif name == "smime.p7m" or message.text(_CLASS).lower().endswith("multipartsigned"):
            mail.attachments.append(("signed message.eml", attachment.data(_DATA)))
        elif content_id and b"cid:" + content_id in html + rtf:
            mail.pictures.append((name, attachment.data(_DATA)))
        else:
            mail.attachments.append((name, attachment.data(_DATA)))
    return mail


def _address(owner: _Storage, name: int, *addresses: int) -> str:
    address = next((text for text in map(owner.text, addresses) if "@" in text), "")
    shown = owner.text(name)
    return f"{shown} <{address}>" if shown and address and shown != address else shown or address
