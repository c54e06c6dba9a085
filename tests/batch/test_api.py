import asyncio
import gc
import json
import multiprocessing
import os
import pickle
import shutil
import sqlite3
import time

import pandas as pd
import psutil
import pytest
from pydantic import BaseModel

from workflows.batch.checkpoint import Checkpoint
from workflows.core import prompts
from workflows.core.errors import ModelError
from workflows.core.settings import RESOURCES
from workflows.extract import StructuredOutputWorkflow, UsageError, aextract_many, extract_many
from workflows.llm import ScriptedLLM
from workflows.schemas import Verbatim
from workflows.shape import field_list


class Order(BaseModel):
    code: Verbatim
    count: int | None


def code_in(messages):
    """Texts are "order X17"; a retry's last message is the correction."""
    return next(m.content.rpartition("order ")[2].split()[0] for m in reversed(messages) if "order X" in m.content)


class Clerk:
    """Answers every order but Xbad, and notes which it was asked about."""

    def __init__(self, failing=None):
        self.asked, self.failing = [], failing or {}
        self.llm = ScriptedLLM(self.answer)

    async def answer(self, messages):
        self.asked.append(code := code_in(messages))
        return self.failing.get(code) or ("no" if code == "Xbad" else json.dumps({"code": code, "count": 2**60 + 1}))


def orders(count):
    return [f"order X{number}" for number in range(count)]


def test_rows_are_typed_grounded_and_in_order():
    batch = extract_many(iter(orders(70)), Order, llm=Clerk().llm)
    assert len(batch) == 70
    assert [row.value.code for row in batch] == [f"X{number}" for number in range(70)]
    assert (batch[-1].id, batch[-1].sources["/code"].start, json.loads(str(batch[3]))["code"]) == (69, 6, "X3")
    assert [row.id for row in batch[1:3]] == [1, 2]
    assert repr(batch) == "<Batch of 70 rows: 70 ok, 0 for review, 0 failed>"


def test_a_failed_or_empty_row_stops_nothing(capsys):
    clerk = Clerk({"X1": RuntimeError("boom")})
    batch = extract_many(["order Xbad", " ", None, "order X1", {}, "order X2"], Order, llm=clerk.llm, progress=True)
    assert [row.value is None for row in batch] == [True] * 5 + [False]
    assert batch[0].attempts == 5
    for row, error in zip(batch, ["No valid result", "empty", "empty", "boom", "not a dict"], strict=False):
        assert error in row.error
    assert "6 rows: 1 ok, 0 for review, 5 failed." in capsys.readouterr().err
    assert "boom" in batch._repr_html_()
    assert "boom" in batch[3]._repr_html_()


def test_misuse_stops_the_batch():
    clerk = Clerk({"X3": UsageError("wrong key")})
    with pytest.raises(UsageError, match="wrong key"):
        extract_many(orders(500), Order, llm=clerk.llm, concurrency=4)
    assert len(clerk.asked) < 20


def test_misuse_stops_a_slow_input_before_the_window_fills():
    clerk = Clerk({"X0": UsageError("wrong key")})
    with pytest.raises(UsageError, match="wrong key"):
        extract_many((time.sleep(0.02) or text for text in orders(200)), Order, llm=clerk.llm, concurrency=500)
    assert len(clerk.asked) < 200


@pytest.mark.parametrize("texts", ["one text", {"a": "b"}, 7, pd.DataFrame({"body": ["a"]})])
def test_what_is_not_a_run_of_texts_is_refused(texts):
    with pytest.raises(UsageError, match="extract_many"):
        extract_many(texts, Order, llm=Clerk().llm)


def test_to_pandas_keeps_the_index_and_whole_numbers():
    index = pd.MultiIndex.from_tuples([("b", 1), ("b", 1), ("a", 9)], names=["shop", "n"])
    batch = extract_many(pd.Series(["order X1", pd.NA, "order X2"], index=index), Order, llm=Clerk().llm)
    frame = batch.to_pandas()
    assert frame.index.equals(index)
    assert list(frame.columns) == ["code", "count", "tenon_confidence", "tenon_review", "tenon_error"]
    assert frame["count"].iloc[2] == 2**60 + 1
    assert list(frame[frame.tenon_review].tenon_error) == ["The text is empty."]
    assert batch[2].id == ("a", 9)
    assert extract_many([], Order, llm=Clerk().llm).to_pandas().shape == (0, 5)


