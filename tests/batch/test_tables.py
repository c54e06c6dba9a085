"""A batch as a workbook, a Parquet file and a typed DataFrame."""

import json
from datetime import date, datetime
from decimal import Decimal

import pandas as pd
import pyarrow.parquet
import pytest
from openpyxl import load_workbook

from tests.batch.invoices import TEXTS, VALUES, bills
from tests.documents.samples import text_page, write_pdf
from workflows.batch.tables.writing import write_table
from workflows.documents import writing
from workflows.extract import UsageError, extract_many
from workflows.llm import ScriptedLLM

FIELDS = ["number", "issued", "status", "total", "lines"]
STATUS = ["tenon_confidence", "tenon_review", "tenon_error"]


@pytest.fixture(scope="module")
def batch():
    return bills([*TEXTS, None])


def batch_of(properties, *values):
    llm = ScriptedLLM(map(json.dumps, values))
    return extract_many(["A text"] * len(values), {"type": "object", "properties": properties}, llm=llm, concurrency=1)


def tinted(sheet):
    return [cell.coordinate for row in sheet for cell in row if cell.fill.fill_type]


def test_a_workbook_has_typed_cells_and_a_sheet_of_records(batch, tmp_path):
    book = load_workbook(batch.save(tmp_path / "bills.xlsx"))
    header, first, _, failed = book["Results"].values
    assert list(header) == ["id", "text", *FIELDS, *STATUS, "tenon_row"]
    assert first[2:6] == ("007", datetime(2025, 3, 4), "open", 1230.5)
    assert (json.loads(first[6]), book["Results"]["F2"].number_format) == (VALUES[0]["lines"], "#,##0.00")
    assert failed[-3:] == (True, "The text is empty.", 3)
    assert list(book["lines"].values) == [
        ("tenon_row", "tenon_item", "text", "count", "amount"),
        (1, 1, "lamps", 2, 1200.5),
        (1, 2, "台灯", 1, 30),
        (2, 1, "chairs", None, 5),
    ]
    assert [sheet.title for sheet in book if sheet.sheet_state == "visible"] == ["Results", "lines"]


def test_a_workbook_shows_evidence_doubts_and_choices(tmp_path):
    write_pdf(pdf := tmp_path / "bill.pdf", text_page("A cover"), text_page(TEXTS[1]))
    book = load_workbook(bills([TEXTS[0], pdf]).save(tmp_path / "bills.xlsx"))
    results, lines = book["Results"], book["lines"]
    assert (results["C3"].comment.text, lines["C4"].comment.text) == tuple(
        f'"{quote}" (page 2, confidence 1.00)' for quote in ("008", "chairs")
    )
    assert (tinted(results), tinted(lines)) == (["G2", "I2"], ["E3"])
    assert "0.2" in lines["E3"].comment.text
    (rule,) = results.data_validations.dataValidation
    assert (rule.formula1, "E2" in rule.sqref) == ('"open,paid"', True)


def test_what_excel_would_change_or_refuse_stays_as_it_is(tmp_path):
    records = {"type": "array", "items": {"properties": {"a": {}}}}
    properties = {"code": {"enum": ["007", "a,b", "=1"]}, "sum": {"type": "string", "format": "decimal"}}
    properties |= {"born": {"type": "string", "format": "date"}, "a/b:c": records, "results": records, "tenon": records}
    value = {"code": "=1", "sum": "1234567890123456.78", "born": "1850-01-02", "tenon": [{"a": "=1+1"}]}
    book = load_workbook(batch_of(properties, value).save(tmp_path / "odd.xlsx"))
    assert [(cell.value, cell.data_type) for cell in book["Results"][2][2:5]] == [
        (one, "s") for one in list(value.values())[:3]
    ]
    assert book.sheetnames == ["Results", "a_b_c", "results 2", "tenon 2", "tenon", "tenon choices"]
    assert book["tenon 2"]["C2"].data_type == "s"
    assert book["Results"].data_validations.dataValidation[0].formula1 == "'tenon choices'!$A$2:$A$4"
    assert [cell.value for cell in book["tenon choices"]["A"][1:]] == properties["code"]["enum"]


