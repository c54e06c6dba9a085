import base64
import io
from email.message import EmailMessage

import docx
import openpyxl
import pptx
import pypdfium2 as pdfium
import pytest
from openpyxl.drawing.image import Image as SheetImage
from PIL import Image, ImageDraw

from tests.documents.samples import text_page, write_pdf
from workflows.documents import ocr, read_document
from workflows.documents.reading import unread_notice


def picture(side):
    image = Image.new("RGB", (side, side), "white")
    ImageDraw.Draw(image).multiline_text((9, 9), "Total 968.00\n" * 9, "black", font_size=40)
    image.save(file := io.BytesIO(), "png")
    file.seek(0)
    return file


def word(path, side):
    document = docx.Document()
    document.add_paragraph("Please pay.")
    document.add_picture(picture(600), width=side * 9525)
    document.save(path)


def slides(path, side):
    deck = pptx.Presentation()
    slide = deck.slides.add_slide(deck.slide_layouts[5])
    slide.shapes.title.text = "Please pay."
    slide.shapes.add_picture(picture(600), 0, 0, width=side * 9525)
    deck.save(path)


def workbook(path, side):
    book = openpyxl.Workbook()
    book.active.append(["Please pay."])
    book.active.add_image(SheetImage(picture(side)), "A3")
    book.save(path)


def page_source(side):
    return f'<p>Please pay.<img src="data:image/png;base64,{base64.b64encode(picture(side).read()).decode()}">'


def web_page(path, side):
    path.write_text(page_source(side))


def mail_with_data(path, side):
    message = EmailMessage()
    message.set_content(page_source(side), "html")
    path.write_bytes(bytes(message))


def mail(path, side):
    message = EmailMessage()
    message.set_content('<p>Please pay.<img src="cid:a">', "html")
    message.add_related(picture(side).read(), "image", "png", cid="<a>")
    path.write_bytes(bytes(message))


def pdf(path, side):
    source = write_pdf(path.with_name("text.pdf"), text_page("Please pay.", *["A long line of ordinary text"] * 4))
    with pdfium.PdfDocument(source) as document:
        image = pdfium.PdfImage.new(document)
        image.set_bitmap(pdfium.PdfBitmap.from_pil(Image.open(picture(600))))
        image.set_matrix(pdfium.PdfMatrix().scale(side * 0.75, side * 0.75))
        page = document[0]
        page.insert_obj(image)
        page.gen_content()
        document.save(path)


every_format = pytest.mark.parametrize(
    ("write", "name"),
    [
        (word, "a.docx"),
        (slides, "a.pptx"),
        (workbook, "a.xlsx"),
        (web_page, "a.html"),
        (mail, "a.eml"),
        (mail_with_data, "a.eml"),
        (pdf, "a.pdf"),
    ],
)


@every_format
@pytest.mark.parametrize("side", [600, 80], ids=["document", "logo"])
def test_a_pasted_document_is_read_after_the_text_above_it(tmp_path, monkeypatch, write, name, side):
    found = [ocr.OcrLine("Total 968.00", [(0.1, 0.8), (0.3, 0.8), (0.3, 0.82), (0.1, 0.82)])]
    monkeypatch.setattr(ocr, "ocr_available", lambda: True)
    monkeypatch.setattr(ocr, "recognise", lambda image: found)
    write(tmp_path / name, side)
    document = read_document(tmp_path / name)
    assert document.text.startswith("Please pay.")
    assert document.text.endswith("\nTotal 968.00") == (side == 600)
    assert not unread_notice(document)


@every_format
@pytest.mark.parametrize("has_ocr", [False, True])
def test_a_picture_is_unread_only_if_nothing_looked_at_it(tmp_path, monkeypatch, write, name, has_ocr):
    monkeypatch.setattr(ocr, "ocr_available", lambda: has_ocr)
    monkeypatch.setattr(ocr, "recognise", lambda image: [])
    write(tmp_path / name, 600)
    notice = unread_notice(read_document(tmp_path / name))
    assert not notice if has_ocr else '"ocr" extra' in notice
