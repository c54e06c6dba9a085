import docx
import pytest
from docx.opc.packuri import PackURI
from docx.opc.part import Part
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from tests.documents.samples import as_strict, headings
from workflows.documents import read_document
from workflows.documents.formats.typography import list_number

NS = nsdecls("w", "m", "r")


def run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def field(start, code, result=None):
    mark = '<w:r><w:fldChar w:fldCharType="{}">{}</w:fldChar></w:r>'.format
    return mark("begin", start) + code + (mark("separate", "") + result if result else "") + mark("end", "")


def add(word, *paragraphs):
    for inner in paragraphs:
        word.element.body[-1].addprevious(parse_xml(f"<w:p {NS}>{inner}</w:p>"))
    return word


def link(word, name, kind, content):
    part = Part(PackURI(f"/word/{name}"), "application/xml", content.encode(), word.part.package)
    return word.part.relate_to(part, f"http://schemas.openxmlformats.org/officeDocument/2006/relationships/{kind}")


@pytest.fixture
def text_of(tmp_path):
    def read(word):
        word.save(tmp_path / "a.docx")
        return read_document(tmp_path / "a.docx").text

    return read


def test_docx_keeps_tables_in_order_and_accepts_changes(tmp_path):
    word = docx.Document()
    word.sections[0].header.paragraphs[0].text = "No. 17"
    word.add_heading("合同", 1)
    table = word.add_table(2, 2)
    table.cell(0, 0).text, table.cell(0, 1).text = "甲方", "张三"
    table.cell(1, 0).merge(table.cell(1, 1)).text = "merged"
    paragraph = word.add_paragraph("Price: ")._p
    paragraph.append(parse_xml(f"<w:del {NS}><w:r><w:delText>5</w:delText></w:r></w:del>"))
    paragraph.append(parse_xml(f"<w:ins {NS}><w:r><w:t>7</w:t></w:r></w:ins>"))
    paragraph.append(parse_xml(f"<w:sdt {NS}><w:sdtContent><w:r><w:t>元</w:t></w:r></w:sdtContent></w:sdt>"))
    word.save(tmp_path / "a.docx")
    document = read_document(tmp_path / "a.docx")
    assert document.text == "No. 17\n合同\n甲方 | 张三\nmerged\nPrice: 7元"
    assert headings(document) == [(1, "合同")]


def test_docx_automatic_numbers_are_written_out(tmp_path):
    word = docx.Document()
    levels = "".join(
        f'<w:lvl w:ilvl="{level}"><w:start w:val="1"/><w:numFmt w:val="{style}"/><w:lvlText w:val="{form}"/></w:lvl>'
        for level, (style, form) in enumerate([("chineseCountingThousand", "第%1条"), ("lowerLetter", "(%2)")])
    )
    rules = word.part.numbering_part.element
    rules.append(parse_xml(f'<w:abstractNum {NS} w:abstractNumId="90">{levels}</w:abstractNum>'))
    rules.append(parse_xml(f'<w:num {NS} w:numId="90"><w:abstractNumId w:val="90"/></w:num>'))
    for level in (0, 1, 1, 0, 1):
        numbered = f'<w:numPr {NS}><w:ilvl w:val="{level}"/><w:numId w:val="90"/></w:numPr>'
        word.add_paragraph("x")._p.get_or_add_pPr().append(parse_xml(numbered))
    word.add_paragraph("y", style="List Number")
    word.save(tmp_path / "a.docx")
    assert read_document(tmp_path / "a.docx").text == "第一条 x\n(a) x\n(b) x\n第二条 x\n(a) x\n1. y"


def test_spelling_numbers():
    assert [list_number(n, "chineseCounting") for n in (10, 14, 20, 105, 110)] == [
        "十",
        "十四",
        "二十",
        "一百零五",
        "一百一十",
    ]
    assert [list_number(49, "upperRoman"), list_number(27, "lowerLetter")] == ["XLIX", "aa"]


MATH = "<m:r><m:t>{}</m:t></m:r>".format


