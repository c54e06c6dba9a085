import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.documents.samples import at, headings, write_pdf
from workflows.core.errors import InputError
from workflows.documents import read_document
from workflows.documents.document import page_at
from workflows.documents.formats import markdown
from workflows.documents.reading import files_in


def test_markdown_is_kept_and_only_real_headings_count(tmp_path):
    text = "---\ntitle: x\n---\n# 总则\n\n```\n# a comment\n```\n\nLeave\n-----\n"
    (tmp_path / "a.MD").write_text(text)
    document = read_document(tmp_path / "a.MD")
    assert document.text == text
    assert headings(document) == [(1, "总则"), (2, "Leave")]
    assert page_at(document, 3) is None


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
        ("a.pptx", b"PK\x03\x04 cut", "is not PPTX"),
        ("a.xlsx", b"\xd0\xcf\x11\xe0....", "password"),
        ("a.xls", b"\xd0\xcf\x11\xe0....", "is not XLS"),
        ("a.ods", b"plain", "is not ODS"),
        ("a.msg", b"plain", "is not MSG"),
        ("a.eml", b"plain words", "has no headers"),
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


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("# C# ##\n#tag\n    # code\n####### seven", [(1, "C#")]),
        ("- item\n---\n\n> quote\n===\n\n---\n---", []),
        ("````\n```\n# code\n````\n## After", [(2, "After")]),
        ("1. ~~~\n   # code\n   ~~~\n<!--\n# old\n-->\nTitle\n=", [(1, "Title")]),
    ],
)
def test_markdown_headings(text, expected):
    assert headings(markdown.read_markdown(text)) == expected


def test_a_text_that_is_too_long_is_refused_before_it_is_parsed(tmp_path, monkeypatch):
    monkeypatch.setattr(markdown, "read_markdown", pytest.fail)
    (tmp_path / "a.md").write_text("# 总则\n" * 30)
    with pytest.raises(InputError, match=r"a\.md has more text than the limit of 100 characters"):
        read_document(tmp_path / "a.md", max_characters=100)


def test_a_pdf_that_is_too_long_is_refused_before_its_later_pages_are_read(tmp_path, monkeypatch):
    from workflows.documents.formats.pdf import reader

    pages, read_page = [], reader.read_page
    monkeypatch.setattr(reader, "read_page", lambda page: pages.append(page) or read_page(page))
    with pytest.raises(InputError, match="limit of 15 characters"):
        read_document(write_pdf(tmp_path / "a.pdf", *[at(50, 700, "ten letter")] * 9), max_characters=15)
    assert len(pages) == 2


def test_the_content_decides_the_format_and_a_document_pickles(tmp_path):
    document = read_document(write_pdf(tmp_path / "download.doc", at(50, 700, "Order 7")))
    assert pickle.loads(pickle.dumps(document)).text == "Order 7"


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.text("# \n`~-=<!>a\t"))
def test_markdown_headings_start_at_a_line(text):
    assert all(text[: heading.start][-1:] in ("", "\n") for heading in markdown.read_markdown(text).headings)
