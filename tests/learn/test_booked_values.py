"""Learning from files and the values that were booked for them, which need not be quotes."""

import json
from pathlib import Path

import pytest
from pydantic import create_model

from tests.documents.samples import text_page, write_pdf
from tests.learn.books import FIELDS, write_books, write_invoice
from workflows.core.errors import UsageError
from workflows.core.quotes import Source
from workflows.documents import read_document
from workflows.evaluate import evaluate
from workflows.extract import extract
from workflows.extract.labels.matching import LooseText
from workflows.learn import learn
from workflows.learn.dataset import DatasetReader
from workflows.llm import ScriptedLLM
from workflows.llm.taggers.page import page_features
from workflows.llm.taggers.words import Words
from workflows.review import Reviewer
from workflows.runs import open_store, recording
from workflows.schemas import Quoted, Verbatim
from workflows.shape.kinds import shape_of
from workflows.shape.quoted import ValueSource

TEXT = "Acme Trading\nCompany (HK) | No. 379098 | Jupiler 25c1 12.50\nCocoa 0live Marinate\n"
TEXT += "北京 华为技术有限公司\nRice | Wine"


@pytest.mark.parametrize(
    ("value", "kind", "words"),
    [
        ("ACME TRADING COMPANY (hk)", "respelled", "Acme Trading\nCompany (HK)"),
        ("北京华为技术有限公司", "respelled", "北京 华为技术有限公司"),
        ("379-098", "respelled", "379098"),
        ("OliveMarinate", "similar", "0live Marinate"),
        ("Jupiler 25cl", "similar", "Jupiler 25c1"),
        ("Jupiler 35cl", "not found", None),
        ("379098-1", "not found", None),
        ("379099", "not found", None),
        ("1250", "not found", None),
        ("Coco", "not found", None),
        ("Acme Wine", "apart", None),
        ("--", "not found", None),
    ],
)
def test_a_value_is_matched_loosely_but_never_to_another_number(value, kind, words):
    match = LooseText(TEXT).match("/name", value)
    assert (match.kind, match.words) == (kind, words)
    assert words is None or Source(TEXT).find(words)


@pytest.fixture(scope="module")
def books(tmp_path_factory):
    return write_books(tmp_path_factory.mktemp("books"))


@pytest.fixture(scope="module")
def report(books, tmp_path_factory):
    return learn(books, FIELDS, method="crf", precision=0.7, out=tmp_path_factory.mktemp("learnt") / "model")


def test_a_folder_with_its_table_is_learnt_and_what_did_not_match_is_reported(report, tmp_path):
    assert report.trained_on == 12 and len(report.matching.left_out) == 1
    assert report.matching.counts["seller"] == {"respelled": 12}
    assert "3.PDF: 999.99 in total, but no words of the text read as that." in str(report)
    result = extract(write_invoice(tmp_path / "new.pdf", "Pine Timber Ltd", "77.25", 30), llm=report)
    assert result.value == {"seller": "Pine Timber Ltd", "total": 77.25, "issued": "2024-03-30"}
    assert extract(result.text, llm=report).value == result.value


def test_a_value_that_is_not_in_its_file_counts_against_the_score(report):
    assert [one.wrong_fields for one in report.scored if one.wrong_fields] == [["total"]]
    assert report.row_accuracy == 11 / 12


def test_the_folder_carries_its_threshold_and_none_of_the_booked_values(report):
    manifest = (report.folder / "tenon.json").read_text()
    assert report.threshold.is_suggested
    assert json.loads(manifest)["min_confidence"] == {"*": report.threshold.min_confidence}
    assert "999.99" not in manifest and "lost.pdf" not in manifest


def test_files_are_evaluated_loosely_and_only_in_the_fields_that_were_booked(books, report):
    lines = [{"file": str(books / "scans/0.pdf"), "expected": {"seller": "ALDERTIMBERLTD", "total": None}}]
    evaluation = evaluate(lines, llm=report)
    (case,) = evaluation.cases
    assert "At the model's own threshold" in str(evaluation)
    assert [(one.field, one.kind) for one in case.mistakes] == [("total", "extra")]


def test_a_prompt_shows_the_texts_own_words_and_no_null_for_an_unknown_value(books):
    (table := books / ".prompt.csv").write_text("file,seller,total\nscans/3.pdf,DOGWOOD TIMBER LTD,999.99\n")
    llm = ScriptedLLM(['{"seller": "Oak", "total": null, "issued": null}'])
    extract("From: Oak", FIELDS, llm=llm, examples=table)
    assert llm.requests[0].messages[2].content == '{"seller": "Dogwood Timber Ltd"}'


