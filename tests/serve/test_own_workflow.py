"""The server with --workflow: requests, jobs and the page, and runs that wait across a restart."""

import pytest
from playwright.sync_api import expect

from tests.serve.browsing import click, type_into
from tests.serve.servers import Server, until
from workflows.review import Reviewer


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = Server.scripted(tmp_path_factory.mktemp("own"), workflow=True).ready()
    yield server
    server.kill()
    assert "Traceback" not in server.log


def result_of(owner, run_id):
    until(lambda: owner.read(f"/v1/runs/{run_id}")["status"] == "done")
    return owner.read(f"/v1/runs/{run_id}")["result"]


def test_it_answers_requests_with_no_schema_and_is_never_cached(server):
    owner = server.owner()
    responses = [owner.extract("To Oslo") for _ in range(2)]
    assert [one.headers["X-Cache"] for one in responses] == ["miss", "miss"]
    assert responses[1].json()["value"] == {"city": "Oslo", "nights": 1, "is_file": False}
    assert owner.upload("/v1/extract", ("a.txt", b"To Oslo")).json()["value"]["is_file"]
    assert owner.extract("To Rome", schema="city").json()["value"] == {"city": "Rome"}
    assert "Trip takes no locale" in owner.extract("To Rome", locale="de").json()["error"]


def test_a_job_ends_while_a_row_waits_and_the_answer_fills_that_row_in(server):
    owner = server.owner()
    job = owner.finished(owner.post("/v1/jobs", json={"texts": ["To Oslo", "To Lima", "To Kyiv"]}))
    _, lima, kyiv = owner.read(f"{job}/results")
    path = f"/v1/review/{lima['waiting'][0]}"
    assert owner.post(path, json={"action": "answer", "value": {"city": "Lima"}}).status_code == 422
    for status in (200, 409):
        assert owner.post(path, json={"action": "answer", "value": {"city": "Lima", "nights": 3}}).status_code == status
    owner.post(f"/v1/review/{kyiv['waiting'][0]}", json={"action": "dismiss"})
    until(lambda: [row["state"] for row in owner.read(f"{job}/table")["rows"]] == ["valid", "valid", "failed"])
    table = owner.read(f"{job}/table")
    assert (table["fields"], table["rows"][1]["values"]) == (["city", "nights", "is_file"], ["Lima", 3, False])
    assert server.ledger().count("planned Lima") == 1


def test_a_question_is_answered_on_the_page(server, visit):
    owner = server.owner()
    page = visit(owner, "#extract")
    type_into(page.locator("#text"), "To Bern")
    page.locator("form.card button.primary:visible").click()
    page.get_by_role("link", name="Open the question").click()
    expect(page.get_by_label("city")).to_have_value("Bern")
    click(page, "Send the answer")
    expect(page.get_by_label("nights")).to_have_attribute("aria-invalid", "true")
    type_into(page.get_by_label("nights"), "2")
    page.keyboard.press("Control+Enter")
    expect(page.locator("section.card .chip", has_text="Answered")).to_be_visible()
    (item,) = [one for one in server.store.review.items(["answered"]) if "Bern" in one.reason]
    assert result_of(owner, item.run_id)["nights"] == 2


def test_a_waiting_run_outlives_its_server(start):
    first = start(workflow=True).ready()
    response = first.owner().extract("To Rome")
    assert (response.status_code, response.json()["value"]) == (202, None)
    first.kill()
    Reviewer(store=first.store).answer(response.json()["waiting"][0], {"city": "Roma", "nights": 4})
    second = start(workflow=True).ready()
    until(lambda: "planned Roma" in second.ledger())
    assert result_of(second.owner(), response.json()["run_id"])["nights"] == 4
