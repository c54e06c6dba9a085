"""InMasterList and NotRepeated."""

import json
import sqlite3
from contextlib import closing

import pytest
from pydantic import BaseModel

from workflows.extract import InMasterList, NotRepeated, UsageError, extract, extract_many
from workflows.llm import ScriptedLLM
from workflows.review import Reviewer
from workflows.runs import recording
from workflows.schemas import Verbatim

SUPPLIERS = {
    "Northwind Supplies Ltd": "S1",
    "Müller & Söhne GmbH": "S2",
    "北京华信科技有限公司": "S3",
    "Acme Ltd": "S4",
    "Acme Inc": "S5",
    "Station 21 Catering": "S6",
    "ABC Logistics Group": "S7",
    "Northwind": "S1",
}


@pytest.mark.parametrize(
    ("name", "id"),
    [
        ("NORTHWIND  SUPPLIES, LIMITED", "S1"),
        ("Northwind\nSupplies", "S1"),
        ("N0rthwind Supp1ies Ltd.", "S1"),
        ("Northwind Suplies", "S1"),
        ("Muller and Sohne", "S2"),
        ("北京华信科技", "S3"),
        ("北京 华信 科技有限责任公司", "S3"),
        ("ACME, Inc.", "S5"),
        ("Acme", None),
        ("Northwind Supplies GmbH", None),
        ("Southwind Supplies Ltd", None),
        ("南京华信科技有限公司", None),
        ("Station 27 Catering", None),
        ("ABD Logistics Group", None),
        ("", None),
    ],
)
def test_a_name_is_matched_loosely_but_not_with_another(name, id):
    assert InMasterList("seller", SUPPLIERS).id_of(name) == id


class Bill(BaseModel, frozen=True):
    seller: Verbatim | None
    number: Verbatim | None


def clerk():
    """It reads a text of two lines, the seller and the number."""

    def answer(messages):
        lines = [None if line == "?" else line for line in messages[-1].content.splitlines()]
        return json.dumps({"seller": lines[0], "number": lines[1]})

    return ScriptedLLM(answer)


def test_the_id_takes_the_names_place_and_keeps_its_source(tmp_path):
    table = tmp_path / "suppliers.csv"
    table.write_text("Our suppliers\n\nCode;Supplier\n007;Northwind Supplies Ltd\n008;Contoso\n")
    suppliers = InMasterList("seller", table, name_column="supplier", id_column="code")
    [row] = extract_many(["NORTHWIND SUPPLIES\nA-1"], Bill, llm=clerk(), validators=[suppliers])
    assert (row.value.seller, row.sources["/seller"].text, row.needs_review) == ("007", "NORTHWIND SUPPLIES", False)


@pytest.mark.parametrize(
    ("seller", "reason"),
    [
        ("Southwind Supplies", "the nearest is Northwind Supplies Ltd (S1)"),
        ("Acme", "fits several entries of the master list: Acme Ltd (S4), Acme Inc (S5)"),
        ("?", "it is null"),
    ],
)
def test_a_name_with_no_id_is_kept_for_review(seller, reason):
    result = extract(f"{seller}\nA-1", Bill, llm=clerk(), validators=InMasterList("seller", SUPPLIERS))
    assert (result.value.seller or "?", result.attempts) == (seller, 1)
    assert reason in str(*result.review_reasons)


def test_a_result_with_an_id_can_be_corrected_in_review(tmp_path):
    validators = [InMasterList("seller", SUPPLIERS), InMasterList("number", {"A-2": "A-2"})]
    with recording(store=tmp_path / "runs.db"):
        extract("ACME LTD\nA-1\nA-2", Bill, llm=clerk(), validators=validators)
    reviewer = Reviewer(store=tmp_path / "runs.db")
    [item] = reviewer.items()
    corrected = {"seller": "S4", "number": "A-2"}
    assert reviewer.correct(item.id, corrected).resolution["value"] == corrected
    assert reviewer.examples()[0]["expected"] == {"seller": "ACME LTD", "number": "A-2"}


