import asyncio
import json
import os
import re
import signal
import sys
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import partial
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest
from local_ray import local_ray
from pydantic import AwareDatetime, BaseModel

import workflows.extract
from tests.batch.own import TEXTS, Reading, reader
from workflows.batch.ray import ExtractionActor
from workflows.core.errors import MissingExtraError, UsageError
from workflows.extract import StructuredOutputWorkflow, extract_dataset, extract_many
from workflows.llm import ScriptedLLM

GUIDE = Path(__file__).parents[2] / "docs/ray.md"


class Line(BaseModel):
    amount: Decimal


class Bill(BaseModel):
    count: int = 0
    issued: date | None = None
    paid: datetime | None = None
    sent: AwareDatetime | None = None
    lines: list[Line] = []
    pair: tuple[int, str] | None = None


FULL = {"issued": "2025-03-04", "paid": "2025-03-04T10:00:00", "sent": "2025-03-04T10:00:00+08:00", "pair": [1, "a"]}
FULL["lines"] = [{"amount": "1230.50"}]


def through_an_actor(*replies, **options):
    actor = ExtractionActor("text", 1, schema=Bill, llm=ScriptedLLM(map(json.dumps, replies)), **options)
    return actor(pyarrow.table({"id": range(len(replies)), "text": ["A bill."] * len(replies)}))


def test_an_actor_gives_the_table_that_is_saved_whatever_its_batch_holds(tmp_path):
    batch = extract_many(["A bill."], Bill, llm=ScriptedLLM([json.dumps(FULL)]))
    saved = pyarrow.parquet.read_table(batch.save(tmp_path / "bills.parquet"))
    assert through_an_actor(FULL).equals(saved)
    assert saved["sent"].to_pylist() == [datetime(2025, 3, 4, 2, tzinfo=UTC)]
    assert through_an_actor({}).schema == through_an_actor("junk", max_attempts=1).schema == saved.schema


@pytest.mark.parametrize(
    "unfit", [{"count": 2**70}, {"paid": "2025-03-04T10:00:00+08:00"}, {"lines": [{"amount": "1e-30"}]}]
)
def test_a_value_that_its_column_cannot_hold_fails_only_its_row(unfit):
    table = through_an_actor(FULL, unfit)
    good, bad = table["tenon_error"].to_pylist()
    assert good is None and f'The column "{next(iter(unfit))}"' in bad
    assert table.schema == through_an_actor(FULL).schema


def test_a_cascade_names_the_model_that_answered():
    table = through_an_actor("junk", max_attempts=1, min_confidence=0.5, escalate_to=ScriptedLLM(['{"count": 2}']))
    assert table.column_names[:4] == ["id", "text", "tenon_model", "count"] and table["count"].to_pylist() == [2]


def test_without_the_extra_the_error_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(MissingExtraError, match=r"\[ray\]"):
        extract_dataset([])


@pytest.mark.server
def test_the_guides_example_gives_every_row_once_although_an_actor_is_killed(tmp_path, monkeypatch):
    (pids := tmp_path / "pids").mkdir()

    async def reply(messages):
        """No row ends before both actors are at work. The first to come to row 25 is killed in mid-batch."""
        assert os.environ["CUDA_VISIBLE_DEVICES"] == ""
        (pids / str(os.getpid())).touch()
        while len(list(pids.iterdir())) < 2:  # noqa: ASYNC110
            await asyncio.sleep(0.05)
        number = re.search(r"\d+", messages[-1].content)[0]
        if number == "25" and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return json.dumps({"city": "成都", "total": f"{number}元"})

    bodies = [None if row == 7 else f"成都，{row}元" for row in range(60)]
    pyarrow.parquet.write_table(pyarrow.table({"id": range(60), "body": bodies}), tmp_path / "tickets.parquet")
    scripted = partial(extract_dataset, llm=ScriptedLLM(reply), batch_size=10, concurrency=2)
    monkeypatch.setattr(workflows.extract, "extract_dataset", scripted)
    monkeypatch.chdir(tmp_path)
    with local_ray(cpus=2):
        import ray

        example = {}
        exec(re.search(r"```python notest\n(.*?)```", GUIDE.read_text("utf-8"), re.S)[1], example)
        own = Reading(timeout=30)
        own.spare = StructuredOutputWorkflow("city")
        bills = extract_dataset(ray.data.from_items([{"text": text} for text in TEXTS]), workflow=own, llm=reader())
        found = sorted((row["supplier"], row["tenon_review"]) for row in bills.take_all())
        assert found == [("Acme", False), ("Acme", False), ("Zeta", True)]
        assert extract_dataset(example["tickets"], "city", column="body", llm=reader(), num_gpus=1) is not None
        with pytest.raises(UsageError, match='no column "text"'):
            extract_dataset(example["tickets"])

    rows = pyarrow.parquet.read_table("results").sort_by("id").to_pylist()
    assert (tmp_path / "killed").exists()
    assert [(row["id"], row["total"]) for row in rows] == [(row, None if row == 7 else row) for row in range(60)]
    assert [row["tenon_error"] for row in rows if row["tenon_review"]] == ["The text is empty."]