def test_runs_read_as_they_are_shown(text_of):
    cases = {
        run("Fee ")
        + run("9", "<w:vanish/>")
        + run("40", "<w:dstrike/>")
        + run("35", '<w:strike w:val="0"/>'): "Fee 35",
        run("10") + run("6", '<w:vertAlign w:val="superscript"/>'): "10⁶",
        '<w:r><w:sym w:font="Wingdings" w:char="F0FE"/><w:sym w:font="Wingdings 2" w:char="00A3"/></w:r>': "☑☐",
        run("R", '<w:rFonts w:ascii="Wingdings 2"/>') + run("\uf0b3", '<w:rFonts w:ascii="Symbol"/>'): "☑≥",
        field("<w:ffData><w:checkBox><w:default w:val='0'/><w:checked/></w:checkBox></w:ffData>", ""): "☑",
        field("<w:ffData><w:checkBox><w:default w:val='0'/></w:checkBox></w:ffData>", ""): "☐",
        field(
            "<w:ffData><w:ddList><w:result w:val='1'/><w:listEntry/><w:listEntry w:val='b'/></w:ddList></w:ffData>",
            "",
        ): "b",
        field("", field("", "", run("inner")), run("Dear Ann")): "Dear Ann",
        f"<m:oMath>{MATH('x=')}<m:f><m:num>{MATH('a+b')}</m:num><m:den><m:sSup><m:e>{MATH(10)}</m:e>"
        f"<m:sup>{MATH(6)}</m:sup></m:sSup></m:den></m:f></m:oMath>": "x=((a+b)/10⁶)",
    }
    assert text_of(add(docx.Document(), *cases)).split("\n") == list(cases.values())


def test_a_style_can_hide_text_and_a_hidden_item_takes_no_number(text_of):
    word = docx.Document()
    word.styles.add_style("Draft", 2).font.hidden = True
    word.styles.add_style("Gone", 1).font.hidden = True
    word.styles["Gone"].base_style = word.styles["List Number"]
    word.add_paragraph("old", "Gone")
    word.add_paragraph("Price", "List Number").add_run(" 900", "Draft")
    assert text_of(word) == "1. Price"


def test_footers_are_read_without_page_numbers_or_unused_ones(text_of):
    word = add(docx.Document(), run("Body"))
    section = word.sections[0]
    section.footer.paragraphs[0].text, section.first_page_footer.paragraphs[0].text = "HT-2031", "switched off"
    section.footer.add_paragraph("- 1 -")
    assert text_of(word) == "Body\nHT-2031"


def test_notes_are_numbered_and_uncited_ones_left_out(text_of):
    word = add(docx.Document(), run("Fee 35") + '<w:r><w:footnoteReference w:id="7"/></w:r>')
    notes = "".join(
        f'<w:footnote w:id="{n}"><w:p>{run(text)}</w:p></w:footnote>' for n, text in [(6, "x"), (7, " net")]
    )
    link(word, "footnotes.xml", "footnotes", f"<w:footnotes {NS}>{notes}</w:footnotes>")
    assert text_of(word) == "Fee 35¹\n¹ net"


def test_a_merged_cell_belongs_to_every_row_and_a_header_may_have_an_empty_cell(text_of):
    word = docx.Document()
    table = word.add_table(4, 3)
    table.cell(1, 0).merge(table.cell(2, 0))
    table.cell(3, 0).merge(table.cell(3, 1))
    for (row, column), text in {(0, 1): "item", (0, 2): "kg", (1, 0): "Acme", (3, 0): "Total", (3, 2): "3"}.items():
        table.cell(row, column).text = text
    for row in (1, 2):
        table.cell(row, 1).text, table.cell(row, 2).text = "ab"[row - 1], str(row)
    assert text_of(word) == " | item | kg\nAcme | a | 1\nAcme | b | 2\nTotal |  | 3"


def test_a_page_that_a_program_embedded_is_read(text_of):
    word = docx.Document()
    key = link(word, "chunk.html", "aFChunk", "<p>Order <b>7</b>")
    word.element.body[-1].addprevious(parse_xml(f'<w:altChunk {NS} r:id="{key}"/>'))
    assert text_of(word) == "Order 7"


def test_strict_open_xml(tmp_path):
    word = docx.Document()
    word.add_paragraph("Order 77123", "List Number")
    word.save(tmp_path / "a.docx")
    assert read_document(as_strict(tmp_path / "a.docx")).text == "1. Order 77123"
