import csv
import datetime
import re
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import Workbook, load_workbook

from workflows.core.errors import InputError, MissingExtraError
from workflows.documents.formats import delimited
from workflows.documents.tables import is_table, read_rows
from workflows.documents.writing import delimited_line, new_workbook


def rows_of(tmp_path, content, name="a.csv", encoding="utf-8"):
    (tmp_path / name).write_bytes(content.encode(encoding))
    return list(read_rows(tmp_path / name, column="text"))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "gbk", "utf-16"])
@pytest.mark.parametrize(
    "content",
    [
        'id,text\r\n1,"没发货, 急"\r\n2,ok\r\n',
        "ID;Text\n1;没发货, 急\n\n;\n2;ok",
        "id\ttext\t\r1\t没发货, 急\t\r2\tok\t\r",
        '```csv\nid,text\n1,"没发货, 急"\n2,ok\n```\n',
        "sep=|\nid|text\n1|没发货, 急\n2|ok\n",
        'Tickets, March\n\n id , text \n1, "没发货, 急"\n2, ok\n',
        'id,text\n1,"没发货, 急"\nid,text\n2,ok\n',
    ],
)
def test_csv_as_people_save_it(tmp_path, content, encoding):
    rows = rows_of(tmp_path, content, encoding=encoding)
    assert [(row.get("id"), row.get("text"), row.error) for row in rows] == [
        ("1", "没发货, 急", None),
        ("2", "ok", None),
    ]


def test_one_column_keeps_its_commas_and_its_empty_cells(tmp_path):
    rows = rows_of(tmp_path, 'text\nlate, again; why\n""\n"two\nlines"\nlast\n')
    assert [(row.line, row.get("text")) for row in rows] == [
        (2, "late, again; why"),
        (3, ""),
        (4, "two\nlines"),
        (6, "last"),
    ]


def test_a_bad_row_carries_its_error_and_swallows_no_other(tmp_path):
    rows = rows_of(tmp_path, 'id,text\n1,"open\n2,fine\n3,a,b\n4,"Fast" they said\n5\n')
    assert [row.get("id") for row in rows] == ["1", "2", "3", "4", "5"]
    assert "line 2, has a quote that is not closed" in rows[0].error
    assert "line 4, has 3 cells but the header has 2" in rows[2].error
    assert [(row.get("text"), row.error) for row in rows[3:]] == [('"Fast" they said', None), (None, None)]


def test_columns_without_a_name_or_with_the_same_one_are_kept(tmp_path):
    assert rows_of(tmp_path, ",text,text\n0,a,b\n")[0].cells == {"column 1": "0", "text": "a", "text (3)": "b"}


def test_a_cell_longer_than_the_csv_modules_default_limit(tmp_path):
    assert len(rows_of(tmp_path, f"id,text\n1,{'x' * 200_000}\n")[0].get("text")) == 200_000


@settings(max_examples=80, derandomize=True, deadline=None)
@given(st.lists(st.text('ab ,;\t|"\n退', min_size=1).map(str.strip), min_size=1, max_size=6), st.sampled_from(",;\t"))
def test_whatever_the_csv_module_writes_is_read_back(tmp_path_factory, texts, separator):
    file = tmp_path_factory.getbasetemp() / "round.csv"
    with file.open("w", newline="", encoding="utf-8") as out:
        csv.writer(out, delimiter=separator).writerows([("id", "text"), *enumerate(texts)])
    assert [row.get("text") for row in read_rows(file, column="text")] == texts


def test_jsonl_rows(tmp_path):
    rows = rows_of(tmp_path, '{"Text": "a"}\n"b"\n{bad\n7\n', "a.jsonl")
    assert [row.get("text") for row in rows] == ["a", "b", None, None]
    assert "line 3, is not JSON" in rows[2].error
    assert "line 4, is not a JSON object" in rows[3].error


def test_xlsx_finds_its_sheet_and_header(tmp_path, caplog):
    book = Workbook()
    book.active.append(["Read me"])
    for title in ("March", "April"):
        sheet = book.create_sheet(title)
        for row in (["Tickets"], [], ["id", "Text"], [7, title, "a note"]):
            sheet.append(row)
        sheet["A4"].number_format = "0000"
    book.save(file := tmp_path / "a.xlsx")
    (row,) = read_rows(file, column="text")
    assert (row.line, row.cells) == (4, {"id": "0007", "Text": "March", "column 3": "a note"})
    assert "not April" in caplog.text
    assert next(read_rows(file, column="text", sheet="april")).get("text") == "April"
    with pytest.raises(InputError, match=r'no sheet "May" \(it has: Sheet, March, April\)'):
        next(read_rows(file, sheet="May"))


