import pytest
from PIL import Image, ImageDraw, ImageFont

from workflows.ask.ingest.build import read_clauses
from workflows.core.errors import InputError
from workflows.core.span import Span
from workflows.documents import ocr, read_document
from workflows.documents.document import located

pytestmark = pytest.mark.model

needs_ocr = pytest.mark.skipif(not ocr.ocr_available(), reason="the ocr extra is not installed")


def page(*placed, mode="RGB", background="white"):
    image = Image.new(mode, (900, 500), background)
    for place, text in placed:
        ImageDraw.Draw(image).text(place, text, "black", ImageFont.load_default(36))
    return image


@needs_ocr
def test_a_transparent_image_is_read_line_by_line_with_its_rectangles(tmp_path):
    placed = [((600, 92), "12.50"), ((20, 90), "Total"), ((20, 20), "Receipt")]
    page(*placed, mode="RGBA", background=(0, 0, 0, 0)).save(tmp_path / "a.png")
    document = read_document(tmp_path / "a.png")
    assert document.text == "Receipt\nTotal 12.50"
    (box,) = located(document, Span(14, 19, "12.50")).rectangles
    assert (box.page, box.left, box.top, box.right, box.bottom) == pytest.approx((1, 0.667, 0.19, 0.77, 0.27), abs=0.03)


@needs_ocr
def test_words_that_are_found_apart_are_joined(tmp_path):
    image = Image.new("RGB", (300, 80), "white")
    ImageDraw.Draw(image).text((20, 20), "In Oslo", "black", ImageFont.load_default(36))
    image.save(tmp_path / "a.png")
    assert read_document(tmp_path / "a.png").text.replace(" ", "") == "InOslo"


@needs_ocr
def test_a_scanned_pdf_becomes_clauses_with_pages(tmp_path):
    second = page(((20, 20), "Article 2 Taxis are paid."))
    page(((20, 20), "Article 1 Leave is ten days.")).save(tmp_path / "a.pdf", save_all=True, append_images=[second])
    clauses = read_clauses(tmp_path / "a.pdf", "a.pdf", {})[1]
    assert [(clause.number, clause.page) for clause in clauses] == [("Article 1", 1), ("Article 2", 2)]


@needs_ocr
def test_every_page_of_a_tiff_is_read(tmp_path):
    page(((20, 20), "First")).save(tmp_path / "a.tif", save_all=True, append_images=[page(((20, 20), "Second"))])
    assert read_document(tmp_path / "a.tif").text == "First\nSecond"


@needs_ocr
def test_a_damaged_image_is_an_input_error(tmp_path):
    (tmp_path / "a.png").write_bytes(b"junk")
    with pytest.raises(InputError, match=r"a\.png"):
        read_document(tmp_path / "a.png")


def test_without_the_extra_it_names_the_install_command(tmp_path, monkeypatch):
    monkeypatch.setattr(ocr, "find_spec", lambda name: None)
    page().save(tmp_path / "a.png")
    with pytest.raises(InputError, match=r"\[ocr\]"):
        read_document(tmp_path / "a.png")


@needs_ocr
@pytest.mark.parametrize(("degrees", "centre"), [(90, (0.23, 0.28)), (180, (0.28, 0.77))])
def test_a_turned_scan_is_read_upright_and_keeps_its_own_rectangles(tmp_path, degrees, centre):
    placed = [((20, 20), "Receipt for paper"), ((20, 90), "Total amount"), ((600, 92), "12.50")]
    page(*placed).rotate(degrees, expand=True).save(tmp_path / "a.png")
    document = read_document(tmp_path / "a.png")
    assert document.text == "Receipt for paper\nTotal amount 12.50"
    box = located(document, Span(33, 34, ".")).rectangles[0]
    assert (box.left, box.top) == pytest.approx(centre, abs=0.05)
