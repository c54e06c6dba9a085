"""Reading back the workbook that a batch wrote, after a person has corrected it."""

import json
from pathlib import Path

import pytest
from openpyxl import load_workbook

from tests.batch.invoices import CHAIRS, LAMPS, LIGHT, TEXTS, VALUES, Bill, bills
from tests.documents.samples import text_page, write_pdf
from workflows.documents import writing
from workflows.learn.dataset import DatasetReader
from workflows.shape.kinds import shape_of


@pytest.fixture(scope="module")
def batch():
    return bills()


def read(file):
    reader = DatasetReader(shape_of(Bill))
    reader.read(file)
    return [Bill.model_validate(example.expected) for example in reader.examples.values()], "".join(
        reader.problems + reader.unread
    )


@pytest.fixture
def after(batch, tmp_path):
    """The first bill's lines and the problems, after an edit to its cell of JSON and to cells of the sheet "lines"."""

    def edit(in_cell=None, change=lambda sheet: None, **on_sheet):
        book = load_workbook(file := batch.save(tmp_path / "bills.xlsx"))
        if in_cell is not None:
            book["Results"]["G2"] = json.dumps(in_cell)
        for place, value in on_sheet.items():
            book["lines"][place] = value
        change(book["lines"])
        book.save(file)
        found, problems = read(file)
        return problems or found[0].lines

    return edit


def lines(*items):
    return Bill.model_validate(VALUES[0] | {"lines": items}).lines


@pytest.mark.parametrize("suffix", [".xlsx", ".csv", ".parquet"])
def test_an_untouched_table_gives_the_values_back(batch, tmp_path, suffix):
    assert read(batch.save(tmp_path / f"bills{suffix}")) == ([row.value for row in batch], "")


@pytest.mark.parametrize(
    ("in_cell", "on_sheet", "expected"),
    [
        (None, {"E3": 31.25}, [LAMPS, LIGHT | {"amount": "31.25"}]),
        (None, {"E3": "¥1,031.25"}, [LAMPS, LIGHT | {"amount": "1031.25"}]),
        ([LAMPS], {}, [LAMPS]),
        ([LAMPS, LIGHT | {"amount": "31.00"}], {"E3": 31}, [LAMPS, LIGHT | {"amount": "31"}]),
        ([LAMPS | {"count": 3}, LIGHT], {"E3": 31}, [LAMPS | {"count": 3}, LIGHT | {"amount": "31"}]),
        (None, {"A5": 1, "C5": "desk", "E5": 9}, [LAMPS, LIGHT, {"text": "desk", "count": None, "amount": "9"}]),
    ],
)
def test_an_edit_in_either_place_counts(after, in_cell, on_sheet, expected):
    assert after(in_cell, **on_sheet) == lines(*expected)


@pytest.mark.parametrize(
    ("in_cell", "on_sheet", "message"),
    [
        ([LAMPS, LIGHT | {"amount": "32"}], {"E3": 31}, 'amount is "32" in the cell, but "31" on line 3 of the sheet'),
        ([LAMPS], {"E3": 31}, "the two disagree"),
        ([LIGHT, LAMPS], {"D2": 5}, "the two disagree"),
        (None, {"E5": 1235.5}, "line 5, has no number in tenon_row"),
        (None, {"E3": "1,250"}, "1250 or 1.250"),
        (None, {"E1": "sum"}, 'has lost its column "amount"'),
    ],
)
def test_what_is_not_clear_is_an_error(after, in_cell, on_sheet, message):
    assert message in after(in_cell, **on_sheet)


def test_a_deleted_row_is_an_edit(after):
    assert after(change=lambda sheet: sheet.delete_rows(2)) == lines(LIGHT)


def test_sorting_and_filtering_are_no_edits(after):
    def sort_and_filter(sheet):
        sheet.move_range("A2:E2", rows=3)
        sheet.row_dimensions[3].hidden = sheet.parent["Results"].row_dimensions[2].hidden = True

    assert after([LAMPS, LIGHT, LAMPS], sort_and_filter) == lines(LAMPS, LIGHT, LAMPS)


def test_a_renamed_sheet_is_not_passed_over(after):
    assert 'no sheet "lines"' in after(change=lambda sheet: setattr(sheet, "title", "mine"))


def test_a_list_that_is_too_long_for_its_cell_is_read_from_the_sheet(batch, tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "MAX_CELL_CHARACTERS", 90)
    file = batch.save(tmp_path / "bills.xlsx")
    assert load_workbook(file)["Results"]["G2"].value.endswith("…")
    assert [bill.lines for bill in read(file)[0]] == [lines(LAMPS, LIGHT), lines(CHAIRS)]


@pytest.mark.parametrize("suffix", [".xlsx", ".csv"])
def test_results_from_documents_are_read_with_those_documents(tmp_path, monkeypatch, suffix):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    Path("in/1.txt").write_text(TEXTS[0], "utf-8")
    write_pdf(Path("in/2.pdf"), text_page(TEXTS[1]))
    batch = bills(Path("in"))
    file = batch.save(tmp_path / f"bills{suffix}")
    monkeypatch.chdir("in")
    assert read(file) == ([row.value for row in batch], "")
    Path("2.pdf").unlink()
    assert "line 3, is about a file that cannot be read: in/2.pdf is not there" in read(file)[1]