def test_formulas_stay_text_in_csv():
    line = delimited_line(["=1+1", " @x", "+8613800138000", "-2+3", "-5", -5, ["甲"], None])
    assert next(csv.reader([line])) == ["'=1+1", "' @x", "'+8613800138000", "'-2+3", "-5", "-5", '["甲"]', ""]


def test_a_workbook_keeps_text_as_text(tmp_path, caplog):
    texts = ["=1+1", "#N/A", "007", "bell\x07", "_x0041_", "退款"]
    day = datetime.datetime(2025, 3, 1)
    with new_workbook(file := tmp_path / "a.xlsx") as book:
        sheet = book.add_sheet("Results", ["text", "n"])
        for row in [*([text, day] for text in texts), ["x" * 40_000, 10**17 + 1]]:
            sheet.append(row)
    assert {cell.data_type for cell in load_workbook(file).active["A"]} == {"s"}
    *rows, last = read_rows(file, column="text")
    assert [row.cells for row in rows] == [{"text": text, "n": day} for text in texts]
    assert (len(last.get("text")), last.get("n")) == (32_767, "100000000000000001")
    assert "cut at Excel's limit" in caplog.text


def test_without_the_column_the_real_header_is_still_the_one_to_show(tmp_path):
    assert list(rows_of(tmp_path, "Tickets\nid,body\n1,a\n")[0].cells) == ["id", "body"]
    assert list(rows_of(tmp_path, "body\nlate, again\nfine\n")[0].cells) == ["body"]


@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
@pytest.mark.parametrize(
    ("content", "lines"),
    [
        ('[{"text": "a"},"b"]', [1, 1]),
        ('```json\n["a", // first\n"b"]\n```', [2, 3]),
        ('\n[\n\n {\n  "text": "a"\n },\n "b",\n]\n', [4, 7]),
    ],
)
def test_a_json_array_is_taken_where_jsonl_is(tmp_path, name, content, lines):
    rows = rows_of(tmp_path, content, name)
    assert [(row.line, row.get("text")) for row in rows] == list(zip(lines, "ab", strict=True))
    assert is_table(tmp_path / name)


@pytest.mark.parametrize("ending", ['{"text": oops}, "c"]', '"b" "c"]', '{"text": "cu'])
def test_a_damaged_json_array_gives_the_rows_before_the_damage(tmp_path, ending):
    first, *_, last = rows_of(tmp_path, '["a",\n' + ending, "a.json")
    assert first.get("text") == "a"
    assert re.search("line 2, is not JSON.*rest of the file was not read", last.error)


@pytest.mark.parametrize("content", ['{\n "text": "a"\n}', '[{"sku": 1}]', "[]", ""])
def test_other_json_is_a_text_unless_a_column_is_named(tmp_path, content):
    (file := tmp_path / "a.json").write_text(content)
    assert (is_table(file), is_table(file, "sku")) == (False, True)


def test_a_header_may_end_in_an_empty_cell(tmp_path):
    full, short, long = rows_of(tmp_path, "id,text,\n1,a,5\n2,b\n3,c,d,e\n")
    assert (full.cells, full.error, short.error) == ({"id": "1", "text": "a", "column 3": "5"}, None, None)
    assert "has 4 cells" in long.error


def test_stray_quotes_make_no_line_be_read_more_than_twice(monkeypatch):
    reads, reader = [], csv.reader
    monkeypatch.setattr(
        csv, "reader", lambda lines, **options: reader((reads.append(1) or one for one in lines), **options)
    )
    assert len(list(delimited._split(['1","a\n'] * 500, ","))) == 500
    assert len(reads) <= 1_000


def test_parquet_rows(tmp_path, monkeypatch):
    pyarrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    columns = {"Text": ["退款".encode(), None], "n": [1.5, float("nan")], "__index_level_0__": [4, 9]}
    parquet.write_table(pyarrow.table(columns), file := tmp_path / "a.parquet")
    assert [row.cells for row in read_rows(file)] == [{"Text": "退款", "n": 1.5}, {"Text": None, "n": None}]
    file.write_bytes(file.read_bytes()[:-9])
    with pytest.raises(InputError, match="is damaged"):
        next(read_rows(file))
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(MissingExtraError, match=r"\[parquet\]"):
        next(read_rows(file))
