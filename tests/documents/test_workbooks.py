import datetime
import zipfile

import pytest
import xlwt
from openpyxl import Workbook
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.styles import Font

from tests.documents.samples import as_strict, rezipped
from workflows.core.errors import InputError
from workflows.documents import read_document
from workflows.documents.formats.office.sheet import SheetCell, shown
from workflows.documents.reading import unread_notice
from workflows.documents.tables import read_rows

DAY = datetime.datetime(2025, 3, 1)
HEADER = ["customer", "text", "id", "day", "cost"]
ODF = " ".join(
    f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "style", "table", "text")
)


def xlsx(path):
    """Like `xls` and `ods`: a hidden sheet, a merged cell, rich text, a hidden row and column, a struck-out row."""
    book = Workbook()
    book.active.append(["text"])
    book.active.sheet_state = "hidden"
    sheet = book.create_sheet("Tickets")
    struck, raised = InlineFont(strike=True), InlineFont(vertAlign="superscript")
    text = CellRichText(TextBlock(struck, "9"), "10", TextBlock(raised, "6"))
    for row in (HEADER, ["Acme", text, 7, DAY, 1.5], [None, "Lid"], [None, "filtered"], [None, "done"]):
        sheet.append(row)
    sheet.merge_cells("A2:A3")
    sheet["C2"].number_format, sheet["B5"].font = "000", Font(strike=True)
    sheet.row_dimensions[4].hidden = sheet.column_dimensions["E"].hidden = True
    book.active = 1
    book.save(path)
    return path


def xls(path):
    book = xlwt.Workbook()
    book.add_sheet("Old").write(0, 0, "text")
    book.get_sheet(0).visibility = 1
    sheet = book.add_sheet("Tickets")
    for column, name in enumerate(HEADER):
        sheet.write(0, column, name)
    sheet.write_merge(1, 2, 0, 0, "Acme")
    runs = [("9", xlwt.easyfont("struck_out on")), "10", ("6", xlwt.easyfont("escapement superscript"))]
    sheet.write_rich_text(1, 1, runs)
    for column, value, number_format in [(2, 7, "000"), (3, DAY, "d/m/yy"), (4, 1.5, "General")]:
        sheet.write(1, column, value, xlwt.easyxf(num_format_str=number_format))
    for row, text in enumerate(["Lid", "filtered", "done"], 2):
        sheet.write(row, 1, text, xlwt.easyxf(f"font: struck_out {int(text == 'done')}"))
    sheet.row(3).hidden = sheet.col(4).hidden = True
    book.save(path)
    return path


def cell(text, attributes='office:value-type="string"'):
    return f"<table:table-cell {attributes}><text:p>{text}</text:p></table:table-cell>"


def row(cells, attributes=""):
    padding = '<table:table-cell table:number-columns-repeated="16000"/>'
    return f"<table:table-row {attributes}>{cells}{padding}</table:table-row>"


def write_ods(path, tables, manifest=""):
    styles = {
        "off": '<style:table-properties table:display="false"/>',
        "struck": '<style:text-properties style:text-line-through-style="solid"/>',
        "up": '<style:text-properties style:text-position="super 58%"/>',
    }
    listed = "".join(f'<style:style style:name="{name}">{inner}</style:style>' for name, inner in styles.items())
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", manifest)
        archive.writestr("content.xml", f"<office:document-content {ODF}>{listed}{tables}</office:document-content>")
    return path


def ods(path):
    first = (
        cell("Acme", 'table:number-rows-spanned="2"')
        + cell('<text:span text:style-name="struck">9</text:span>10<text:span text:style-name="up">6</text:span>')
        + cell("007", 'office:value-type="float" office:value="7"')
        + cell("1/3/25", 'office:value-type="date" office:date-value="2025-03-01"')
        + cell("1,50", 'office:value-type="float" office:value="1.5"')
    )
    tickets = [
        '<table:table-column table:number-columns-repeated="4"/><table:table-column table:visibility="collapse"/>',
        f"<table:table-header-rows>{row(''.join(map(cell, HEADER)))}</table:table-header-rows>",
        row(first),
        row("<table:covered-table-cell/>" + cell("Lid")),
        row("<table:table-cell/>" + cell("filtered"), 'table:visibility="filter"'),
        row("<table:table-cell/>" + cell("done", 'table:style-name="struck"')),
        row("", 'table:number-rows-repeated="1048000"'),
    ]
    old = f'<table:table table:name="Old" table:style-name="off">{row(cell("text"))}</table:table>'
    return write_ods(path, f'{old}<table:table table:name="Tickets">{"".join(tickets)}</table:table>')


@pytest.mark.parametrize(
    ("write", "name"),
    [(xlsx, "a.xlsx"), (lambda path: as_strict(xlsx(path)), "a.xlsx"), (xls, "a.xls"), (ods, "a.ods"), (xlsx, "a.xls")],
)
def test_every_kind_of_workbook_reads_as_it_is_shown(tmp_path, caplog, write, name):
    file = write(tmp_path / name)
    assert [(row.line, list(row.cells.values())) for row in read_rows(file, column="text")] == [
        (2, ["Acme", "10⁶", "007", DAY, 1.5]),
        (3, ["Acme", "Lid", None, None, None]),
    ]
    assert "hidden or struck out: 4, 5." in caplog.text
    assert [row.line for row in read_rows(file, column="text", keep_hidden=True)] == [2, 3, 4]
    assert read_document(file).text == "customer | text | id | day\nAcme | 10⁶ | 007 | 2025-03-01\nAcme | Lid |  | "


def saved(tmp_path, *rows, merged=()):
    book = Workbook()
    for cells in rows:
        book.active.append(cells)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(tmp_path / "a.xlsx")
    return tmp_path / "a.xlsx"


