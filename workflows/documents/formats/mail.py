"""A mail as its headers, its body and the text of its attachments. This module also parses EML; MSG has its own."""

import mimetypes
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from email import message_from_bytes
from email.errors import MessageError
from email.header import decode_header
from email.message import Message
from email.policy import Compat32

from workflows.core.errors import InputError, TooLongError
from workflows.documents.document import Document, document_of
from workflows.documents.encoding import declared_encoding, decode
from workflows.documents.formats.html.reader import html_lines, page_encoding
from workflows.documents.formats.pictures import Pictures, picture_at

HEADERS = ("From", "To", "Cc", "Bcc", "Reply-To", "Date", "Subject")
_MAX_HEADER_CHARACTERS = 100_000
_ENCRYPTED = ("multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime")

ReadAttachment = Callable[[str, bytes], Document]
"""Reads a file from its name and its bytes, or raises InputError."""


@dataclass
class Mail:
    headers: dict[str, str]
    bodies: list[str] = field(default_factory=list)
    attachments: list[tuple[str, "bytes | Mail"]] = field(default_factory=list)
    pictures: list[tuple[str, bytes]] = field(default_factory=list)
    """Those that are shown in the body."""


def mail_document(mail: Mail, read_attachment: ReadAttachment, pictures: Pictures) -> Document:
    """An attachment that cannot be read does not fail the mail."""
    headers = (f"{name}: {' '.join(mail.headers[name].split())}" for name in HEADERS if mail.headers.get(name))
    blocks = ["\n".join(headers), *mail.bodies, *(pictures.text_of(name, data) for name, data in mail.pictures)]
    unread: list[str] = []
    for name, content in mail.attachments:
        try:
            if isinstance(content, Mail):
                attached = mail_document(content, read_attachment, pictures)
            else:
                attached = read_attachment(name, content)
        except TooLongError:
            raise
        except InputError as error:
            attached = Document("(not read)", unread_attachments=(str(error),))
        blocks.append(f"Attachment: {name}\n{attached.text}")
        unread += attached.unread_attachments
    text = "\n\n".join(block.strip("\n") for block in blocks if block.strip())
    return Document(text, unread_attachments=tuple(unread))


def body_text(mail: Mail, data: bytes, name: str, encoding: str | None, *, is_html: bool) -> str:
    """Pictures that are written into the body's HTML are added to the mail's."""
    text = decode(data, name, encoding or (page_encoding(data) if is_html else None))
    if not is_html:
        return text

    def keep(source: str) -> str:
        if picture := picture_at(source):
            mail.pictures.append(("in the body", picture))
        return ""

    return document_of(html_lines(text, keep)).text


def parse_eml(data: bytes, name: str, encoding: str | None) -> Mail:
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):  # Notepad saved it.
        data, encoding = decode(data, name).encode(), "utf-8"
    try:
        message = message_from_bytes(data.removeprefix(b"\xef\xbb\xbf").lstrip(), policy=_DecodedHeaders())
        if not any(header in message for header in (*HEADERS, "Content-Type")):
            raise InputError(f"{name} is damaged, or is not a mail at all: it has no headers.")
        return _mail_of(message, name, encoding)
    except RecursionError:
        raise InputError(f"{name} has parts that are nested too deeply to read.") from None


class _DecodedHeaders(Compat32):
    """The default policy garbles what Chinese mail programs write: bare GBK, and GBK that is labelled GB2312."""

    def header_fetch_parse(self, name: str, value: str) -> str:
        value = re.sub(r"[\r\n]", "", value[:_MAX_HEADER_CHARACTERS]).strip(" \t")  # "base64 " is base64.
        raw = value.encode(errors="surrogateescape")
        with suppress(InputError, MessageError):
            if not value.isascii():
                return decode(raw, name)
            words = decode_header(value)
            return "".join(
                word if isinstance(word, str) else decode(word, name, declared_encoding(word, charset))
                for word, charset in words
            )
        return raw.decode(errors="replace")


def _mail_of(message: Message, name: str, encoding: str | None) -> Mail:
    mail = Mail({header: ", ".join(message.get_all(header, [])) for header in HEADERS})
    if message.get_content_type() in _ENCRYPTED:
        raise InputError(f"{name} is encrypted or sealed. Open it in a mail program, and save it as a PDF.")
    _add_part(mail, message, name, encoding)
    return mail


def _add_part(mail: Mail, part: Message, name: str, encoding: str | None) -> None:
    kind, filename = part.get_content_type(), part.get_filename()
    is_attached = part.get_content_disposition() == "attachment"
    children = list(_children(part))
    if kind == "message/rfc822" and children and part.get("Content-Transfer-Encoding", "").lower() != "base64":
        mail.attachments.append((filename or "message", _mail_of(children[0], name, encoding)))
    elif kind == "multipart/alternative":
        versions = [Mail({}) for _ in children]
        for version, child in zip(versions, children, strict=True):
            _add_part(version, child, name, encoding)
            mail.attachments += version.attachments
            mail.pictures += version.pictures
        # The last is the one that a mail program shows.
        mail.bodies += next((one.bodies for one in reversed(versions) if "".join(one.bodies).strip()), [])
    elif part.get_content_maintype() == "multipart" and children:
        for child in children[:1] if kind == "multipart/signed" else children:
            _add_part(mail, child, name, encoding)
    elif (kind in ("text/plain", "text/html") or kind.startswith("multipart")) and not (filename or is_attached):
        data = _payload(part)
        codec = encoding or declared_encoding(data, part.get_content_charset())
        mail.bodies.append(_unflowed(body_text(mail, data, name, codec, is_html=kind == "text/html"), part))
    elif kind.startswith("image/") and "Content-ID" in part and not is_attached:
        mail.pictures.append((" ".join((filename or "in the body").split()), _payload(part)))
    else:
        data, filename = _payload(part), filename or f"unnamed{mimetypes.guess_extension(kind) or ''}"
        if kind in ("text/plain", "text/csv") and (codec := declared_encoding(data, part.get_content_charset())):
            data = data.decode(codec).encode()
        mail.attachments.append((" ".join(filename.split()), data))


def _children(part: Message) -> Iterator[Message]:
    return (child for child in (part.get_payload() if part.is_multipart() else []) if isinstance(child, Message))


def _payload(part: Message) -> bytes:
    if part.is_multipart():  # A delivery report, or an attached mail in base64, which the parser took for a bare body.
        flat = Message()
        flat["Content-Transfer-Encoding"] = part.get("Content-Transfer-Encoding", "")
        flat.set_payload("".join(child.as_string() for child in _children(part)))
        part = flat
    data = part.get_payload(decode=True)
    return data if isinstance(data, bytes) else b""


def _unflowed(text: str, part: Message) -> str:
    """In a flowed body, a line that ends in a space goes on in the next."""
    if str(part.get_param("format")).lower() != "flowed":
        return text
    return re.sub(
        r"(?<!^--) \n(?=[^>\n])", "" if str(part.get_param("delsp")).lower() == "yes" else " ", text, flags=re.M
    )
