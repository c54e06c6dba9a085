import json

import pytest

from tests.batch.own import TEXTS, Intake, Reading, reader
from workflows.cli import evaluate as command
from workflows.core.errors import UsageError
from workflows.evaluate import evaluate
from workflows.review import Reviewer
from workflows.runs import record

CASES = [
    {"text": text, "expected": {"supplier": text[:4], "total": total}}
    for text, total in zip(TEXTS, [12.5, 99, 7], strict=True)
]


def test_no_side_effect_runs_and_a_wait_counts_as_a_review(tmp_path):
    workflow = record(Intake())
    evaluation = evaluate(CASES, workflow=workflow, llm=reader())
    assert [case.is_right for case in evaluation.cases] == [True, False, True]
    assert evaluation.figures["review"] == evaluation.figures["waiting"] == 1 / 3
    assert "33% of the cases went to a person" in str(evaluation)
    assert "Intake" in evaluation.save(tmp_path / "report.html").read_text(encoding="utf-8")
    assert (workflow.booked, list(Reviewer().items())) == ([], [])


def test_a_doubt_counts_as_a_review_and_reaches_no_queue():
    evaluation = evaluate(CASES, workflow=record(Reading()), llm=reader())
    assert (evaluation.f1, evaluation.figures["review"], list(Reviewer().items())) == (1, 1 / 3, [])


def test_the_command_and_a_table(tmp_path, capsys):
    (file := tmp_path / "flows.py").write_text(
        "from workflows import Workflow, step\n"
        "from workflows.events import StartEvent, StopEvent\n"
        "class First(Workflow):\n"
        "    @step\n"
        "    async def first(self, ev: StartEvent) -> StopEvent:\n"
        "        return StopEvent(result={'supplier': ev.text[:4]})\n"
    )
    (cases := tmp_path / "cases.jsonl").write_text("\n".join(map(json.dumps, CASES)))
    assert command.main([str(cases), "--workflow", f"{file}:First"]) == 0
    assert "F1 is 0.667" in capsys.readouterr().out

    (table := tmp_path / "cases.csv").write_text(f"text,supplier,total\n{TEXTS[0]},Acme,12.50\n")
    with pytest.raises(UsageError, match="which columns"):
        evaluate(table, workflow=Reading, llm=reader())
    assert evaluate(table, "supplier, total:decimal", workflow=Reading, llm=reader()).f1 == 1
