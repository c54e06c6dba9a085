import docx
import pytest
from docx.oxml import parse_xml

from tests.documents.samples import SCAN, text_page, write_pdf
from workflows.core.errors import InputError
from workflows.documents import ocr
from workflows.documents.formats.office.word_numbering import spell
from workflows.documents.reading import files_in, read_document

NS = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'


@pytest.fixture
def no_ocr(monkeypatch):
    monkeypatch.setattr(ocr, "ocr_available", lambda: False)


def headings(document):
    assert all(heading.text in document.text[heading.start :].partition("\n")[0] for heading in document.headings)
    return [(heading.level, heading.text) for heading in document.headings]


def test_markdown_is_kept_and_only_real_headings_count(tmp_path):
    text = "---\ntitle: x\n---\n# 总则\n\n```\n# a comment\n```\n\nLeave\n-----\n"
    (tmp_path / "a.MD").write_text(text)
    document = read_document(tmp_path / "a.MD")
    assert document.text == text
    assert headings(document) == [(1, "总则"), (2, "Leave")]
    assert document.page_at(3) is None


def test_html_becomes_what_a_reader_sees(tmp_path):
    (tmp_path / "a.html").write_text(
        "<style>p{}</style><script>let a = '<p>x</p>'</script><h2>Fees &amp; <b>costs</b></h2><!-- no -->"
        "<p>四川省\n 成都市<p>one\n two<br>three<table><tr><td><p>A</p><td>5<tr><td>B<td>6</table><pre>a\n  b</pre>"
    )
    document = read_document(tmp_path / "a.html")
    assert document.text == "Fees & costs\n四川省成都市\none two\nthree\nA | 5\nB | 6\na\n  b"
    assert headings(document) == [(2, "Fees & costs")]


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
    assert [spell(n, "chineseCounting") for n in (10, 14, 20, 105, 110)] == [
        "十",
        "十四",
        "二十",
        "一百零五",
        "一百一十",
    ]
    assert [spell(49, "upperRoman"), spell(27, "lowerLetter")] == ["XLIX", "aa"]


def test_pdf_pages_with_a_blank_one_between(tmp_path):
    document = read_document(write_pdf(tmp_path / "a.pdf", text_page("first", "- 1 -"), "", text_page("third")))
    assert document.text.split() == ["first", "third"]
    assert [document.page_at(document.text.index(word)) for word in ("first", "third")] == [1, 3]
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
    monkeypatch.setattr(ocr, "read_scan", lambda path, pages: {page: f"seen {page}" for page in pages})
    document = read_document(write_pdf(tmp_path / "a.pdf", text_page("first"), SCAN))
    assert (document.text, document.unread_pages, document.page_at(7)) == ("first\nseen 2", (), 2)


def test_real_laws_have_their_articles_at_line_starts_and_whole_sentences(shared):
    for file in (shared / "data/policy/files").iterdir():
        lines = [line.strip() for line in read_document(file).text.splitlines()]
        first = next(line for line in lines if line.startswith("第一条"))
        assert first.endswith("。"), file.name


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.txt", b" \r\n", "has no text"),
        ("a.pdf", b"%PDF-1.4 cut", "is damaged"),
        ("a.docx", b"plain", "is not DOCX"),
        ("a.docx", b"\xd0\xcf\x11\xe0....", "password"),
        ("a.doc", b"old", "Save it as DOCX"),
        ("gone.txt", None, "There is no file"),
    ],
)
def test_unreadable_files_say_why(tmp_path, name, data, message):
    if data is not None:
        (tmp_path / name).write_bytes(data)
    with pytest.raises(InputError, match=message):
        read_document(tmp_path / name)


def test_a_folder_in_natural_order_without_hidden_files(tmp_path, caplog):
    for name in ("10.txt", "2.TXT", "sub/1.md", ".git/x.txt", "~$open.docx", "a.zip"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert [file.name for file in files_in(tmp_path)] == ["2.TXT", "10.txt", "1.md"]
    assert "a.zip" in caplog.text