def test_each_item_of_a_list_is_looked_up():
    value = {"lines": [{"name": "acme ltd"}, {"name": "northwind"}]}
    InMasterList("lines.name", SUPPLIERS, replace=False)(value, "")
    assert value["lines"][0] == {"name": "acme ltd"}
    InMasterList("lines.name", SUPPLIERS)(value, "")
    assert value == {"lines": [{"name": "S4"}, {"name": "S1"}]}


def test_a_list_or_a_field_that_cannot_be_meant_is_refused(tmp_path):
    (table := tmp_path / "suppliers.csv").write_text("code,name\n1,Acme\n")
    with pytest.raises(UsageError, match=r'no column "id" .* id_column='):
        InMasterList("seller", table)
    with pytest.raises(UsageError, match=r"missing\.csv"):
        InMasterList("seller", tmp_path / "missing.csv")
    with pytest.raises(UsageError, match='"vendor", but the value has only: seller, number'):
        extract("Acme\nA-1", Bill, llm=clerk(), validators=InMasterList("vendor", SUPPLIERS))


def repeats(tmp_path, **texts):
    """Extract these files in a new batch, and give the reasons for review by the file's name."""
    for name, text in texts.items():
        (tmp_path / f"{name}.txt").write_text(text)
    check = NotRepeated("seller", "number", file=tmp_path / "seen.db")
    files = [tmp_path / f"{name}.txt" for name in texts]
    rows = extract_many(files, Bill, llm=clerk(), validators=check, concurrency=1)
    named = zip(texts, rows, strict=True)
    return {name: str(*row.review_reasons).replace(f"{tmp_path}/", "") for name, row in named if row.needs_review}


def test_a_repeat_is_found_in_one_batch_and_in_a_later_one(tmp_path):
    first = {"a": "Acme Ltd\nA-1", "b": "Acme Ltd\nA-2", "c": "ACME\na 1", "d": "Acme\n?\nx", "e": "Acme\n?\ny"}
    expected = {"c": "it repeats a.txt, which has the same seller and number"}
    assert repeats(tmp_path, **first) == expected
    assert repeats(tmp_path, **first) == expected
    assert repeats(tmp_path, f="Acme\n?\nx", g="Contoso\nA-1") == {"f": "it repeats d.txt, which has the same text"}
    assert repeats(tmp_path, b="Acme Ltd\nA-2\nReminder") == {"b": expected["c"].replace("a.txt", "b.txt")}
    assert b"Acme" not in (tmp_path / "seen.db").read_bytes()
    assert (tmp_path / "seen.db").stat().st_mode & 0o077 == 0


def test_of_copies_that_run_at_once_only_one_passes(tmp_path):
    check = NotRepeated("number", file=tmp_path / "seen.db")
    rows = extract_many(["Acme\nA-1"] * 8, Bill, llm=clerk(), validators=check)
    assert sum(not row.needs_review for row in rows) == 1


def test_a_second_attempt_does_not_repeat_the_first(tmp_path):
    refusals = iter(["try again", None])
    validators = [NotRepeated("number", file=tmp_path / "seen.db"), lambda value, text: next(refusals)]
    llm = ScriptedLLM(lambda messages: '{"seller": "Acme", "number": "A-1"}')
    result = extract("Acme\nA-1", Bill, llm=llm, validators=validators)
    assert (result.attempts, result.needs_review) == (2, False)


def test_a_file_of_another_kind_is_left_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("My notes, which are not a database of any kind.")
    with closing(sqlite3.connect(tmp_path / "books.db")) as books:
        books.execute("CREATE TABLE books (title)")
    for name in ("notes.txt", "books.db", "no/folder.db"):
        with pytest.raises(UsageError, match=name):
            NotRepeated("number", file=tmp_path / name)