def test_a_cell_that_its_field_cannot_hold_is_unknown(books):
    reader = DatasetReader(shape_of(FIELDS))
    reader.read([{"file": str(books / "scans/0.pdf"), "seller": "Alder", "total": "see note", "issued": ""}])
    (example,) = reader.examples.values()
    assert example.unlabelled == ["/total"] and example.matches[-1].kind == "invalid"


def test_a_result_of_one_of_a_files_documents_is_learnt_from_its_pages(tmp_path):
    scan = write_pdf(tmp_path / "scan.pdf", text_page("From: Alder"), text_page("From: Birch"))
    reader = DatasetReader(shape_of("seller:verbatim"))
    reader.read([{"id": f"{scan}#page={page}", "file": str(scan), "seller": "Birch"} for page in (2, 3)])
    assert list(reader.examples) == ["From: Birch"] and "it has 2" in reader.unread[0]


def test_a_bill_is_read_line_by_line_and_a_line_that_comes_twice_counts_twice(tmp_path):
    goods = ["Tea", "Rye bread", "Soup", "Green salad", "Cake", "Milk", "Fish pie"]

    def bill(number, names):
        items = [{"name": name, "amount": len(name) + 0.25 * number} for name in names]
        lines = [f"{one['name']} {one['amount']:.2f}" for one in items]
        total = f"Total {sum(one['amount'] for one in items):.2f}"
        file = write_pdf(tmp_path / f"{number}.pdf", text_page("Thank you", *lines, total, "Cash 99.00"))
        return {"file": str(file), "expected": {"items": items}}

    schema = create_model("Bill", items=list[create_model("Line", name=Verbatim, amount=Quoted[float])])
    examples = [bill(number, (goods * 2)[number % 7 :][: 2 + number % 3]) for number in range(10)]
    with recording():
        learnt = learn(examples, schema, method="crf", out=tmp_path / "model")
    new = bill(10, ["Plum jam", "Plum jam", "Rice"])
    assert extract(Path(new["file"]), llm=learnt).value == new["expected"]
    open_store().flush()
    assert list(Reviewer().items()) == []


def test_a_table_whose_files_are_mostly_missing_is_refused(tmp_path):
    (table := tmp_path / "booked.csv").write_text("file,seller\na.pdf,A\nb.pdf,B\n")
    with pytest.raises(UsageError, match=r"line 2, .* a.pdf is not there"):
        learn(table, FIELDS, method="crf", out=tmp_path / "model")


def trips(labelled):
    """Only the first few examples say anything about the day."""
    days = ["Monday", "Friday", "Sunday"] * 8
    return [
        {"text": f"Fly to Town{'abcdefghijklmnopqrstuvwx'[at]} on {day}.", "unknown": [] if at < labelled else ["/day"]}
        | {"expected": {"city": f"Town{'abcdefghijklmnopqrstuvwx'[at]}", "day": day if at < labelled else None}}
        for at, day in enumerate(days)
    ]


def test_an_unknown_field_is_not_learnt_as_absent(tmp_path):
    learnt = learn(trips(labelled=4), "city:verbatim, day:verbatim", method="crf", out=tmp_path / "model")
    assert extract("Fly to Lima on Friday.", llm=learnt).value == {"city": "Lima", "day": "Friday"}


def test_a_field_that_no_example_knows_is_never_trusted(tmp_path):
    learnt = learn(trips(labelled=0), "city:verbatim, day:verbatim", method="crf", precision=0.5, out=tmp_path / "m")
    result = extract("Fly to Lima on Friday.", llm=learnt, min_confidence=0.1)
    assert learnt.unlearnt == ["day"] and not learnt.threshold.is_suggested
    assert result.value["city"] == "Lima" and [one.pointer for one in result.review_reasons] == ["/day"]


def test_a_word_knows_the_label_above_it_and_the_one_to_its_left(tmp_path):
    cells = [(300, 700, "Amount"), (450, 700, "Rate"), (72, 680, "Freight"), (300, 680, "12.50"), (450, 680, "7.00")]
    drawn = " ".join(f"BT /F 12 Tf {x} {y} Td ({word}) Tj ET" for x, y, word in cells)
    document = read_document(write_pdf(tmp_path / "form.pdf", drawn))
    words = Words(ValueSource(document.text), [])
    features = dict(page_features(words, document))
    assert {"above=amount", "left=freigh"} <= set(features[words.words.index("12.50")])
    assert {"above=rate", "left=freigh"} <= set(features[words.words.index("7.00")])
