import pytest
from pptx import Presentation
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE
from pptx.oxml import parse_xml
from pptx.oxml.ns import nsdecls
from pptx.util import Cm

from tests.documents.samples import as_strict, headings
from workflows.documents import read_document
from workflows.documents.document import page_at


def box(slide, left, top, text):
    shape = slide.shapes.add_textbox(Cm(left), Cm(top), Cm(4), Cm(1))
    shape.text_frame.text = text
    return shape


@pytest.fixture
def deck():
    return Presentation()


def saved(deck, tmp_path):
    deck.save(tmp_path / "a.pptx")
    return tmp_path / "a.pptx"


@pytest.mark.parametrize("convert", [lambda path: path, as_strict], ids=["usual", "strict"])
def test_slides_are_pages_in_reading_order(deck, tmp_path, convert):
    first, hidden, last = (deck.slides.add_slide(deck.slide_layouts[layout]) for layout in (1, 6, 6))
    for place in [(9, 18, "120"), (1, 18, "Total"), (90, 1, "beside the slide")]:
        box(first, *place)
    first.shapes.title.text, first.placeholders[1].text = "Offer", "Bolts"
    first.notes_slide.notes_text_frame.text = "Ask for a date"
    box(hidden, 1, 1, "old")
    hidden.element.set("show", "0")
    box(last, 1, 1, "Thanks")
    box(last, 1, 5, "unseen").element.nvSpPr.cNvPr.set("hidden", "1")
    document = read_document(convert(saved(deck, tmp_path)))
    assert document.text == "Offer\nBolts\nTotal | 120\nNotes: Ask for a date\n\nThanks"
    assert headings(document) == [(1, "Offer")]
    assert page_at(document, document.text.index("Thanks")) == 3


def test_numbers_and_runs_read_as_they_are_shown(deck, tmp_path):
    frame = box(deck.slides.add_slide(deck.slide_layouts[6]), 1, 1, "Limit 10\nsub\nFee ").text_frame
    for paragraph, scheme in zip(frame.paragraphs, ["arabicPeriod", "alphaLcParenBoth", "arabicPeriod"], strict=True):
        paragraph.level = int(scheme != "arabicPeriod")
        paragraph._pPr.append(parse_xml(f'<a:buAutoNum {nsdecls("a")} type="{scheme}"/>'))
    for line, text, name, value in [
        (0, "6", "baseline", "30000"),
        (2, "40", "strike", "sngStrike"),
        (2, "35", "b", "1"),
    ]:
        run = frame.paragraphs[line].add_run()
        run.text = text
        run.font._element.set(name, value)
    assert read_document(saved(deck, tmp_path)).text == "1. Limit 10⁶\n(a) sub\n2. Fee 35"


def test_tables_and_charts(deck, tmp_path):
    shapes = deck.slides.add_slide(deck.slide_layouts[6]).shapes
    table = shapes.add_table(2, 2, 0, 0, Cm(9), Cm(3)).table
    table.cell(0, 0).merge(table.cell(1, 0))
    table.cell(0, 0).text, table.cell(0, 1).text, table.cell(1, 1).text = "Acme", "bolts", "nuts"
    data = CategoryChartData()
    data.categories = ["May", "June"]
    data.add_series("Sales", (4, 5.5))
    shapes.add_chart(XL_CHART_TYPE.LINE, 0, Cm(5), Cm(9), Cm(5), data)
    assert read_document(saved(deck, tmp_path)).text == "Acme | bolts\nAcme | nuts\n\n | Sales\nMay | 4\nJune | 5.5"
