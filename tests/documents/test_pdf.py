import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.documents.samples import SCAN, at, stroke, text_page, write_pdf
from workflows.core.errors import InputError
from workflows.core.span import Span
from workflows.documents import ocr, read_document
from workflows.documents.document import DocumentLine, located, page_at
from workflows.documents.formats.pdf.fragments import Fragment
from workflows.documents.formats.pdf.layout import page_lines

LEFT = [
    "The supplier shall deliver the goods to",
    "the address that the buyer has named",
    "within thirty days of the order, and",
    "bears the risk until then.",
]
RIGHT = [
    "The buyer shall pay each invoice by",
    "bank transfer within sixty days of",
    "its date, or else owes interest at",
    "the statutory rate.",
]


@pytest.fixture
def no_ocr(monkeypatch):
    monkeypatch.setattr(ocr, "ocr_available", lambda: False)


@pytest.fixture
def lines_of(tmp_path):
    def read(*drawn, **more):
        return read_document(write_pdf(tmp_path / "a.pdf", "".join(drawn), **more)).text.split("\n")

    return read


def column(x, y, texts, pitch=14):
    return [at(x, y - pitch * number, text) for number, text in enumerate(texts) if text]


def span_of(document, words):
    start = document.text.index(words)
    return located(document, Span(start, start + len(words), words))


def test_pdf_pages_with_a_blank_one_between(tmp_path):
    document = read_document(write_pdf(tmp_path / "a.pdf", text_page("first", "- 1 -"), "", text_page("third")))
    assert document.text.split() == ["first", "third"]
    assert [page_at(document, document.text.index(word)) for word in ("first", "third")] == [1, 3]
    assert document.unread_pages == ()


@pytest.mark.parametrize("page", [SCAN, f"{SCAN} {text_page('Scanned with an app')}"])
def test_a_scan_is_an_error_that_names_the_extra(tmp_path, no_ocr, page):
    with pytest.raises(InputError, match=r'is a scan with no text.*"ocr" extra'):
        read_document(write_pdf(tmp_path / "a.pdf", page))


def test_scanned_pages_among_others_are_reported(tmp_path, no_ocr, caplog):
    document = read_document(write_pdf(tmp_path / "a.pdf", text_page("first"), SCAN))
    assert document.unread_pages == (2,)
    assert "page 2 is a scan and was not read" in caplog.text


def test_only_scanned_pages_go_through_ocr(tmp_path, monkeypatch):
    monkeypatch.setattr(ocr, "ocr_available", lambda: True)
    found = [ocr.OcrLine("seen 2", [(0.1, 0.1), (0.3, 0.1), (0.3, 0.12), (0.1, 0.12)])]
    monkeypatch.setattr(ocr, "recognise", lambda image: found)
    document = read_document(write_pdf(tmp_path / "a.pdf", text_page("first"), SCAN))
    assert (document.text, document.unread_pages, page_at(document, 7)) == ("first\nseen 2", (), 2)


@pytest.mark.parametrize("seed", range(4))
def test_the_order_of_drawing_does_not_matter(lines_of, seed):
    drawn = [at(50, 740, "Terms that apply to every order that is placed with us, whoever places it")]
    drawn += column(50, 700, LEFT) + column(300, 700 - seed * 2, RIGHT)
    drawn += column(50, 600, ["Item", "Blue bolts", "Nuts"], 18) + column(300, 600, ["Qty", "", "20"], 18)
    drawn += column(480, 600, ["Price", "100.00", "7.50"], 18)
    drawn += column(400, 520, ["Subtotal:", "Total:"]) + column(480, 520, ["107.50", "129.00"])
    random.Random(seed).shuffle(drawn)
    table = ["Item | Qty | Price", "Blue bolts |  | 100.00", "Nuts | 20 | 7.50"]
    assert lines_of(*drawn)[1:] == [*LEFT, *RIGHT, *table, "Subtotal: 107.50", "Total: 129.00"]


def test_three_columns(lines_of):
    texts = [[f"Column {name} line {number} here" for number in range(4)] for name in "ABC"]
    drawn = [line for x, lines in zip((40, 220, 400), texts, strict=True) for line in column(x, 700, lines)]
    assert lines_of(*drawn) == [line for lines in texts for line in lines]


