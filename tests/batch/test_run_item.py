"""One input through a workflow, to its row and its review item."""

import asyncio

import pytest
from llama_index_instrumentation import get_dispatcher
from llama_index_instrumentation.span_handlers import SimpleSpanHandler

from workflows.batch.item import Item
from workflows.batch.row import is_final
from workflows.batch.run_item import run_item
from workflows.core.errors import InputError, ModelError
from workflows.documents import Document
from workflows.extract import StructuredOutputWorkflow, aextract, aextract_many, extract_many
from workflows.llm import ScriptedLLM
from workflows.review import Reviewer
from workflows.runs import StoreError, last_run, open_store, record, recording
from workflows.runs.store.review import ReviewQueue

GOOD = '{"city": "Oslo"}'


@pytest.mark.parametrize(
    ("script", "error", "final", "queued"),
    [
        (["no", GOOD], None, True, []),
        (["no", "no"], "No valid result after 2 attempts", True, ["out_of_attempts"]),
        ([ModelError("down")], "down", False, []),
    ],
)
async def test_a_row_holds_its_result_or_its_error(script, error, final, queued, tmp_path):
    store = open_store(tmp_path / "tenon.db")
    workflow = record(StructuredOutputWorkflow("city", llm=ScriptedLLM(script), max_attempts=2), store=store)
    row = await run_item(workflow, Item(7, "I live in Oslo."))
    assert (row.id, row.text, is_final(row)) == (7, "I live in Oslo.", final)
    assert row.error.startswith(error) if error else row.value == {"city": "Oslo"}
    assert store.runs.load(row.run_id).status == ("failed" if error else "done")
    assert [item.kind for item in store.review.items(run_id=row.run_id)] == queued


async def test_an_unread_page_reaches_the_queue_from_python_and_a_retry_does_not_hide_it(tmp_path):
    document = Document("Dear all,\nI live in Oslo.\n", pages=(0, 10, 26), unread_pages=(3,))
    with recording(store=tmp_path / "tenon.db"):
        result = await aextract(document, "city", llm=ScriptedLLM([GOOD]))
    assert (result.sources["/city"].page, result.needs_review) == (2, True)
    reviewer = Reviewer(store=tmp_path / "tenon.db")
    (item,) = reviewer.items()
    assert "page 3 is a scan" in item.reason
    assert item.payload["sources"]["/city"]["page"] == 2
    with pytest.raises(InputError, match=r"page 3 is a scan.*--file"):
        await reviewer.aretry(item.id, llm=ScriptedLLM([GOOD]))


async def test_an_unreadable_file_reaches_the_queue_once(tmp_path):
    (file := tmp_path / "broken.pdf").write_bytes(b"%PDF-1.4 and nothing else")
    for _ in range(2):
        with recording(store=tmp_path / "tenon.db"):
            (row,) = await aextract_many([file], "city", llm=ScriptedLLM([]))
    (item,) = open_store(tmp_path / "tenon.db").review.items()
    assert (item.kind, item.reason, item.payload["path"]) == ("unreadable", row.error, str(file))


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
    assert (row.cancelled(), run.status, [one.status for one in run.steps]) == (
        True,
        "cancelled",
        ["done", "cancelled"],
    )
    assert not workflow.runtime.live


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
