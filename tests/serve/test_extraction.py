from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.serve.servers import unique, until
from workflows.review import Reviewer

KEYS = ["id", "value", "sources", "confidence", "attempts", "was_fixed", "needs_review", "error", "model", "run_id"]
KEYS += ["adjustments", "unsourced", "read", "escalated_from"]


def test_it_answers_with_the_commands_record_and_keeps_the_run(ana, bo):
    answer = ana.extract("😀 我住在 成都市")
    record = answer.json()
    assert list(record) == KEYS and "成都市".encode() in answer.content
    assert record["sources"] == {"/city": {"start": 6, "end": 9, "text": "成都市"}}
    run = f"/v1/runs/{record['run_id']}"
    assert [step["name"] for step in ana.read(run)["steps"]] == ["read_input", "generate_json", "validate_json"]
    assert [one["id"] for one in ana.read("/v1/runs")] == [record["run_id"]]
    assert "<svg" in ana.get(f"{run}/diagram").text
    assert (bo.read("/v1/runs"), bo.get(run).status_code, bo.get(f"{run}/diagram").status_code) == ([], 404, 404)


def test_a_stream_previews_before_the_model_ends_and_beats_while_it_is_silent(server, ana):
    gate = unique()
    with ana.stream("POST", "/v1/extract/stream", json={"text": f"hold:{gate} 岳阳市洞庭湖"}) as response:
        assert response.headers["x-accel-buffering"] == "no"
        lines, seen = response.iter_lines(), []
        while not (seen and seen[-1].startswith(": ping")):
            seen.append(next(lines))
        assert 'data: {"type":"partial","value":{"city":"岳阳"},"attempt":1,"part":0}' in seen
        server.release(gate)
        assert '{"type":"done","result":{"id":1,"value":{"city":"岳阳市洞庭湖"}' in "".join(lines)


def test_failures_say_why_and_show_no_traceback(ana):
    invalid, broken = ana.extract("nonsense"), ana.extract("crash")
    assert (invalid.status_code, list(invalid.json()), invalid.json()["value"]) == (422, KEYS, None)
    assert invalid.json()["error"].startswith("No valid result after 2 attempts")
    assert (broken.status_code, broken.json()) == (502, {"error": "The model is on fire."})
    assert ".py" not in ana.get(f"/v1/runs/{invalid.json()['run_id']}").text
    with ana.streaming("/v1/extract/stream", {"text": "crash"}) as events:
        assert list(events)[1:] == [{"type": "error", "status": 502, "error": "The model is on fire."}]


def test_the_cache_is_for_one_user_with_the_same_roles_and_options(server, ana, bo):
    def states(client, **options):
        return [client.extract("in Oslo", **options).headers["x-cache"] for _ in range(2)]

    promoted = server.client(server.store.keys.add(ana.name, ["manager"])[1])
    until(lambda: promoted.get("/v1/me").is_success)
    changes = [{}, {"schema": "city"}, {"instructions": "Be brief."}, {"on": "2025-01-01"}]
    assert [states(ana, **change) for change in changes] + [states(bo), states(promoted)] == [["miss", "hit"]] * 6
    assert len(ana.read("/v1/runs")) == 5


@pytest.mark.parametrize("path", ["/v1/extract", "/v1/extract/stream"])
def test_hanging_up_stops_the_generation(server, ana, path):
    gate = unique()
    with server.sending(path, {"text": f"hold:{gate} Reykjavik"}, ana.key):
        server.wait_for(f"held {gate}")
    server.wait_for(f"stopped {gate}")
    until(lambda: [run["status"] for run in ana.read("/v1/runs")] == ["cancelled"])


def test_the_same_post_joins_the_run_of_its_idempotency_key(start):
    server = start().ready()  # The shared one would wait only a moment for the client to come back.
    ana, bo = server.people(None, None)
    body = {"text": f"hold:{(gate := unique())} Reykjavik"}
    with ana.streaming("/v1/extract/stream", body, "k") as events:
        first = next(events)
        server.wait_for(f"held {gate}")
    with ana.streaming("/v1/extract/stream", body, "k") as events:
        assert next(events) == first
        assert ana.extract("in Oslo", "k").status_code == 409
        assert bo.extract("in Oslo", "k").status_code == 200
        server.release(gate)
        done = list(events)[-1]
    assert ana.extract(body["text"], "k").json() == done["result"]
    assert ana.extract("in Oslo", "k").status_code == 409
    assert [line for line in server.ledger() if gate in line] == [f"held {gate}"]


def test_a_keyed_run_that_nobody_comes_back_for_stops_and_can_be_sent_again(server, ana):
    text = f"hold:{(gate := unique())} Reykjavik"
    with ana.streaming("/v1/extract/stream", {"text": text}, "k"):
        server.wait_for(f"held {gate}")
    server.wait_for(f"stopped {gate}")
    until(lambda: ana.read("/v1/runs")[0]["status"] == "cancelled")
    server.release(gate)
    until(lambda: ana.extract(text, "k").status_code == 200)


def test_a_key_is_bound_also_by_an_answer_from_the_cache(ana):
    ana.extract("in Oslo")
    assert ana.extract("in Oslo", "k").headers["x-cache"] == "hit"
    assert ana.extract("in Bergen", "k").status_code == 409


def test_one_key_sent_many_times_at_once_makes_one_run(ana):
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda _: ana.extract("in Oslo", "k").json(), range(8)))
    assert {answer["run_id"] for answer in answers} == {run["id"] for run in ana.read("/v1/runs")}
    assert len(ana.read("/v1/runs")) == 1


