"""What users stored with a release still opens. Each archive was written by that release's own code."""

import csv
import json
import logging
import os
import runpy
import tarfile
from pathlib import Path
from unittest import mock

import pytest

from tests.compat import scenario
from workflows.ask import Index, build_index
from workflows.draw import draw
from workflows.extract import extract, extract_many
from workflows.learn.dataset import DatasetReader
from workflows.review import Reviewer, replay
from workflows.runs import load_run, record
from workflows.shape.kinds import shape_of

RELEASES = ["0693283", "49ce040"]
since_the_second_release = pytest.mark.parametrize("release", RELEASES[1:])


@pytest.fixture(params=RELEASES)
def release(request):
    return request.param


@pytest.fixture(autouse=True)
def ids(release, tenon_home, monkeypatch):
    with tarfile.open(Path(__file__).with_name(f"stored-{release}.tar.xz")) as archive:
        archive.extractall(tenon_home, filter="data")
    monkeypatch.chdir(tenon_home)
    return json.loads(Path("ids.json").read_text())


@pytest.fixture
def asked(tenon_home):
    with scenario.mock_model(tenon_home) as cities:
        yield cities


def run_extract(*arguments):
    """The exit code of `python -m workflows.extract`, run in this process."""
    with (
        mock.patch("sys.argv", ["extract", *arguments]),
        mock.patch.object(logging.getLogger("workflows"), "handlers", []),
        pytest.raises(SystemExit) as ended,
    ):
        runpy.run_module("workflows.extract", run_name="__main__")
    return ended.value.code


def test_a_run_loads_draws_and_replays(ids):
    run = load_run(ids["run"])
    assert (run.status, [step.name for step in run.steps]) == ("done", ["generate_json", "validate_json"] * 2)
    assert "Send 2 lamps to Oslo." in draw(run, "run.html").read_text(encoding="utf-8")
    replayed = replay(run).run  # It may report that today's steps, prompts or result's keys differ.
    assert [call.reply for call in replayed.model_calls()] == [call.reply for call in run.model_calls()]
    assert (replayed.status, replayed.result["value"]) == ("done", {"city": "Oslo"})


def test_a_review_item_can_be_corrected_and_exported():
    reviewer, corrected = Reviewer(), scenario.TICKET | {"urgency": 3}
    (item,) = reviewer.items()
    reviewer.correct(item.id, corrected)
    assert reviewer.examples("TicketInfo") == [{"text": scenario.TEXTS[0], "expected": corrected}]


async def test_a_paused_turn_goes_on_after_its_approval(ids):
    refunds = []
    agent = record(scenario.agent_saying(["I have refunded A1001."], refunds))
    assert load_run(ids["turn"]).status == "paused"
    (request,) = await agent.pending(scenario.BOSS)
    await agent.respond(request.approve(scenario.BOSS))
    turn = await agent.resume(ids["turn"], user=scenario.CLERK)
    assert (turn.status, refunds) == ("done", ["A1001"])
    first = load_run(ids["turn"])
    assert (first.status, first.resumed_as) == ("resumed", turn.run_id)
    assert "Paused here for approval" in draw(first, "run.html").read_text(encoding="utf-8")


async def test_a_conversation_is_remembered():
    agent = scenario.agent_saying(["You are Ana."], [])
    await agent.run(message="Who am I?", user=scenario.CLERK, conversation="chat")
    said = [message.content for message in agent.llm.requests[0].messages if message.role != "system"]
    assert said == ["I am Ana.", "Hello, Ana.", "Who am I?"]


@pytest.mark.server
def test_a_server_finishes_its_jobs_and_has_all_that_it_had(ids, asked):
    jobs = [ids[name] for name in ("job", "uploaded") if name in ids]
    with scenario.serving() as client:
        for job in jobs:
            scenario.until(lambda: client.get(f"/v1/jobs/{job}").json()["succeeded"] == 4)  # noqa: B023
            results = client.get(f"/v1/jobs/{job}/results").json()
            assert [result["value"]["city"] for result in results] == scenario.CITIES
        assert asked == ["Lima"] * len(jobs)
        if "uploaded" in ids:
            check_the_workbench(client, ids)
        assert b"Send it to York" in stored_bytes()
        for job in jobs:
            client.delete(f"/v1/jobs/{job}").raise_for_status()
    assert b"Send it to York" not in stored_bytes()


def stored_bytes():
    return b"".join(file.read_bytes() for file in Path().glob("tenon.db*"))


