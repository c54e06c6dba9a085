import json
import time

import pytest
from sqlalchemy import func, select

from tests.runs.flows import Writer, echo
from workflows.cli.runs import main
from workflows.llm import ScriptedLLM
from workflows.runs import RunRecord, open_store, record
from workflows.runs.store import tables

DAY = 86_400


async def write(text, store=True, **start):
    handler = record(Writer(ScriptedLLM(echo), rules="rules " * 500), store=store).run(text=text, **start)
    await handler
    return handler.run_id


def count(store, table):
    with store.database.reading() as connection:
        return connection.scalar(select(func.count()).select_from(table))


async def test_list_and_show(capsys):
    first, second = await write("成都\x1b[2J", user="ada"), await write("岳阳")
    assert main(["list"]) == 0
    header, *rows = capsys.readouterr().out.splitlines()
    assert header.startswith("ID") and [row.split()[0] for row in rows] == [second, first]
    assert rows[1].endswith("成都\\x1b[2J")
    main(["list", "--user", "ada", "--workflow", "writ", "--status", "done", "--json"])
    assert json.loads(capsys.readouterr().out)["id"] == first

    assert main(["show", first, "--prompts"]) == 0
    shown = capsys.readouterr().out
    assert all(part in shown for part in ("1. draft", "StartEvent → DraftEvent", "rules rules", "re: 成都"))
    assert "\x1b" not in shown
    main(["show", second, "--json"])
    assert RunRecord.model_validate_json(capsys.readouterr().out).result == {"sent": "re: 岳阳"}


@pytest.mark.parametrize(
    ("argv", "code", "message"),
    [
        (["list"], 0, "No runs"),
        (["prune"], 0, "Deleted 0 runs"),
        (["show", "nope"], 1, "There is no run nope"),
        (["delete", "nope"], 1, "There is no"),
        (["prune", "--older-than", "soon"], 2, "not an age"),
        ([], 2, "COMMAND"),
    ],
)
def test_with_no_store_it_says_so_and_creates_none(tenon_home, capsys, argv, code, message):
    assert main(argv) == code
    assert message in capsys.readouterr().err
    assert list(tenon_home.iterdir()) == []


async def test_delete_leaves_none_of_the_text_in_the_files(tenon_home):
    gone, kept = await write("SECRET"), await write("other")
    store = open_store()
    store.review.add("kind", {"text": "SECRET"}, run_id=gone)
    assert main(["delete", gone, "nope"]) == 1
    assert len(store.runs.summaries()) == 2
    assert main(["delete", gone]) == 0
    assert next(store.runs.load(kept).model_calls()).messages[0].content == "rules " * 500 + "\nother"
    assert not any(b"SECRET" in file.read_bytes() for file in tenon_home.iterdir())


async def test_prune_spares_what_is_open(location, capsys):
    store, then = open_store(location), time.time() - 3 * DAY
    statuses = dict.fromkeys(["done", "review", "settled", "approval", "expired", "effect", "saved"], "done")
    for id, status in (statuses | {"paused": "paused", "running": "running"}).items():
        ended = then if status == "done" else None
        store.runs.save_later(RunRecord(id=id, workflow="W", status=status, started_at=then, ended_at=ended))
    store.runs.save_later(RunRecord(id="killed", workflow="W", started_at=then - 30 * DAY))
    new = await write("new", store)
    store.review.add("kind", {}, run_id="review")
    store.review.settle(store.review.add("kind", {}, run_id="settled", options={"a": 1}, id="s"), "accepted")
    store.approvals.create(tool="t", arguments={}, user="ada", run_id="approval")
    store.approvals.create(tool="t", arguments={}, user="ada", run_id="expired", expires_in=0)
    store.effects.begin("key", tool="t", arguments={}, run_id="effect")
    store.paused.save("saved", {}, user="ada")

    assert main(["prune", "--store", location, "--older-than", "1d", "--dry-run"]) == 0
    assert (count(store, tables.runs), capsys.readouterr().err) == (11, "Would delete 4 runs; spared 6 still open.\n")
    assert main(["prune", "--store", location, "--older-than", "1d"]) == 0
    left = {run.id for run in store.runs.summaries()}
    assert left == {"review", "approval", "effect", "saved", "paused", "running", new}
    assert store.review.get("s").options == {"a": 1}

    pages = count(store, tables.pages)
    assert main(["prune", "--store", location, "--older-than", "0", "--settled"]) == 0
    assert [item.run_id for item in store.review.items(None)] == ["review"]
    assert count(store, tables.steps) == 0 and count(store, tables.pages) < pages - 5


def test_a_pruned_effect_is_still_not_repeated():
    effects = open_store().effects
    effects.begin("key", tool="refund", arguments={"card": "1"})
    effects.finish("key", "ok")
    main(["prune", "--older-than", "0", "--settled"])
    earlier = effects.begin("key", tool="refund", arguments={})
    assert earlier.finished_at and earlier.arguments is None