def test_a_job_gives_a_record_for_each_text_in_order(ana, bo):
    body = {"texts": ["in Oslo", {"id": "b", "text": "在 成都市"}, " ", "nonsense"]}
    job, again = (ana.post("/v1/jobs", json=body, headers={"Idempotency-Key": "k"}) for _ in range(2))
    path = f"/v1/jobs/{job.json()['id']}"
    assert (job.status_code, again.json()["id"]) == (202, job.json()["id"])
    until(lambda: ana.read(path)["status"] == "done")
    assert [(one["total"], one["succeeded"], one["failed"]) for one in ana.read("/v1/jobs")] == [(4, 2, 2)]
    records = ana.read(f"{path}/results")
    assert [(one["id"], one["value"]) for one in records] == [
        (1, {"city": "Oslo"}),
        ("b", {"city": "成都市"}),
        (3, None),
        (4, None),
    ]
    assert "empty" in records[2]["error"] and ana.read(f"{path}/results?offset=1&limit=2") == records[1:3]
    assert ana.post(f"{path}/cancel").json()["status"] == "done"
    assert {bo.get(path).status_code, bo.get(f"{path}/results").status_code, bo.post(f"{path}/cancel").status_code} == {
        404
    }


def test_a_cancelled_job_begins_no_more_texts(server, ana):
    gate = unique()
    id = ana.post("/v1/jobs", json={"texts": [f"hold:{gate} Reykjavik"] * 30}).json()["id"]
    server.wait_for(f"held {gate}", 25)
    assert ana.extract("in Oslo").status_code == 200, "a job leaves room for those who wait"
    assert ana.post("/v1/jobs", json={"texts": ["in Oslo"]}).status_code == 429
    assert ana.post(f"/v1/jobs/{id}/cancel").json()["status"] == "cancelled"
    server.release(gate)
    later = ana.post("/v1/jobs", json={"texts": ["in Oslo"]}).json()["id"]
    until(lambda: ana.read(f"/v1/jobs/{later}")["status"] == "done" and ana.read(f"/v1/jobs/{id}")["succeeded"] == 25)
    assert server.ledger().count(f"held {gate}") == 25


def test_a_field_may_have_a_threshold_of_its_own(ana):
    assert ana.extract("from Bergen to Oslo", min_confidence={"city": 0.9}).json()["needs_review"]
    assert not ana.extract("from Bergen to Oslo", min_confidence={"*": 0.9, "city": 0}).json()["needs_review"]
    refused = ana.extract("from Bergen to Oslo", min_confidence={"town": 0.9})
    assert (refused.status_code, 'no "town"' in refused.json()["error"]) == (422, True)
    assert ana.extract("from Bergen to Oslo", min_confidence=1.5).status_code == 422


def test_a_doubtful_result_waits_for_a_reviewer(ana, reviewer):
    record = ana.extract("from Bergen to Oslo", min_confidence=0.9).json()
    (item,) = [one for one in reviewer.read("/v1/review") if one["run_id"] == record["run_id"]]
    path = f"/v1/review/{item['id']}"
    item = reviewer.read(path)
    assert (item["user"], item["text"], item["value"]) == (ana.name, "from Bergen to Oslo", {"city": "Oslo"})
    assert (ana.read("/v1/review"), ana.post(path, json={"action": "accept"}).status_code) == ([], 404)
    invented = reviewer.post(path, json={"action": "correct", "value": {"city": "Paris"}})
    assert invented.status_code == 422 and "not in the text" in invented.json()["error"]
    settled = reviewer.post(path, json={"action": "correct", "value": {"city": "Bergen"}}).json()
    assert (settled["status"], settled["value"], settled["settled_by"]) == (
        "corrected",
        {"city": "Bergen"},
        reviewer.name,
    )
    assert reviewer.post(path, json={"action": "dismiss"}).status_code == 409


@pytest.mark.parametrize("words", ["Ada went", "nonsense"])
def test_a_text_that_was_corrected_gives_the_correction_to_its_own_user(server, ana, bo, words):
    text = f"{words} from Bergen to Oslo"
    ana.extract(text)
    run_id = ana.extract(text, min_confidence=0.9).json()["run_id"]
    assert ana.extract(text, min_confidence=0.9).json()["needs_review"]
    Reviewer(store=server.store).correct(run_id, {"city": "Bergen"})
    for options in ({}, {"min_confidence": 0.9}):
        record = ana.extract(text, **options).raise_for_status().json()
        assert (record["value"], record["review_status"]) == ({"city": "Bergen"}, "corrected")
        assert (record["sources"]["/city"]["text"], record["needs_review"]) == ("Bergen", False)
    assert "review_status" not in bo.extract(text).json()
    assert "review_status" not in ana.extract(text, instructions="The destination.").json()


def test_a_locale_settles_a_number_with_two_readings(ana):
    schema = {"properties": {"city": {"type": "number", "x-verbatim": True}}}
    records = [ana.extract("It costs 1,250", schema=schema, locale=name, passages=True).json() for name in ("de", "en")]
    assert [record["value"]["city"] for record in records] == [1.25, 1250]
    assert (records[0]["read"], records[0]["adjustments"], records[0]["unsourced"]) == ([[0, 14]], [], [])
    assert "nowhere" in (refused := ana.extract("1", locale="nowhere")).json()["error"] and refused.status_code == 422
