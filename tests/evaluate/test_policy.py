import json

import pytest

from tests.ask.library import FILES, WordEmbedding, reader, write
from workflows.cli.evaluate import main
from workflows.llm.registry import wrapping_backends


@pytest.fixture
def evaluate(tmp_path, monkeypatch):
    monkeypatch.setattr("workflows.ask.ingest.build._model", lambda *_: WordEmbedding())
    write(tmp_path / "docs", FILES)

    def evaluate(questions, *flags):
        (tmp_path / "questions.jsonl").write_text("\n".join(map(json.dumps, questions)))
        with wrapping_backends(lambda _: reader("请年假", "Hotel", "奖金").backend):
            return main([str(tmp_path), "--json", *flags])

    return evaluate


def case(question, doc, article, **more):
    return {"question": question, "gold": [{"doc": doc, "article": article}], **more}


def test_retrieval_citations_and_abstention_are_scored(evaluate, capsys):
    questions = [
        case("试用期可以请年假吗", "hr/休假制度.md", "第一条"),
        case("高管奖金上限", "hr/薪酬.md", "第一条", roles=["manager"]),
        case("Is a hotel reimbursed?", "finance/travel.md", "Mileage"),  # Retrieved, but not what is quoted.
        {"question": "Are hotel stays reimbursed?", "gold": []},  # Answered, though it should not be.
    ]
    assert evaluate(questions, "--min-cited", "0.9", "--min-recall", "0.9") == 1
    report = json.loads(capsys.readouterr().out)
    figures = report["results"][0]["overall"]
    assert [figures[name] for name in ("recall", "answered", "cited", "declined", "invented")] == [1, 1, 2 / 3, 0.75, 0]
    assert len(report["missed"]) == 1


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ({"text": "?"}, "line 1"),
        (case("年假", "a.md", "1"), "no file"),
        (case("年假", "hr/休假制度.md", "第九条"), "第九条"),
    ],
)
def test_a_broken_set_is_named(evaluate, capsys, line, message):
    assert evaluate([line]) == 2
    assert message in capsys.readouterr().err