def test_notes_stop_at_their_limit_with_a_warning(batch, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(writing, "MAX_NOTES", 2)
    book = load_workbook(batch.save(tmp_path / "bills.xlsx"))
    assert sum(cell.comment is not None for sheet in book for row in sheet for cell in row) == 2
    assert "Only the first 2 notes" in caplog.text


def test_parquet_has_typed_columns(batch, tmp_path):
    table = pyarrow.parquet.read_table(batch.save(tmp_path / "bills.parquet"))
    first = table.to_pylist()[0]
    assert table.column_names == ["id", "text", *FIELDS, *STATUS]
    assert (first["issued"], first["total"]) == (date(2025, 3, 4), Decimal("1230.50"))
    assert first["lines"][1] == {"text": "台灯", "count": 1, "amount": Decimal("30.00")}


def test_parquet_holds_as_text_what_has_no_one_type(tmp_path):
    properties = {"big": {"type": "integer"}, "any": {}, "free": {"type": "object"}, "none": {"type": "integer"}}
    batch = batch_of(properties, {"big": 2**70, "any": 1, "free": {"a": 1}}, {"big": 1, "any": "x", "free": {"b": 2}})
    table = pyarrow.parquet.read_table(batch.save(tmp_path / "odd.parquet"))
    assert table.select(["big", "any", "free"]).to_pydict() == {
        "big": [str(2**70), "1"],
        "any": ["1", "x"],
        "free": ['{"a": 1}', '{"b": 2}'],
    }
    assert table["none"].type == "int64"


def test_to_pandas_can_type_its_columns(batch):
    plain, typed = batch.to_pandas(), batch.to_pandas(typed=True)
    assert list(plain.columns) == list(typed.columns) == [*FIELDS, *STATUS]
    assert (plain.issued[0], plain.total[0]) == ("2025-03-04", "1230.50")
    assert (typed.issued[0], typed.issued.dt.year[0]) == (pd.Timestamp("2025-03-04"), 2025)
    assert (typed.total.sum(), list(typed.status.cat.categories)) == (Decimal("1230.50"), ["open", "paid"])
    assert batch_of({"n": {"type": "integer"}}, {}).to_pandas(typed=True).n.dtype == "Int64"


def test_save_replaces_a_file_only_when_told_to(batch, tmp_path):
    (file := tmp_path / "bills.jsonl").write_text("mine")
    for path, message in [(file, "already exists"), (tmp_path / "a.doc", "must end in"), ("no/a.csv", "no folder")]:
        with pytest.raises(UsageError, match=message):
            batch.save(path)
    assert file.read_text() == "mine"
    lines = batch.save(file, overwrite=True).read_text(encoding="utf-8").splitlines()
    assert [json.loads(line)["value"] for line in lines] == [*VALUES, None]
    assert list(tmp_path.iterdir()) == [file]


def test_a_late_row_still_settles_a_parquet_columns_type(tmp_path, monkeypatch):
    monkeypatch.setattr("workflows.batch.tables.arrow._GROUP_ROWS", 1)
    cells = [{"empty": None, "number": 1, "mixed": 1}, {"empty": 2, "number": 1.5, "mixed": "x"}]
    batch = batch_of({"big": {"type": "integer"}}, {"big": 1}, {"big": 2**70})
    write_table(tmp_path / "a.parquet", batch._shape, zip(cells, batch._plain_rows(), strict=True), cells[0])
    assert pyarrow.parquet.read_table(tmp_path / "a.parquet", columns=[*cells[0], "big"]).to_pydict() == {
        "empty": [None, 2],
        "number": [1.0, 1.5],
        "mixed": ["1", "x"],
        "big": ["1", str(2**70)],
    }
