"""A user's workflow where extraction stands: its results as rows and tables, and the runs inside it."""

import asyncio
import csv
import pickle
from datetime import date
from decimal import Decimal
from pathlib import Path

import openpyxl
import pyarrow.parquet
import pytest

from tests.batch.own import TEXTS, Bill, Reading, reader
from workflows import Context, Workflow, step
from workflows.cli import extract as command
from workflows.draw import draw
from workflows.events import StartEvent, StopEvent
from workflows.extract import (
    ExtractionState,
    FieldWarning,
    GenerationRequestedEvent,
    StructuredOutputWorkflow,
    UsageError,
    aextract,
    extract_many,
)
from workflows.llm import ScriptedLLM
from workflows.review import Reviewer
from workflows.runs import load_run, open_store, record, recording


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("finish", [lambda result: result, lambda result: result.value], ids=["extraction", "model"])
def test_a_value_keeps_its_class_through_a_checkpoint_and_a_pickle(finish):
    workflow = Reading(finish)
    for _ in range(2):
        batch = pickle.loads(pickle.dumps(extract_many(TEXTS, workflow=workflow, llm=reader(), checkpoint="c.jsonl")))
        assert batch[0].value == Bill(supplier="Acme", total=Decimal("12.50"))
    assert workflow.runs == 3
    with pytest.raises(UsageError, match="has changed"):
        extract_many(TEXTS, Bill, llm=reader(), checkpoint="c.jsonl")


def test_plain_data_gets_a_typed_column_for_each_field_of_any_row():
    def finish(result):
        if result.value.supplier == "Zeta":
            return {"total": None, "due": date(2025, 3, 1), "lines": [{"what": "chairs"}]}
        return {"total": result.value.total, "lines": []}

    batch = extract_many([*TEXTS, ""], workflow=Reading(finish), llm=reader())
    assert list(batch.to_pandas())[:3] == ["total", "lines", "due"]
    assert batch[3].error == "The text is empty."
    header, first, second, *_ = openpyxl.load_workbook(batch.save("out.xlsx")).worksheets[0].values
    assert (first[header.index("total")], second[header.index("due")].date()) == (12.5, date(2025, 3, 1))
    assert pyarrow.parquet.read_table(batch.save("out.parquet"))["total"].to_pylist()[:2] == [Decimal("12.5"), None]


class Routing(StructuredOutputWorkflow):
    @step
    async def read_input(self, ctx: Context[ExtractionState], ev: StartEvent) -> GenerationRequestedEvent:
        schema = Bill if "bills" in ev.text else "city:verbatim"
        return await super().read_input(ctx, StartEvent(**ev.to_dict(), schema=schema))


def test_a_subclass_may_choose_its_schema_for_each_run():
    def doubt(value, text):
        raise FieldWarning("", "look")

    llm = ScriptedLLM(
        lambda turns: '{"city": "Oslo"}' if "Oslo" in turns[-1].content else '{"supplier": "Acme", "total": 7}'
    )
    batch = extract_many([TEXTS[2], "In Oslo."], workflow=record(Routing(llm=llm, validators=doubt)))
    assert [row.value for row in batch] == [Bill(supplier="Acme", total=7), {"city": "Oslo"}]
    assert list(batch.to_pandas())[:3] == ["supplier", "total", "city"]
    assert Reviewer().correct(batch[1].run_id, {"city": "In Oslo"}).status == "corrected"


class Asking(StartEvent):
    topic: str


class OtherStart(Workflow):
    @step
    async def begin(self, ev: Asking) -> StopEvent: ...


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"workflow": "Intake"}, "must be a LlamaIndex Workflow, or its class, not an object of the class str"),
        ({"workflow": Bill}, "not the class Bill"),
        ({"workflow": reader}, "class ScriptedLLM"),
        ({"workflow": OtherStart}, "must start from text=, but its Asking takes topic="),
        ({"workflow": Reading, "instructions": "Be exact."}, "instructions cannot be set"),
    ],
)
def test_a_wrong_object_is_refused_before_any_row(options, words):
    with pytest.raises(UsageError, match=words):
        extract_many(TEXTS, **options)


class Sleeping(Workflow):
    @step
    async def work(self, ev: StartEvent) -> StopEvent:
        await aextract(ev.text, None)
        await asyncio.sleep(60 if ev.text == "hang" else 0)
        return StopEvent(result="done")


def test_waiting_for_the_model_is_not_counted_but_a_hang_is():
    async def slowly(_):
        await asyncio.sleep(2.5)
        return "{}"

    fine, hung = extract_many(["fine", "hang"], workflow=Sleeping(timeout=2), llm=ScriptedLLM(slowly))
    assert (fine.value, hung.error[:20]) == ("done", "WorkflowTimeoutError")
    assert load_run(hung.run_id).status == "timed_out"


@pytest.mark.parametrize(
    ("finish", "reasons"),
    [
        (lambda result: result, ["/supplier: is not known"]),
        (lambda result: {"kind": "bill", "bill": result}, ["/bill/supplier: is not known"]),
        (lambda result: result.value, []),
    ],
)
def test_an_inner_doubt_is_queued_once_under_the_parent_if_its_result_carries_it(finish, reasons):
    workflow = Reading(finish)
    for _ in range(2):
        with recording():
            row = extract_many(TEXTS, workflow=workflow, llm=reader())[1]
    items = list(Reviewer().items())
    assert [(item.reason, item.run_id, item.payload["row"]) for item in items] == [
        (one, row.run_id, "1") for one in reasons
    ]
    assert list(map(str, row.review_reasons)) == reasons
    for item in items:
        assert Reviewer().correct(item.id, item.payload["value"]).status == "corrected"


async def test_an_inner_run_belongs_to_its_parent_and_opens_in_its_page():
    workflow = record(Reading(lambda result: "done"))
    (row,) = await asyncio.to_thread(extract_many, TEXTS[:1], workflow=workflow, llm=reader())
    open_store().flush()
    run = open_store().runs.load(row.run_id)
    (inner,) = run.steps[0].inner_runs
    assert open_store().runs.load(inner.id).parent == run.id
    assert [one.id for one in open_store().runs.summaries()] == [run.id]
    page = draw(run, "run.html").read_text(encoding="utf-8")
    assert ">Acme</mark>" in page.partition('class="inner-run"')[2]


def test_the_command_gives_a_file_as_a_document_and_writes_a_table(capsys):
    Path("flows.py").write_text(
        "from workflows import Workflow, step\n"
        "from workflows.events import StartEvent, StopEvent\n"
        "class Count(Workflow):\n"
        "    @step\n"
        "    async def count(self, ev: StartEvent) -> StopEvent:\n"
        "        return StopEvent(result={'words': len(ev.document.text.split())})\n"
    )
    Path("in").mkdir()
    Path("in/a.txt").write_text("one two")
    Path("in/b.txt").write_text("one two three")
    for _ in range(2):
        assert command.main(["in", "--workflow", "flows.py:Count", "--out", "out.csv"]) == 0
    assert "2 of 2 rows are done already" in capsys.readouterr().err
    assert [row["words"] for row in csv.DictReader(Path("out.csv").read_text("utf-8-sig").splitlines())] == ["2", "3"]
    assert command.main(["in/a.txt", "--workflow", "flows.py:Count"]) == 0
    assert capsys.readouterr().out == '{"words": 2}\n'


def test_a_value_that_a_step_has_changed_is_the_rows_value():
    def rename(result):
        result.value.supplier = "Acme Ltd"
        return result

    assert extract_many(TEXTS[:1], workflow=Reading(rename), llm=reader())[0].value.supplier == "Acme Ltd"
