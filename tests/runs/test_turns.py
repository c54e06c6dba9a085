"""An agent's runs in a list: their statuses, their links, search and paging."""

import json

import pytest

from tests.agent.script import ANA, BOSS, Shop, call
from workflows import Workflow, step
from workflows.cli.runs import main
from workflows.events import StartEvent, StopEvent
from workflows.review import areplay
from workflows.runs import RunRecord, load_run, open_store, recent, record
from workflows.runs.errors import NotFoundError


async def test_each_run_of_a_turn_is_listed_as_it_stands(capsys):
    def listed(*flags):
        main(["list", "--json", *flags])
        return [(run["status"], run["preview"]) for run in map(json.loads, capsys.readouterr().out.splitlines())]

    agent = record(Shop().agent(call("refund", order_id="A1") + call("refund", order_id="A2"), "Only one."))
    turns = [await agent.run(message="Refund A1 A2", user=ANA)]
    assert listed() == [("paused", "Refund A1 A2")] and listed("--status", "done") == []
    for answer in ("approve", "refuse"):
        open_store().flush()
        recent._runs.clear()  # As in another process.
        await agent.respond(getattr((await agent.pending(BOSS))[0], answer)(BOSS))
        turns.append(await agent.resume(turns[0].id, user=ANA))
    assert listed() == [(status, "Refund A1 A2") for status in ("stopped", "resumed", "resumed")]
    runs, ids = [load_run(turn.run_id, store=open_store()) for turn in turns], [turn.run_id for turn in turns]
    assert [run.resumed_from for run in runs] == [None, *ids[:2]] and [run.resumed_as for run in runs] == [
        *ids[1:],
        None,
    ]
    assert [(await areplay(run, agent)).departures for run in runs] == [[], [], []]
    main(["prune", "--older-than", "0"])
    assert listed() == []


async def test_a_workflow_that_runs_an_agent_keeps_its_own_status():
    class Outer(Workflow):
        @step
        async def ask(self, ev: StartEvent) -> StopEvent:
            return StopEvent(result=await Shop().agent(call("refund", order_id="A1")).run(message="A1", user=ANA))

    handler = record(Outer()).run()
    assert (await handler).reason == "waiting" and load_run(handler.run_id).status == "done"


def test_search_and_paging(location):
    runs = open_store(location).runs
    for number in range(5):
        start = {"name": "StartEvent", "data": {"text": f'{"x " * 100}Lamp "{number}" 100% 台灯', "schema": "city"}}
        run = RunRecord(
            id=f"r{number}", workflow="W", user="ada", input=start, result={"value": {"at": f"Oslo{number}"}}
        )
        runs.save_later(run.model_copy(update={"started_at": number // 2}))

    def ids(**filters):
        return [run.id for run in runs.summaries(**filters)]

    assert ids(search='台灯 lamp "3"') == ids(search="oslo3") == ids(search="r3") == ["r3"]
    assert ids(search="text") == ids(search="city") == ids(search="1_0") == ids(search="\0") == []
    assert ids(limit=2) == ["r4", "r3"] and ids(search="100%", limit=2, before="r3") == ["r2", "r1"]
    with pytest.raises(NotFoundError):
        ids(user="bo", before="r3")