@pytest.mark.parametrize("far", [0, 1, 40])
def test_a_cell_in_the_last_column_adds_one_column(tmp_path, far):
    rows = [{1: "text"}, *({1: "a"} for _ in range(41))]
    rows[far][16_384] = "note"
    assert max(len(row.cells) for row in read_rows(saved(tmp_path, *rows), column="text")) == 2


def test_a_header_of_two_rows(tmp_path):
    file = saved(tmp_path, ["text", "kg"], [None, "net", "gross"], ["a", 1, 2], merged=["A1:A2", "B1:C1"])
    assert [row.cells for row in read_rows(file, column="text")] == [{"text": "a", "kg net": 1, "gross": 2}]


def test_a_formula_gives_its_saved_value_or_says_that_it_has_none(tmp_path, caplog):
    file = saved(tmp_path, ["text", "n"], ["a", "=1+1"], ['="b"', 3], ["c", "=2+2"])
    rezipped(file, lambda name, xml: xml.replace("1+1</f><v></v>", "1+1</f><v>2</v>"))
    first, second, third = read_rows(file, column="text")
    assert (first.get("n"), first.error, third.get("n"), third.error) == (2, None, None, None)
    assert "line 3, has a formula whose value was never saved" in second.error
    assert "(3, 4)" in caplog.text


@pytest.mark.parametrize(
    "content", ["<meta charset=gbk><table><tr><td>id<td>text<tr><td>1<td>退款", "id\ttext\n1\t退款\n"]
)
def test_an_export_that_only_calls_itself_xls(tmp_path, content):
    (tmp_path / "a.xls").write_bytes(content.encode("gbk"))
    assert [row.cells for row in read_rows(tmp_path / "a.xls", column="text")] == [{"id": "1", "text": "退款"}]


def test_an_ods_that_is_locked_or_repeats_a_cell_without_end(tmp_path):
    with pytest.raises(InputError, match="needs a password"):
        next(read_rows(write_ods(tmp_path / "a.ods", "", "<manifest:encryption-data/>")))
    endless = row(cell("a", 'table:number-columns-repeated="999"'), 'table:number-rows-repeated="999999"')
    with pytest.raises(InputError, match="filled cells"):
        next(read_rows(write_ods(tmp_path / "a.ods", f"<table:table>{endless}</table:table>")))


@pytest.mark.parametrize(
    ("value", "number_format", "text"),
    [
        (0.1 + 0.2, "General", "0.3"),
        (0.155, "0.0%", "15.5%"),
        (1234.565, '"¥"#,##0.00', "¥1,234.57"),
        (-5, "#,##0.00_);[Red](#,##0.00)", "(5.00)"),
        (-5, "0.00;[Red]0.00", "-5.00"),
        (7.5, "0.0#\\ [$€-407]", "7.5 €"),
        (13800138000, "000-0000-0000", "138-0013-8000"),
        (1234567, '#,##0,"K"', "1,235K"),
        (123456, '0\\.0000"万"', "12.3456万"),
        (1.5, "# ?/?", "1 1/2"),
        (12345, "0.00E+00", "1.23E+04"),
        (0.5, '[<1]0.0%;0";"', "50.0%"),
        (datetime.timedelta(hours=37.5), "[h]:mm", "37:30"),
        (datetime.timedelta(seconds=3725.5), "[mm]:ss.0", "62:05.5"),
        (datetime.time(9, 5, 7), "h:mm AM/PM", "09:05"),
        (DAY.replace(hour=9), "d/m/yy", "2025-03-01"),
        (DAY.replace(hour=9), "d/m/yy h:mm", "2025-03-01 09:00"),
        (DAY, "mmm-yy", "2025-03"),
        (9, ";;;", ""),
    ],
)
def test_numbers_in_a_text_are_formatted(value, number_format, text):
    assert shown(SheetCell(value, number_format)) == text


def test_a_zero_that_stands_in_for_a_formulas_value_is_unread(tmp_path):
    file = saved(tmp_path, ["Paper", "=2*3"], ["Ink", "=2*4"])
    rezipped(file, lambda name, xml: xml.replace("3</f><v></v>", "3</f><v>0</v>").replace("<v></v>", "<v>8</v>"))
    document = read_document(file)
    assert document.text == "Paper | (not calculated)\nInk | 8"
    assert "Sheet!B1" in unread_notice(document)
    rezipped(file, lambda name, xml: xml.replace('fullCalcOnLoad="1"', ""))
    assert (read_document(file).text, read_document(file).unread_parts) == ("Paper | 0\nInk | 8", ())


def test_an_ods_that_is_too_long_is_refused_before_its_end_is_read(tmp_path):
    rows = row(cell("a long line of text")) * 5_000
    with pytest.raises(InputError, match="more text than the limit"):
        read_document(write_ods(tmp_path / "a.ods", f"<table:table>{rows}</never closed>"), max_characters=1_000)


@pytest.mark.parametrize(
    ("last", "is_record"),
    [
        ([None, "合 计", 165], False),
        (["Total:", None, "=SUM(C2:C3)", 2], False),
        (["Subtotal", 2, "$165.00"], False),
        ([3, "Total", 165], True),
        (["Total", "Fuel at the station", 165], True),
        ([None, "Total", None], True),
    ],
)
def test_a_row_of_totals_is_not_a_record(tmp_path, caplog, last, is_record):
    file = saved(tmp_path, ["id", "text", "amount"], [1, "Taxi", 45], [2, "Hotel", 120], last)
    assert len(list(read_rows(file, column="text"))) == 2 + is_record
    assert ("hold totals: 4." in caplog.text) != is_record