def test_a_generator_is_read_in_its_own_thread():
    rows = sqlite3.connect(":memory:").execute("select 'order X1' union all select 'order X2'")
    assert [row.value.code for row in extract_many((row[0] for row in rows), Order, llm=Clerk().llm)] == ["X1", "X2"]


async def test_a_slow_row_starves_nothing_and_the_window_is_bounded():
    rest_done, answered, read, ahead = asyncio.Event(), [], [], []

    async def answer(messages):
        if (code := code_in(messages)) == "X0":
            await rest_done.wait()
        await asyncio.sleep(0.01)
        ahead.append(len(read) - len(answered))
        answered.append(code)
        if len(answered) == 59:
            rest_done.set()
        return json.dumps({"code": code, "count": None})

    async def texts():
        for text in orders(60):
            read.append(text)
            yield text

    batch = await asyncio.wait_for(aextract_many(texts(), Order, llm=ScriptedLLM(answer), concurrency=4), 60)
    assert (answered[-1], batch[0].value.code, max(ahead)) == ("X0", "X0", 4)


async def test_cancelling_stops_the_model_and_frees_the_checkpoint(tmp_path):
    began, stopped = asyncio.Event(), asyncio.Event()

    async def hang(messages):
        began.set()
        try:
            await asyncio.Event().wait()
        finally:
            stopped.set()

    task = asyncio.create_task(aextract_many(orders(3), Order, llm=ScriptedLLM(hang), checkpoint=tmp_path / "c"))
    await began.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    await asyncio.wait_for(stopped.wait(), 10)
    assert len(await aextract_many(orders(3), Order, llm=Clerk().llm, checkpoint=tmp_path / "c")) == 3


@pytest.fixture
def saved(tmp_path):
    extract_many(orders(5), Order, llm=Clerk().llm, checkpoint=tmp_path / "c.jsonl", concurrency=1)
    return tmp_path / "c.jsonl"


def test_resuming_does_only_the_torn_and_the_new_rows(saved):
    saved.write_bytes(saved.read_bytes()[:-30])
    clerk = Clerk()
    batch = extract_many(orders(7), Order, llm=clerk.llm, checkpoint=saved)
    assert sorted(clerk.asked) == ["X4", "X5", "X6"]
    assert [row.value.code for row in batch] == [f"X{number}" for number in range(7)]
    assert sorted(json.loads(line)["id"] for line in saved.read_text().splitlines()) == list(range(7))


def test_a_damaged_line_is_done_again(saved, caplog):
    lines = saved.read_bytes().splitlines(keepends=True)
    saved.write_bytes(b"".join([*lines[:2], b"\0\0\0\n", *lines[3:]]))
    clerk = Clerk()
    assert extract_many(orders(5), Order, llm=clerk.llm, checkpoint=saved)[2].value.code == "X2"
    assert clerk.asked == ["X2"]
    assert "Line 3" in caplog.text


def test_a_failure_of_the_server_is_tried_again_but_a_bad_text_is_not(tmp_path):
    texts, clerk = ["order Xbad", "order X1"], Clerk()
    first = extract_many(texts, Order, llm=Clerk({"X1": ModelError("down")}).llm, checkpoint=tmp_path / "c")
    second = extract_many(texts, Order, llm=clerk.llm, checkpoint=tmp_path / "c")
    assert (first[1].error, second[1].error, clerk.asked) == ("down", None, ["X1"])


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"texts": ["order X0", "order X9", *orders(5)[2:]]}, r"input \(row 2 differs\)"),
        ({"texts": orders(3)}, "input .it now has only 3 rows"),
        ({"schema": "code, count:int"}, "schema"),
        ({"instructions": "Be brief."}, "prompt"),
        ({"min_confidence": 0.5}, "prompt"),
    ],
)
def test_a_changed_job_is_refused_and_the_file_untouched(saved, change, named):
    before = saved.read_bytes()
    with pytest.raises(UsageError, match=named):
        extract_many(**{"texts": orders(5), "schema": Order, "llm": Clerk().llm, "checkpoint": saved} | change)
    assert saved.read_bytes() == before


