"""Several documents in one file."""

import asyncio
import json
import re
from itertools import accumulate

import pytest

from tests.documents.samples import text_page, write_pdf
from workflows.cli.extract import main
from workflows.documents import Document
from workflows.extract import aextract_many, extract, extract_many
from workflows.extract.split.boundaries import page_ranges
from workflows.llm import ScriptedLLM
from workflows.llm.registry import wrapping_backends

FIELDS = "number:verbatim"


def invoice(number, total="90.00"):
    return f"Acme Ltd\nInvoice No. {number}\nDate: 2024-04-19\nPaper {total}\nTotal {total}"


def receipt(shop, total):
    return f"{shop}\n12 High Street\n19/04/2024 12:30\nCoffee {total}\nTOTAL {total}"


@pytest.mark.parametrize(
    ("pages", "firsts"),
    [
        ([invoice("A-101"), invoice("A-102"), invoice("A-103")], [1, 2, 3]),
        ([invoice("A-101"), "Terms and conditions\nPay within 30 days.", "", invoice("A-102")], [1, 4]),
        ([invoice("A-101") + "\nPage 1 of 2", invoice("A-102") + "\nPage 2 of 2"], [1, 2]),
        (["Lease\nPage 1 of 2", "Rent\nPage 2 of 2", "Loan\nPage 1 of 1"], [1, 3]),
        ([receipt("Corner Cafe", "3.20"), receipt("Corner Cafe", "4.10"), receipt("Deli", "9.99")], [1, 2, 3]),
        (["电子发票\n发票号码：24110001\n价税合计 ¥5.00", "电子发票\n发票号码：24110002\n价税合计 ¥5.00"], [1, 2]),
        (["Invoice # | Date\n7001 | 2024-04-19", "Invoice # | Date\n7002 | 2024-04-19"], [1, 2]),
        (["Order No. 555\n2024-04-01\nTotal 90.00", invoice("A-101") + "\nOrder No. 555"], [1, 2]),
        ([invoice("A-101"), invoice("A-101")], [1, 2]),
        # One document.
        ([invoice("A-101", "10.00"), invoice("A-101", "20.00"), invoice("A-1O1", "30.00")], [1]),
        ([invoice("A-101") + "\nPage 1 of 1", "Terms and conditions\nPage 1 of 2", "More\nPage 2 of 2"], [1]),
        ([invoice("A-101"), "Acme Ltd\nDetails\n2024-04-02 Paper 90.00\nTotal 90.00"], [1]),
        ([invoice("A-101"), "Notes\nThis replaces invoice A-099 of 2024-03-01."], [1]),
        (["Invoice 101 5.00\nInvoice 102 5.00\nInvoice 103 5.00", "Invoice 104 5.00\nTotal 20.00"], [1]),
        (["Chapter 1\nIt began in May 2020.", "Chapter 2\nIt cost 5.00 in total."], [1]),
    ],
)
def test_where_documents_begin(pages, firsts):
    starts = tuple(accumulate((len(page) + 1 for page in pages[:-1]), initial=0))
    assert [pages.start for pages in page_ranges(Document("\n".join(pages), starts))] == firsts


@pytest.fixture
def joined(tmp_path):
    pages = [invoice("A-101"), "Terms and conditions\nPay in 30 days.", invoice("A-102"), invoice("A-103")]
    return write_pdf(tmp_path / "joined.pdf", *(text_page(*page.splitlines()) for page in pages))


def clerk():
    return ScriptedLLM(lambda messages: json.dumps({"number": re.search(r"A-\d+", messages[-1].content)[0]}))


def test_a_file_with_several_documents_goes_to_review(joined):
    [reason] = extract(joined, FIELDS, llm=clerk()).review_reasons
    assert "3 documents, on pages 1-2, 3, 4" in reason.message


def test_a_schema_of_lists_expects_several_documents(joined):
    assert not extract(joined, "numbers:list", llm=ScriptedLLM(['{"numbers": ["A-101"]}'])).needs_review


def test_split_gives_a_row_for_each_document(joined, tmp_path):
    single = write_pdf(tmp_path / "single.pdf", text_page(*invoice("A-104").splitlines()))
    (tmp_path / "torn.pdf").write_bytes(b"%PDF-1.4 torn")
    *rows, torn = extract_many(tmp_path, FIELDS, llm=clerk(), split=True)
    assert [(row.id, row.value["number"], row.needs_review) for row in rows] == [
        (f"{joined}#page=1-2", "A-101", False),
        (f"{joined}#page=3", "A-102", False),
        (f"{joined}#page=4", "A-103", False),
        (str(single), "A-104", False),
    ]
    source = rows[1].sources["/number"]
    assert (source.page, source.rectangles[0].page, rows[1].file) == (3, 3, str(joined))
    assert "torn.pdf" in torn.error


def test_a_split_batch_goes_on_from_its_checkpoint(joined, tmp_path):
    options = {"split": True, "checkpoint": tmp_path / "done.jsonl"}
    first = extract_many(joined, FIELDS, llm=clerk(), **options)
    again = asyncio.run(aextract_many([joined], FIELDS, llm=ScriptedLLM([]), **options))
    assert [row.value for row in again] == [row.value for row in first] == [{"number": f"A-10{n}"} for n in (1, 2, 3)]


def test_a_split_series_keeps_its_labels(joined):
    pandas = pytest.importorskip("pandas")
    frame = extract_many(pandas.Series([joined, "A-7"], ["x", "y"]), FIELDS, llm=clerk(), split=True).to_pandas()
    assert list(frame.index) == ["x#page=1-2", "x#page=3", "x#page=4", "y"]


def test_the_command_splits(joined, capsys):
    with wrapping_backends(lambda backend: clerk().backend):
        assert main([str(joined), "--fields", FIELDS, "--split", "--no-record"]) == 0
    rows = list(map(json.loads, capsys.readouterr().out.splitlines()))
    assert [row["id"].partition("#")[2] for row in rows] == ["page=1-2", "page=3", "page=4"]
