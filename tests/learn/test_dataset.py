import datetime
import json
import random
import re

import pandas
import pytest
from openpyxl import load_workbook

from workflows.cli.extract import main as extract_command
from workflows.core.errors import UsageError
from workflows.learn.dataset import DatasetReader, TrainingExample, hold_back
from workflows.learn.methods.augmentation import QuoteSwapper
from workflows.llm import ScriptedLLM, registry
from workflows.shape.kinds import shape_of

FIELDS = "name:verbatim, floor:int, paid:bool, day:date, tags:list"
ROWS = [
    ("=Ada 住在3楼", {"name": "=Ada", "floor": 3, "paid": True, "day": "2025-03-14", "tags": ["红", "a, b"]}),
    ("room 8", {"name": "8", "floor": None, "paid": False, "day": None, "tags": []}),
    ("nothing", {"name": None, "floor": None, "paid": None, "day": None, "tags": []}),
]


def read(source, schema=FIELDS, **options):
    reader = DatasetReader(shape_of(schema), **options)
    reader.read(source)
    return reader


def pairs(reader):
    assert reader.problems == []
    return [(example.text, example.expected) for example in reader.examples.values()]


@pytest.fixture
def extracted(tmp_path, monkeypatch):
    """The table that the extract command writes. Its input has a column with a field's name."""

    def write(suffix):
        llm = ScriptedLLM([json.dumps(value) for _, value in ROWS])
        monkeypatch.setattr(registry, "named_backend", lambda name: llm.backend)
        (texts := tmp_path / "in.jsonl").write_text("\n".join(json.dumps({"text": t, "name": "x"}) for t, _ in ROWS))
        out = tmp_path / f"out{suffix}"
        assert extract_command([str(texts), "--fields", FIELDS, "--out", str(out), "--concurrency", "1"]) == 0
        return out

    return write


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx"])
def test_a_table_of_results_reads_back_as_it_was_written(extracted, suffix):
    assert pairs(read(extracted(suffix))) == ROWS


def test_cells_as_a_spreadsheet_leaves_them(extracted):
    book = load_workbook(file := extracted(".xlsx"))
    cells = {title.value: cell for title, cell in zip(book.active[1], book.active[3], strict=True)}
    typed = {"tenon_name": 8, "floor": "12", "paid": "是", "day": datetime.datetime(2025, 1, 2), "tags": "one\ntwo"}
    for name, value in typed.items():
        cells[name].value = value
    book.active.insert_rows(1)
    book.active["A1"] = "Checked in March"
    book.save(file)
    corrected = {"name": "8", "floor": 12, "paid": True, "day": "2025-01-02", "tags": ["one", "two"]}
    assert pairs(read(file))[1] == ("room 8", corrected)


def test_a_csv_as_a_chinese_excel_saves_it(tmp_path):
    (file := tmp_path / "t.csv").write_text("text,floor,day\n张伟住在三楼，明天到,３,2025/3/4\n", "utf-8-sig")
    assert pairs(read(file, "floor:int, day:date"))[0][1] == {"floor": 3, "day": "2025-03-04"}


def test_a_data_frame():
    assert pairs(read(pandas.DataFrame([{"text": text, **value} for text, value in ROWS]))) == ROWS


def test_a_failed_row_that_nobody_filled_in_is_no_example(tmp_path, caplog):
    (file := tmp_path / "t.csv").write_text("text;Name;tenon_error\nAda;Ada;it failed\nBob;;it failed\n")
    assert pairs(read(file, "name:verbatim")) == [("Ada", {"name": "Ada"})]
    assert "line 3, has no values" in caplog.text


def test_every_bad_example_is_reported_with_its_line(tmp_path):
    lines = [
        '{"text": "Ada", "expected": {"name": "Ada"}}',
        "",
        '{"text": "Bob", "expected": {"nme": "Bob"}}',
        '{"text": "Cy", "expected": {"floor": "high"}}',
        '{"text": "Di", "expec',
        '{"text": "Ed"}',
        '{"text": "Flo", "name": "", "floor": "", "paid": "", "day": "", "tags": "a; b"}',
    ]
    (file := tmp_path / "e.jsonl").write_text("\n".join(lines))
    with pytest.raises(UsageError) as raised:
        read(file).finish()
    causes = ['Is it "name"', "/floor", "is not JSON", "need a teacher", "no clear list in tags"]
    for number, (problem, cause) in enumerate(zip(str(raised.value).splitlines(), causes, strict=True), 3):
        assert f"e.jsonl, line {number}," in problem and cause in problem


def test_a_text_counts_once_and_a_persons_label_outranks_a_models():
    labels = [("a", None), ("b", None), ("c", "teacher")]
    lines = [{"text": "a b c", "expected": {"name": name}, "labelled_by": by} for name, by in labels]
    reader = read(lines, "name:verbatim")
    assert pairs(reader) == [("a b c", {"name": "b"})]
    with pytest.raises(UsageError, match="1 different examples; learning needs at least 10"):
        reader.finish()


def test_peoples_labels_are_held_back_first():
    examples = [
        TrainingExample(text=str(n), expected={}, reply={}, labelled_by=None if n < 4 else "teacher") for n in range(20)
    ]
    trained, held = hold_back(examples, 0.2, seed=1)
    assert sorted(one.text for one in held) == ["0", "1", "2", "3"] and len(trained) == 16


def test_an_augmented_example_is_still_true():
    schema = "who:verbatim, sum:quoted[int], late:bool"
    people = [("Ada", "3万", 30_000), ("Bob", "$2k", 2000), ("Eve Lee", "twelve", 12)]
    lines = [{"text": f"{who} owes {words}", "expected": {"who": who, "sum": sum}} for who, words, sum in people]
    lines.append({"text": "Ada owes 3万!", "expected": {"who": "Ada", "sum": 30_000, "late": True}})
    *examples, judged = read(lines, schema).examples.values()
    swapper = QuoteSwapper(shape_of(schema), examples, random.Random(0))
    augmented = list(filter(None, map(swapper.augmented, examples * 40)))
    assert all(text == "{who} owes {sum}".format(**reply) for text, reply in augmented)
    assert len({text for text, _ in augmented}) == 9
    assert not any(swapper.augmented(judged) for _ in range(20))


@pytest.mark.parametrize(
    ("cell", "problem"), [("03/04/2021", "2021-03-04 or 2021-04-03|2021-04-03 or 2021-03-04"), ("soon", "/day")]
)
def test_a_date_is_never_guessed(cell, problem):
    assert re.search(problem, read([{"text": "Then", "day": cell}], "day:date").problems[0])
