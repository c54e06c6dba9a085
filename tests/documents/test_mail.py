import base64
from email.message import EmailMessage

import msgforge
import pytest
from openpyxl import Workbook

from tests.documents.samples import SCAN, at, write_pdf
from workflows.core.errors import InputError
from workflows.documents import ocr, read_document
from workflows.documents.reading import unread_notice


def mail(subject="退款", body="Please refund."):
    message = EmailMessage()
    message["From"], message["Subject"], message["X-Spam"] = "张三 <a@example.com>", subject, "no"
    message.set_content(body)
    return message


def attach(message, name, data):
    message.add_attachment(data, "application", "octet-stream", filename=name)
    return message


@pytest.fixture
def read(tmp_path):
    def read(message, name="a.eml", **options):
        (tmp_path / name).write_bytes(message if isinstance(message, bytes) else message.as_bytes())
        return read_document(tmp_path / name, **options)

    return read


def test_headers_the_shown_body_and_attachments(read, tmp_path):
    message = mail(body="plain version")
    message.add_alternative("<p>Fee <s>40</s>35<img src='cid:logo'>", "html")
    message.get_payload()[1].add_related(b"picture", "image", "png", cid="<logo>", disposition="inline")
    attach(message, "发票.pdf", write_pdf(tmp_path / "b.pdf", at(50, 700, "Total: 35")).read_bytes())
    (book := Workbook()).active.append(["bolts", 2])
    book.save(tmp_path / "b.xlsx")
    attach(message, "../no suffix", (tmp_path / "b.xlsx").read_bytes())
    message.add_attachment(mail("Earlier", "Hello"))
    document = read(message)
    assert document.text.split("\n\n") == [
        "From: 张三 <a@example.com>\nSubject: 退款",
        "Fee 35",
        "Attachment: 发票.pdf\nTotal: 35",
        "Attachment: ../no suffix\nbolts | 2",
        "Attachment: message\nFrom: 张三 <a@example.com>\nSubject: Earlier",
        "Hello",
    ]
    assert not unread_notice(document)


def test_an_attachment_that_cannot_be_read_is_named_and_fails_nothing(read, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(ocr, "ocr_available", lambda: False)
    message = attach(attach(mail(), "cut.pdf", b"%PDF-1.4 cut"), "a.zip", b"PK\x03\x04\0\0\x01\x02" * 9)
    attach(message, "half.pdf", write_pdf(tmp_path / "b.pdf", at(50, 700, "first"), SCAN).read_bytes())
    document = read(message)
    assert "Please refund.\n\nAttachment: cut.pdf\n(not read)" in document.text
    assert document.text.endswith("Attachment: half.pdf\nfirst")
    for words in ("cut.pdf is not a PDF", "a.zip is not a text file", "In half.pdf, page 2 is a scan"):
        assert words in unread_notice(document)
        assert words in caplog.text


def test_what_chinese_mail_programs_write(read):
    subject = base64.b64encode("朱镕的订单".encode("gbk")).decode()
    source = (
        f"From: 客户服务中心 <a@example.com>\r\nSubject: Re: =?gb2312?B?{subject}?=\r\n"
        "Content-Type: text/plain; charset=gb2312; format=flowed; delsp=yes\r\n\r\n朱镕还 \r\n没收到\r\n"
    )
    assert (
        read(source.encode("gbk")).text == "From: 客户服务中心 <a@example.com>\nSubject: Re: 朱镕的订单\n\n朱镕还没收到"
    )


@pytest.mark.parametrize(("header", "body"), [("base64 ", "Y2Fmw6k="), ("\n Quoted-Printable\t", "caf=C3=A9")])
def test_spaces_around_a_transfer_encoding_do_not_hide_it(read, header, body):
    source = f"Subject: Bill\nContent-Type: text/plain; charset=utf-8\nContent-Transfer-Encoding: {header}\n\n{body}"
    assert read(source.encode()).text == "Subject: Bill\n\ncafé"


def test_an_attached_mail_in_base64(read):
    inner = base64.encodebytes(mail("Inner", "Hello").as_bytes())
    top = b"Subject: Fwd\nContent-Type: message/rfc822\nContent-Transfer-Encoding: base64\n\n"
    assert read(top + inner).text.endswith("Subject: Inner\n\nHello")


def test_limits_cover_attachments(read):
    with pytest.raises(InputError, match=r"a\.eml has more text than the limit"):
        read(attach(attach(mail(), "a.txt", b"a" * 60), "b.txt", b"b" * 60), max_characters=100)
    message = mail()
    for _ in range(12):
        message = attach(mail(), "inner.eml", message.as_bytes())
    assert "more than 10 other attachments" in unread_notice(read(message))


def test_an_encrypted_mail_says_so(read):
    with pytest.raises(InputError, match="is encrypted"):
        read(b"Subject: a\nContent-Type: application/pkcs7-mime\n\nAAAA")


@pytest.mark.parametrize("body", [{"text_body": "还没发货"}, {"html_body": "<p>还没<s>有</s>发货</p>"}])
def test_outlook_messages(read, body):
    message = msgforge.Message(
        subject="退款", sender=("a@example.com", "张三"), to=["b@example.com"], cc=[("c@example.com", "Cy")], **body
    )
    message.attach_bytes("订单.txt", "订单 77 还没发货".encode("gbk"))
    headers, text, attachment = read(message.as_bytes(), "a.msg").text.split("\n\n")
    assert headers.startswith("From: 张三 <a@example.com>\nTo: b@example.com\nCc: Cy <c@example.com>\n")
    assert (headers[-11:], text, attachment) == ("Subject: 退款", "还没发货", "Attachment: 订单.txt\n订单 77 还没发货")