@pytest.mark.parametrize(
    ("labels", "values"),
    [
        (["Invoice number", "Date of issue", "Customer"], ["INV 7", "3 May 2021", "Acme Trading Ltd"]),
        (
            ["Name of the first buyer:", "Name of the main seller:"],
            ["Acme Trading Company Ltd", "North Wind Supply Inc"],
        ),
        (["Repair of the left door", "Cleaning of all the windows"], ["120.00", "75.50"]),
    ],
)
def test_labels_and_values_that_were_drawn_as_two_blocks_stay_together(lines_of, labels, values):
    lines = lines_of(*column(50, 700, labels), *column(300, 700, values))
    assert [line.replace(" |", "") for line in lines] == [f"{a} {b}" for a, b in zip(labels, values, strict=True)]


def test_an_address_beside_an_invoices_numbers_stays_whole(lines_of):
    address = ["Acme Ltd", "12 High Street", "London"]
    drawn = column(480, 700, ["77", "3 May"]) + column(50, 700, address) + column(400, 700, ["Invoice:", "Date:"])
    assert lines_of(*drawn) == [*address, "Invoice: 77", "Date: 3 May"]


def test_a_cell_that_wraps_stays_in_its_row(lines_of):
    drawn = (
        column(300, 700, ["Qty", "2"], 20)
        + column(400, 700, ["Price", "5.00"], 20)
        + column(50, 700, ["Item", "Blue"], 20)
    )
    drawn += [
        at(50, 667, "bolts"),
        at(50, 647, "Red"),
        at(50, 634, "nuts"),
        at(300, 640.5, "3"),
        at(400, 640.5, "6.00"),
    ]
    assert lines_of(*drawn) == ["Item | Qty | Price", "Blue bolts | 2 | 5.00", "Red nuts | 3 | 6.00"]


def test_a_ruled_table_repeats_a_merged_cell(lines_of):
    rules = stroke(
        *[(50, y, 350, y) for y in (715, 695, 640)], (150, 660, 350, 660), (150, 640, 150, 715), (250, 640, 250, 715)
    )
    drawn = [
        at(155, 700, "item"),
        at(255, 700, "kg"),
        at(55, 665, "Acme"),
        *column(155, 681, ["long blue steel", "bolts"], 13),
    ]
    drawn += [at(255, 681, "1"), at(155, 645, "nuts"), at(255, 645, "2"), at(50, 620, "After"), at(50, 730, "Before")]
    assert lines_of(rules, *drawn) == [
        "Before",
        " | item | kg",
        "Acme | long blue steel bolts | 1",
        "Acme | nuts | 2",
        "After",
    ]


def test_items_with_no_line_between_them_stay_apart(lines_of):
    rules = stroke(*[(50, y, 250, y) for y in (715, 695, 600)], *[(x, 600, x, 715) for x in (50, 150, 250)])
    drawn = column(55, 700, ["item", "bolts", "nuts"], 18) + column(155, 700, ["kg", "1", "2"], 18)
    assert lines_of(rules, *drawn) == ["item | kg", "bolts | 1", "nuts | 2"]


@pytest.mark.parametrize(
    "unseen",
    [
        at(80, 700, "900", state="1 g"),
        at(80, 700, "900", state="3 Tr"),
        at(80, 700, "900", size=0.2),
        at(900, 700, "900"),
        at(80, 700, "900", state="0 0 1 1 re W n"),
        at(80, 700, "900") + "78 696 24 16 re f\n",
        at(80, 700, "900") + stroke((80, 703.5, 98.5, 703.5)),
    ],
    ids=["white", "invisible", "tiny", "off the page", "clipped", "covered", "struck out"],
)
def test_what_a_reader_does_not_see_is_left_out(lines_of, unseen):
    assert lines_of(at(50, 700, "Price"), unseen, at(104, 700, "750")) == ["Price 750"]


def test_what_only_looks_hidden_is_kept(lines_of):
    white_on_black = "40 690 200 30 re f\n" + at(50, 700, "Heading", state="1 g")
    underlined, crossed = stroke((50, 658, 100, 658)), stroke((0, 623.5, 600, 623.5))
    drawn = [white_on_black, at(50, 660, "Signed."), underlined, at(50, 620, "Figure"), crossed]
    assert lines_of(*drawn) == ["Heading", "Signed.", "Figure"]
    layer = "The text layer that a scanner puts over its picture of the page"
    assert lines_of(SCAN, "\n", at(50, 700, layer, state="3 Tr")) == [layer]


def test_a_strike_out_annotation_removes_only_what_it_covers(lines_of):
    mark = "/Annots [<< /Subtype /StrikeOut /Rect [72 697 84.3 710] >>]"
    assert lines_of(at(50, 700, "Fee 4035"), page_entries=mark) == ["Fee 35"]


