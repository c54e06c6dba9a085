import pytest

from tests.serve.servers import unique, until
from workflows.cli.shared.schema import load_schema
from workflows.shape.field_list import field_list_schema


def test_a_saved_name_works_in_requests_jobs_and_commands(server, ana, bo):
    path = f"/v1/schemas/{(name := unique('城市 '))}"
    saved = ana.put(path, json={"schema": "city:Oslo|Rome"}).raise_for_status().json()
    assert (saved["user"], saved["schema"]) == (ana.name, field_list_schema("city:Oslo|Rome"))
    assert bo.read(path) == saved and saved in bo.read("/v1/schemas")
    assert [bo.extract(f"in {city}", schema=name).status_code for city in ("Oslo", "Lima")] == [200, 422]
    assert load_schema(name, str(server.store.database.file)) == saved["schema"]

    job = bo.post("/v1/jobs", json={"texts": [f"hold:{(gate := unique())} in Reykjavik"], "schema": name}).json()
    ana.put(path, json={"schema": "city:verbatim"}).raise_for_status()
    server.release(gate)
    until(lambda: bo.read(f"/v1/jobs/{job['id']}")["failed"] == 1)
    assert bo.extract("in Lima", schema=name).json()["value"] == {"city": "Lima"}


def test_only_its_owner_or_a_trainer_changes_a_schema(ana, bo, trainer):
    path = f"/v1/schemas/{unique()}"
    ana.put(path, json={"schema": "a"})
    assert (bo.put(path, json={"schema": "b"}).status_code, bo.delete(path).status_code) == (403, 403)
    assert list(ana.read(path)["schema"]["properties"]) == ["a"]
    assert trainer.put(path, json={"schema": "c"}).json()["user"] == ana.name
    assert [ana.delete(path).status_code for _ in range(2)] == [204, 404]


@pytest.mark.parametrize(
    ("name", "schema", "status"),
    [("invoice", "a", 409), ("a:int", "a", 422), ("fine", {"$ref": "other.json"}, 422), ("fine", "a:flaot", 422)],
)
def test_what_cannot_be_saved(reviewer, name, schema, status):
    assert reviewer.put(f"/v1/schemas/{name}", json={"schema": schema}).status_code == status
    assert name not in [one["name"] for one in reviewer.read("/v1/schemas")]
