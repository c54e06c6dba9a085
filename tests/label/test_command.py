import re
from pathlib import Path

import pytest

from tests.extract.scripts import scored
from workflows.cli.label import main
from workflows.cli.review import main as review
from workflows.core.errors import ModelError
from workflows.documents.tables import read_rows
from workflows.learn.dataset import DatasetReader
from workflows.llm import ScriptedLLM
from workflows.llm.registry import wrapping_backends
from workflows.review import Reviewer
from workflows.shape.kinds import shape_of

FIELDS = "city:verbatim"
PARCEL = "My parcel with the order number {} has still not arrived at my door in Oslo"
OTHERS = ["I want a refund in Rome", "=refund please, Bern", "maybe Lima wants a refund", "a refund gives an error"]


def answer(messages):
    text = messages[1].content
    if "down" in text:
        return ModelError("The server is down.")
    city = re.search("Oslo|Rome|Bern|Lima", text)
    return scored({"city": city[0]}, city=0.1 if "maybe" in text else 0.99) if city else "no"


@pytest.fixture
def label(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    texts = [*map(PARCEL.format, range(40)), "", *OTHERS]
    Path("in.csv").write_text("id,body\n" + "".join(f'{at},"{text}"\n' for at, text in enumerate(texts)))
    backend = ScriptedLLM(answer).backend

    def run(*argv, inputs=("in.csv", "--column", "body"), fields=FIELDS):
        with wrapping_backends(lambda _: backend):
            return main([*inputs, "--fields", fields, "--max-attempts", "1", *argv]), capsys.readouterr().err

    run.requests = backend.requests
    return run


def learnt_from(file, column="body"):
    reader = DatasetReader(shape_of(FIELDS), column)
    reader.read(file)
    assert not reader.problems
    return {text: one.expected["city"] for text, one in reader.examples.items()}


def test_rounds_of_workbooks_never_repeat_a_text_and_can_be_learnt(label):
    code, err = label("--count", "2", "--out", "first.xlsx")
    assert (code, len(label.requests)) == (0, 2)
    assert "Chose 2 of 45 texts by variety" in err
    code, err = label("--out", "second.csv", "--labelled", "first.xlsx")
    assert "Chose 3 of 45" in err
    assert "near-duplicates" in err
    examples = learnt_from("first.xlsx") | learnt_from("second.csv")
    assert sorted(examples.values()) == ["Bern", "Lima", "Oslo", "Rome"]
    assert examples["=refund please, Bern"] == "Bern"
    code, err = label("--out", "third.xlsx", "--labelled", "first.xlsx", "second.csv")
    assert (code, "No text is left" in err, Path("third.xlsx").exists()) == (1, True, False)
    assert "Chose 39 of 45" in label("--out", "x.csv", "--keep-duplicates", "--labelled", "first.xlsx", "second.csv")[1]


def test_by_doubt_the_texts_that_the_model_is_sure_of_wait(label):
    assert label("--by", "doubt", "--count", "2", "--out", "out.csv")[0] == 0
    assert {row.get("body") for row in read_rows(Path("out.csv"))} == set(OTHERS[2:])


def test_the_review_queue_gets_each_text_once_for_each_job(label):
    for count in ("2", "9"):
        assert label("--to-review", "--count", count)[0] == 0
    reviewer = Reviewer()
    items = list(reviewer.items())
    assert len({item.payload["text"] for item in items}) == len(items) == 5
    for item in items:
        assert (review(["show", item.id]), item.reason) == (0, "chosen for labelling")
        reviewer.accept(item.id) if "value" in item.payload else reviewer.correct(item.id, {"city": None})
    assert len(reviewer.examples(FIELDS)) == 5
    assert label("--to-review")[0] == 1
    assert "Chose 5" in label("--to-review", fields="city, street")[1]


def test_documents_are_named_by_their_paths(label):
    Path("notes").mkdir()
    for at, text in enumerate([*OTHERS[:3], " "]):
        Path(f"notes/{at}.txt").write_text(text)
    assert "1 of the inputs have no text" in label("--count", "2", "--out", "notes/first.xlsx", inputs=["notes"])[1]
    assert label("--out", "second.xlsx", "--labelled", "notes/first.xlsx", inputs=["./notes/"])[0] == 0
    first, second = (learnt_from(file, "text") for file in ("notes/first.xlsx", "second.xlsx"))
    assert sorted([*first, *second]) == sorted(OTHERS[:3])


def test_a_failing_server_writes_nothing(label):
    code, err = label("--out", "out.xlsx", inputs=["Oslo is down"])
    assert (code, err, Path("out.xlsx").exists()) == (1, "error: The server is down.\n", False)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "either --out"),
        (["--out", "out.jsonl"], "ends in .xlsx"),
        (["--out", "old.csv"], "already exists"),
        (["--out", "old.csv", "--overwrite", "--labelled", "old.csv"], "holds your labels"),
        (["--out", "in.csv", "--overwrite"], "both an input and an output"),
        (["--to-review", "--labelled", "old.csv"], 'no texts in a column "body"'),
        (["--to-review", "--labelled", "none.xlsx"], "none.xlsx"),
    ],
)
def test_misuse(label, flags, message):
    Path("old.csv").write_text("a,b\n1,2\n")
    code, err = label(*flags)
    assert (code, message in err, list(label.requests)) == (2, True, [])
