"""What Excel will do with the cells of a saved workbook."""

import json

import openpyxl
import pytest

from workflows.documents.writing import MAX_CELL_CHARACTERS, is_cut, new_workbook
from workflows.extract import extract_many
from workflows.llm import ScriptedLLM


def saved(tmp_path, value, fields):
    extract_many(["a text"], fields, llm=ScriptedLLM([json.dumps(value)])).save(tmp_path / "out.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx")["Results"]
    return sheet, {title.value: cell for title, cell in zip(*sheet.iter_rows(max_row=2), strict=True)}


def test_a_text_field_keeps_what_is_typed_even_in_an_empty_cell(tmp_path):
    sheet, cells = saved(tmp_path, {"number": "007", "other": None, "count": 3}, "number:str, other:str, count:int")
    assert [cells[name].number_format for name in ("number", "other", "count")] == ["@", "@", "General"]
    assert sheet.column_dimensions[cells["other"].column_letter].number_format == "@"


@pytest.mark.parametrize("text", ["ab" * 20_000, "a\rb" * 9_000, "😀" * 17_000], ids=["plain", "escaped", "wide"])
def test_a_cell_that_is_cut_says_so(tmp_path, text):
    with new_workbook(tmp_path / "out.xlsx") as book:
        book.add_sheet("a", ["text"]).append([text])
    cell = openpyxl.load_workbook(tmp_path / "out.xlsx")["a"]["A2"]
    assert is_cut(cell.value) and len(cell.value) <= MAX_CELL_CHARACTERS
    assert cell.comment.text.startswith("Cut: ")