def test_raised_digits_ticks_and_broken_words(lines_of):
    drawn = [at(50, 700, "Limit 10"), at(88.6, 704, "6", size=7), at(96, 700, "units"), at(62, 680, "Agreed")]
    tick = "BT /Z 11 Tf 50 680 Td (4) Tj ET\n"
    assert lines_of(*drawn, tick, *column(50, 660, ["Northwind Inter-", "national"])) == [
        "Limit 10⁶ units",
        "✔ Agreed",
        "Northwind Inter-",
        "national",
    ]


def test_form_values_stand_beside_their_labels(lines_of):
    fields = [
        "/FT /Tx /V <FEFF5F204E09> /Rect [85 696 150 712]",
        "/FT /Ch /Ff 131072 /Opt [[(1) (Cash)] [(2) (Card)]] /V (2) /Rect [220 696 300 712]",
        "/FT /Btn /V /Yes /AS /Yes /Rect [50 678 61 689]",
        "/FT /Btn /V /Off /AS /Off /Rect [120 678 131 689]",
        "/FT /Tx /F 2 /V (hidden) /Rect [50 600 150 620]",
        "/FT /Tx /Ff 8192 /V (secret) /Rect [50 570 150 590]",
    ]
    widgets = [f"<< /Type /Annot /Subtype /Widget /T (f{n}) {field} >>" for n, field in enumerate(fields)]
    links = " ".join(f"{5 + n} 0 R" for n in range(len(fields)))
    drawn = [at(50, 700, "Name:"), at(170, 700, "Paid by:"), at(65, 680, "yes"), at(135, 680, "no")]
    form = {"page_entries": f"/Annots [{links}]", "catalog_entries": f"/AcroForm << /Fields [{links}] >>"}
    assert lines_of(*drawn, more_objects=widgets, **form) == ["Name: 张三 Paid by: Card", "☑ yes ☐ no"]


def test_a_watermark_does_not_enter_the_lines_that_it_crosses(lines_of):
    watermark = "BT /F 30 Tf .7 .7 -.7 .7 90 640 Tm (DRAFT COPY) Tj ET\n"
    assert lines_of(watermark, *column(50, 700, LEFT)) == [*LEFT, "DRAFT COPY"]


def test_a_span_has_a_rectangle_for_each_line(tmp_path):
    document = read_document(write_pdf(tmp_path / "a.pdf", "", at(306, 396, "pay Acme") + at(61.2, 380, "Ltd now")))
    span = span_of(document, "Acme\nLtd")
    first, second = span.rectangles
    assert (span.page, first.page, second.page) == (2, 2, 2)
    assert (first.left, first.right, second.left) == pytest.approx((0.534, 0.58, 0.1), abs=0.003)
    assert 0.48 < first.top < 0.5 < first.bottom < second.bottom < 0.53


@pytest.mark.parametrize(
    ("entries", "corner"),
    [("/Rotate 90", (0.9, 0.1)), ("/Rotate 180", (0.9, 0.9)), ("/CropBox [0 396 306 792]", (0.2, 0.2))],
)
def test_rectangles_are_those_of_the_page_as_it_is_displayed(tmp_path, entries, corner):
    document = read_document(
        write_pdf(tmp_path / "a.pdf", at(61.2, 712.8, "Total") + at(61.2, 690, "due"), page_entries=entries)
    )
    (box,) = span_of(document, "Total").rectangles
    assert document.text == "Total\ndue"
    assert box.left - 0.002 < corner[0] < box.right + 0.002
    assert box.top - 0.002 < corner[1] < box.bottom + 0.002


def test_a_label_in_a_box_stays_with_the_value_under_it(lines_of):
    rules = stroke(*[(50, y, 250, y) for y in (715, 685)], *[(x, 685, x, 715) for x in (50, 150, 250)])
    underlines = stroke((51, 702, 90, 702), (151, 702, 180, 702))
    drawn = column(52, 704, ["Advertiser", "Acme Ltd"]) + column(152, 704, ["Order", "7731"])
    assert lines_of(rules, underlines, *drawn) == ["Advertiser Acme Ltd | Order 7731"]


def test_a_name_that_is_cut_off_by_its_field_is_whole(lines_of):
    assert lines_of(at(50, 700, "Northern Alder Freight", state="40 690 70 30 re W n")) == ["Northern Alder Freight"]