def check_the_workbench(client, ids):
    assert client.get(f"/v1/jobs/{ids['uploaded']}/rows/1").json()["text"] == scenario.TEXTS[1]
    assert list(client.get("/v1/schemas/cities").json()["schema"]["properties"]) == ["city"]
    assert client.get("/v1/schemas/cities/examples").json()["examples"] == 16
    *_, corrected = client.get(f"/v1/jobs/{ids['reviewed']}/results").json()
    assert (corrected["value"], corrected["review_status"]) == ({"city": "Ada"}, "corrected")
    learnt = client.post("/v1/extract", json={"text": "Ada likes Oslo", "extractor": "cities-1"}).json()
    assert learnt["value"] == {"city": "Oslo"}
    assert client.get("/v1/me", headers={"Authorization": f"Bearer {ids['key']}"}).json()["user"] == "cy"


@pytest.mark.parametrize("out", ["out.csv", "merged.csv"])
def test_a_csv_batch_resumes(out, asked):
    assert run_extract(*scenario.batch_arguments(out)) == 0
    with Path(out).open(encoding="utf-8-sig", newline="") as file:
        assert [row["city"] for row in csv.DictReader(file)] == scenario.CITIES
    assert asked == ["Lima", "York"]


def test_a_jsonl_batch_resumes(asked):
    assert run_extract(*scenario.batch_arguments("out.jsonl")) == 0
    lines = [json.loads(line) for line in Path("out.jsonl").read_text(encoding="utf-8").splitlines()]
    assert [(line["id"], line["value"]) for line in lines] == [(id, scenario.TICKET) for id in (1, 2, 3, 4)]
    assert asked == ["Lima", "York"]


@pytest.mark.parametrize(
    "change", [["--fields", "city:verbatim"], ["--instructions", "Be brief."], ["--model", "other"], ["Lima"]]
)
def test_a_batch_does_not_resume_as_another_job(change, asked):
    begun = Path("out.csv").read_bytes()
    assert run_extract(*scenario.batch_arguments("out.csv"), *change) == 2
    assert (Path("out.csv").read_bytes(), asked) == (begun, [])


def test_a_batch_does_not_resume_on_an_edited_or_another_table(asked):
    texts = Path("texts.csv")
    texts.write_bytes(texts.read_bytes().replace(b"Oslo", b"Lima"))
    assert run_extract(*scenario.batch_arguments("out.csv")) == 2
    texts.write_text("id,text\nT0,Another table\nT1,that is older\n")
    os.utime(texts, (0, 0))
    assert run_extract(*scenario.batch_arguments("out.csv")) == 2
    assert asked == []


def test_extract_many_resumes(asked):
    batch = extract_many(scenario.TEXTS, "city:verbatim", llm="mock", checkpoint="python.checkpoint")
    assert [row.value["city"] for row in batch] == scenario.CITIES
    assert sorted(asked) == ["Lima", "York"]


def test_an_index_can_be_searched_and_updated():
    embedding = scenario.CharacterEmbedding()
    (found,) = Index("./index", embedding=embedding).search("试用期能请年假吗", top_k=1)
    assert (found.number, found.version) == ("第一条", "V2.0")
    Path("handbook/travel.md").write_text("# 差旅制度\n第九条 出差住宿每晚不超过五百元。\n", "utf-8")
    updated = build_index("handbook", out="./index", embedding=embedding)
    assert [updated.search(query, top_k=1)[0].number for query in ("出差住宿", "诊断证明")] == ["第九条", "第二条"]


@pytest.mark.model
def test_an_adapter_extracts_with_its_own_schema_and_tagger():
    Path("models.yaml").write_text("models: {learnt: {source: adapter, base: base}}")
    assert extract("Ada visits Lima", llm="learnt").value == {"city": "Lima"}


@pytest.mark.model
@since_the_second_release
@pytest.mark.parametrize("entry", ["{source: encoder, base: bert}", "{source: crf}"])
def test_an_encoder_and_a_crf_extract(entry):
    Path("models.yaml").write_text(f"models: {{learnt: {entry}}}")
    assert extract("Ada visits Lima", llm="learnt").value == {"city": "Lima"}


@since_the_second_release
def test_a_corrected_workbook_gives_its_corrections():
    reader = DatasetReader(shape_of(scenario.ORDER))
    reader.read(Path("corrected.xlsx"))
    assert [example.expected for example in reader.examples.values()] == [
        {"city": "Oslo", "lines": [{"item": "lamps", "count": 3}]},
        {"city": "York", "lines": [{"item": "lamps", "count": 2}]},
        {"city": "Oslo", "lines": [{"item": "desks", "count": 2}]},
    ]
