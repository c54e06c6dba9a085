from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.serve.browsing import queue
from tests.serve.servers import unique
from workflows.shape.field_list import field_list_schema

ROLE = unique()
SCHEMA = field_list_schema("city:verbatim, total:decimal, day:quoted[date], count:int")


@pytest.fixture(scope="module")
def clerk(server):
    return server.people(ROLE)[0]


@pytest.mark.parametrize(
    ("kind", "payload", "actions"),
    [
        ("needs_review", {"text": "Oslo", "value": {"city": "Oslo"}}, ["accept", "correct", "dismiss"]),
        ("out_of_attempts", {"text": "Oslo", "best": {"data": {"city": "Rome"}, "errors": []}}, ["correct", "dismiss"]),
        ("out_of_attempts", {"text": "Oslo", "best": None}, ["correct", "dismiss"]),
        ("unreadable", {"path": "a.pdf"}, ["correct", "dismiss"]),
        ("effect", {}, ["accept", "dismiss"]),
    ],
)
def test_an_item_offers_the_actions_that_can_work(server, clerk, kind, payload, actions):
    path = f"/v1/review/{server.store.review.add(kind, payload, roles=[ROLE], options={'schema': SCHEMA})}"
    assert clerk.read(path)["actions"] == actions
    assert clerk.post(path, json={"action": "reopen"}).status_code == 409
    if "accept" not in actions:
        assert clerk.post(path, json={"action": "accept"}).status_code == 422
    undo = clerk.post(path, json={"action": "dismiss"}).json()["actions"]
    assert (undo == ["reopen"]) == clerk.post(path, json={"action": "reopen"}).is_success == (kind != "effect")


def test_words_are_read_as_the_text_means_them_and_stand_where_they_were_selected(server, clerk):
    text = "Oslo, 19 April 2014: 717,97 und 1.250 und 12.000,50 für Oslo"
    path = f"/v1/review/{queue(server, ROLE, {}, text, SCHEMA)}"
    value = {"city": "Oslo", "total": "1.250", "day": "19 April 2014", "count": "many"}
    draft = {"value": value, "sources": {"/city": [56, 60]}}
    found = clerk.post(f"{path}/check", json=draft | {"selected": "/total"}).json()
    assert found["value"] == value | {"total": "1250", "day": "2014-04-19"}
    assert (found["sources"]["/city"]["start"], [one["pointer"] for one in found["errors"]]) == (56, ["/count"])
    assert clerk.post(f"{path}/check", json=draft).json()["value"]["total"] == "1.250"
    assert clerk.read(path)["status"] == "open"


def test_the_queues_orders_and_the_settled_list(server):
    (person,) = server.people(role := unique())
    texts = {"The lamp came late to Oslo": 0.5, "The lamp came late to Oslo!": 0.2, "发票金额不对": 0.7}
    ids = [queue(server, role, {"a": 1}, text, confidence={"/a": sure}) for text, sure in texts.items()]

    def listed(query):
        return [ids.index(one["id"]) for one in person.read(f"/v1/review?{query}")]

    assert (listed(""), listed("order=doubt")) == ([0, 1, 2], [1, 0, 2])
    assert 2 in listed("order=teaching&limit=2"), "a near-duplicate teaches little"
    for at in (2, 0):
        person.post(f"/v1/review/{ids[at]}", json={"action": "accept"}).raise_for_status()
    assert (listed("status=settled"), listed("")) == ([0, 2], [1])


def test_a_recursive_schema_has_a_form_that_ends(server, clerk):
    schema = {"type": "object", "properties": {name: {"$ref": "#"} for name in "abcdefghij"}}
    assert len(clerk.get(f"/v1/review/{queue(server, ROLE, {}, 'a', schema)}").content) < 3_000_000


def test_of_reviewers_who_settle_an_item_at_once_one_wins(server, clerk):
    cities = ["Oslo", "Rome", "Lima", "York"]
    path = f"/v1/review/{queue(server, ROLE, {}, ' '.join(cities), field_list_schema('city:verbatim'))}"
    with ThreadPoolExecutor(4) as pool:
        for _ in range(10):
            bodies = [{"action": "correct", "value": {"city": city}} for city in cities]
            statuses = [one.status_code for one in pool.map(lambda body: clerk.post(path, json=body), bodies)]
            assert sorted(statuses) == [200, 409, 409, 409]
            assert clerk.read(path)["value"] == {"city": cities[statuses.index(200)]}
            reopened = pool.map(lambda _: clerk.post(path, json={"action": "reopen"}).status_code, range(2))
            assert sorted(reopened) == [200, 409]