def test_a_value_that_wraps_beside_other_fields_stays_whole(lines_of):
    drawn = [at(50, 700, "Agency:"), *column(100, 700, ["Northern Alder", "Freight"], 12), at(300, 700, "Order: 7")]
    assert lines_of(*drawn) == ["Agency: Northern Alder Freight Order: 7"]


def test_text_that_is_printed_twice_is_read_once(lines_of):
    texts = [f"Line {number} is 1,100.00" for number in range(8)]
    assert lines_of(*column(50, 700, texts), *column(50.3, 700, texts)) == texts


@pytest.mark.parametrize("old", [at(50, 700, "Due 980.00"), at(50, 700, "Due") + at(73.2, 700, "980.00")])
def test_a_figure_that_was_covered_and_retyped(lines_of, old):
    assert lines_of(old, "q 1 g 72 695 60 16 re f Q\n", at(73.2, 700, "415.50")) == ["Due 415.50"]


def test_a_level_watermark_comes_last(lines_of):
    assert lines_of(*column(50, 700, LEFT), at(60, 665, "VOID COPY", 48, "0.8 g")) == [*LEFT, "VOID COPY"]


def test_a_table_keeps_its_columns_over_pages(tmp_path):
    pages = [
        [("Date", "Debit", "Credit", "Balance"), ("03 May", "4.00", "", "5.00"), ("04 May", "", "7.00", "12.00")],
        [("06 May", "", "9.00", "21.00"), ("07 May", "", "2.00", "23.00")],
        [("08 May", "3.00", "", "20.00"), ("09 May", "", "1.00", "21.00")],
    ]
    drawn = (
        "".join(at(50 + 95 * x, 700 - 18 * y, cell) for y, row in enumerate(rows) for x, cell in enumerate(row))
        for rows in pages
    )
    lines = read_document(write_pdf(tmp_path / "a.pdf", *drawn)).text.split("\n")
    assert lines == [" | ".join(row) for rows in pages for row in rows]


def test_a_font_with_no_usable_mapping_is_unread(tmp_path, no_ocr):
    codes = "begincmap 1 begincodespacerange <00> <ff> endcodespacerange 1 beginbfrange <21> <7e> <e021> endbfrange"
    stream = f"<< /Length {len(codes)} >>\nstream\n{codes}\nendstream"
    font = "/Resources << /Font << /F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica /ToUnicode 5 0 R >> >> >>"
    file = write_pdf(tmp_path / "a.pdf", text_page("Invoice 7731"), page_entries=font, more_objects=[stream])
    with pytest.raises(InputError, match="fonts cannot be decoded"):
        read_document(file)


def test_another_pdf_is_read_while_a_scan_is_in_ocr(tmp_path, monkeypatch):
    other = write_pdf(tmp_path / "b.pdf", text_page("other"))
    pool = ThreadPoolExecutor(1)

    def recognise(image):
        text = pool.submit(read_document, other).result(timeout=60).text
        return [ocr.OcrLine(text, [(0.1, 0.1), (0.3, 0.1), (0.3, 0.12), (0.1, 0.12)])]

    monkeypatch.setattr(ocr, "ocr_available", lambda: True)
    monkeypatch.setattr(ocr, "recognise", recognise)
    assert read_document(write_pdf(tmp_path / "a.pdf", SCAN)).text == "other"
    pool.shutdown()


def test_upright_labels_without_lines_name_the_text_beside_them():
    drawn = [(x, 10 * at, one) for x, label in ((24, "购买方"), (310, "销售方")) for at, one in enumerate(label)]
    drawn += [(42, 2, "名称：青禾"), (328, 2, "名称：远帆"), (42, 18, "税号：1"), (328, 18, "税号：2")]
    drawn += [(42, 60, "金"), (70, 60, "额"), (42, 80, "男"), (70, 80, "汉")]
    words = [Fragment(DocumentLine(text), x, x + 9 * len(text), y, 9, at) for at, (x, y, text) in enumerate(drawn)]
    lines = [line.text for line in page_lines(words, [], [])]
    assert lines == ["购买方", "名称：青禾", "税号：1", "销售方", "名称：远帆", "税号：2", "金额", "男 汉"]


def test_two_rows_of_numbers_are_not_one_wrapped_cell(lines_of):
    drawn = [at(50, 700, "VAT high"), at(200, 700, "4.10"), at(50, 687, "VAT low"), at(200, 687, "10.89")]
    lines = lines_of(*drawn, at(400, 693.5, "Taxes"))
    assert not any("4.10" in line and "10.89" in line for line in lines)