def test_a_changed_model_is_refused(saved):
    llm = Clerk().llm
    llm.backend.model = llm.backend.model.model_copy(update={"name": "another"})
    with pytest.raises(UsageError, match="The model has changed"):
        extract_many(orders(5), Order, llm=llm, checkpoint=saved)


@pytest.mark.parametrize(
    ("content", "message"), [('{"text": "mine"}', "not a checkpoint"), ('{"tenon": {"version": 3}}\n{"te', "Upgrade")]
)
def test_another_file_or_a_newer_format_is_left_alone(tmp_path, content, message):
    (file := tmp_path / "c.jsonl").write_text(content)
    with pytest.raises(UsageError, match=message):
        extract_many(orders(1), Order, llm=Clerk().llm, checkpoint=file)
    assert file.read_text() == content


def test_a_held_checkpoint_is_refused(saved):
    with Checkpoint(saved), pytest.raises(UsageError, match="Another process"):
        extract_many(orders(5), Order, llm=Clerk().llm, checkpoint=saved)


def test_a_change_of_tenons_own_refuses_no_checkpoint(tmp_path, monkeypatch):
    job = {"schema": "code:verbatim, count:int", "checkpoint": tmp_path / "c", "instructions": "Be brief."}
    extract_many(orders(2), llm=Clerk().llm, **job)
    shutil.copytree(RESOURCES / "prompts", tmp_path / "prompts")
    with (tmp_path / "prompts/en/extract.txt").open("a") as prompt:
        prompt.write("Take care.")
    monkeypatch.setattr(prompts, "RESOURCES", tmp_path)
    monkeypatch.setattr(StructuredOutputWorkflow, "max_attempts", 3)
    monkeypatch.setitem(field_list._SCALARS, "int", {"type": "integer", "description": "A whole number"})
    clerk = Clerk()
    assert len(extract_many(orders(3), llm=clerk.llm, **job)) == 3
    assert clerk.asked == ["X2"]
    assert "Take care." in clerk.llm.requests[0].messages[0].content


def test_a_change_of_the_users_prompts_or_examples_is_refused(tmp_path):
    (prompt := tmp_path / "extract_input.txt").write_text("{{ text }}")
    example = {"text": "order X7", "expected": {"code": "X7", "count": None}}
    job = {"schema": Order, "llm": Clerk().llm, "checkpoint": tmp_path / "c", "prompts": tmp_path}
    extract_many(orders(1), examples=[example], **job)
    with pytest.raises(UsageError, match="prompt"):
        extract_many(orders(1), examples=[example | {"expected": {"code": "X7", "count": 7}}], **job)
    prompt.write_text("Text: {{ text }}")
    with pytest.raises(UsageError, match="prompt"):
        extract_many(orders(1), examples=[example], **job)


@pytest.mark.parametrize("schema", [Order, "code:verbatim, count:int"])
def test_a_batch_pickles_and_holds_no_file(tmp_path, schema):
    batch = extract_many([*orders(3), None], schema, llm=Clerk().llm, checkpoint=tmp_path / "c")
    rows = list(batch)
    assert str(tmp_path / "c") not in [file.path for file in psutil.Process().open_files()]
    (tmp_path / "c").unlink()
    assert list(pickle.loads(pickle.dumps(batch))) == list(batch) == rows


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_forked_workers_read_the_right_rows():
    batch = extract_many([f"{text} {'x ' * 2000}" for text in orders(20)], Order, llm=Clerk().llm)

    def read():
        os._exit(any(batch[row % 20].value.code != f"X{row % 20}" for row in range(0, 7000, 7)))

    workers = [multiprocessing.get_context("fork").Process(target=read) for _ in range(3)]
    for step in ("start", "join"):
        for worker in workers:
            getattr(worker, step)()
    assert [worker.exitcode for worker in workers] == [0, 0, 0]


def test_a_batch_spares_older_objects_from_collections_only_while_it_runs():
    gc.unfreeze()  # A command that ran in this process has frozen them for good.
    frozen = []
    llm = ScriptedLLM(lambda _: frozen.append(gc.get_freeze_count()) or '{"city": "Oslo"}')
    assert extract_many(["Oslo"], "city", llm=llm)[0].value == {"city": "Oslo"}
    assert frozen[0] > 0 == gc.get_freeze_count()
