"""A batch's rows skip the library's control loop. Nothing but the time may tell."""

import asyncio

import pytest
from llama_index_instrumentation import get_dispatcher
from llama_index_instrumentation.span_handlers import SimpleSpanHandler

from workflows import Workflow, step
from workflows.batch import item
from workflows.batch.item import Item, run_item
from workflows.core.errors import ModelError
from workflows.events import StopEvent
from workflows.extract import GenerationCompleteEvent, StructuredOutputWorkflow, aextract_many, extract_many
from workflows.llm import ScriptedLLM
from workflows.runs import StoreError, last_run, open_store, record, recording
from workflows.runs.store.review import ReviewQueue

GOOD = '{"city": "Oslo"}'
SCRIPTS = {
    "valid": ([GOOD], {}),
    "corrected": (["no", GOOD], {}),
    "doubtful": ([GOOD], {"min_confidence": 0.5}),
    "out of attempts": (["no", "no"], {"max_attempts": 2}),
    "model error": ([ModelError("down")], {}),
    "timeout": (lambda _: asyncio.sleep(60), {"timeout": 0.05}),
}
VARYING = {"id", "run_id", "at", "started_at", "ended_at", "created_at", "seconds", "checkpoint", "traceback"}


def comparable(data):
    if isinstance(data, dict):
        return {key: comparable(value) for key, value in data.items() if key not in VARYING}
    return [comparable(value) for value in data] if isinstance(data, list) else data


@pytest.fixture
def library_runs(monkeypatch):
    runs, run = [], Workflow.run
    monkeypatch.setattr(Workflow, "run", lambda self, **given: runs.append(given) or run(self, **given))
    return runs


@pytest.mark.parametrize("case", SCRIPTS)
async def test_a_row_ends_and_is_stored_as_on_the_librarys_runtime(case, tmp_path, monkeypatch, library_runs):
    async def outcome(name):
        script, options = SCRIPTS[case]
        store = open_store(tmp_path / name)
        workflow = record(StructuredOutputWorkflow("city", llm=ScriptedLLM(script), **options), store=store)
        row, is_final = await run_item(workflow, Item(7, "I live in Oslo."))
        run, queued = store.runs.load(row["run_id"]), [one.model_dump() for one in store.review.items()]
        assert all(one["run_id"] == run.id for one in queued)
        return comparable([row, is_final, run.model_dump(), queued])

    inline = await outcome("inline.db")
    assert not library_runs
    monkeypatch.setattr(item, "can_run_inline", lambda _: False)
    assert inline == await outcome("library.db")
    assert library_runs


async def test_cancelling_a_row_stops_its_model_and_ends_its_run():
    asked = asyncio.Event()

    async def never(_):
        asked.set()
        await asyncio.Event().wait()

    workflow = record(StructuredOutputWorkflow("city", llm=ScriptedLLM(never)), store=False)
    row = asyncio.create_task(run_item(workflow, Item(0, "Oslo")))
    await asked.wait()
    row.cancel()
    await asyncio.wait([row])
    run = last_run(workflow)
    assert (row.cancelled(), run.status, [one.status for one in run.steps]) == (True, "cancelled", ["cancelled"])
    assert not workflow.runtime.live


class Strict(StructuredOutputWorkflow):
    @step
    async def validate_json(self, ev: GenerationCompleteEvent) -> StopEvent:
        raise ModelError("its own step")


async def test_a_subclass_or_an_option_of_the_library_keeps_the_librarys_runtime(library_runs):
    llm = ScriptedLLM(lambda _: GOOD)
    row, _ = await run_item(Strict("city", llm=llm, disable_validation=True), Item(0, "Oslo"))
    assert row["error"] == "its own step"
    for options in ({"verbose": True}, {"num_concurrent_runs": 1}):
        await run_item(StructuredOutputWorkflow("city", llm=llm, **options), Item(0, "Oslo"))
    assert len(library_runs) == 3


def test_a_span_handler_sees_each_rows_steps(monkeypatch):
    spans = SimpleSpanHandler()
    monkeypatch.setattr(get_dispatcher(), "span_handlers", [spans])
    extract_many(["Oslo", "Oslo!"], "city", llm=ScriptedLLM(lambda _: GOOD))
    assert sum("validate_json" in span.id_ for span in spans.completed_spans) == 2


async def test_doubtful_rows_share_transactions_and_are_committed_before_the_batch_returns(tmp_path, monkeypatch):
    sizes, add_all = [], ReviewQueue.add_all
    monkeypatch.setattr(ReviewQueue, "add_all", lambda self, items: sizes.append(len(items)) or add_all(self, items))
    store, texts = open_store(tmp_path / "tenon.db"), [f"Oslo {number}" for number in range(64)]
    for _ in range(2):  # The second batch renews the items of the first.
        with recording(store=store):
            batch = await aextract_many(texts, "city", llm=ScriptedLLM(lambda _: GOOD), min_confidence=0.5)
        assert sorted(one.run_id for one in store.review.items()) == sorted(row.run_id for row in batch)
    assert max(sizes) > 1


async def test_every_row_of_a_failed_transaction_says_so(tmp_path, monkeypatch):
    def refuse(self, items):
        raise StoreError("The disk is full.")

    monkeypatch.setattr(ReviewQueue, "add_all", refuse)
    with recording(store=tmp_path / "tenon.db"):
        batch = await aextract_many(["Oslo"] * 20, "city", llm=ScriptedLLM(lambda _: GOOD), min_confidence=0.5)
    assert all("could not be queued. The disk is full." in row.error for row in batch)
