import json
import sqlite3
import stat
from contextlib import closing
from datetime import date
from decimal import Decimal
from typing import Annotated

import pytest
from pydantic import AfterValidator, BaseModel

from workflows import Workflow, step
from workflows.cli.extract import main as extract_command
from workflows.cli.shared.schema import load_schema
from workflows.core.errors import ReplyError
from workflows.events import StartEvent, StopEvent
from workflows.extract import ExtractionError, StructuredOutputWorkflow, aextract, extract
from workflows.llm import ScriptedLLM, registry
from workflows.review import Reviewer
from workflows.runs import StoreError, last_run, load_run, open_store, record, recording
from workflows.runs.store import database
from workflows.schemas import Quoted, Verbatim

TEXT = "我在成都市的3楼。"
GOOD, WRONG = '{"city": "成都市", "floor": 3}', '{"city": "北京市", "floor": 3}'


@pytest.fixture
def place(schemas):
    return load_schema(f"{schemas}:Place")


@pytest.fixture
def model(monkeypatch):
    """Every model that a command asks for by name gives these replies."""

    def say(*replies):
        llm = ScriptedLLM(replies)
        monkeypatch.setattr(registry, "named_backend", lambda name: llm.backend)
        return llm

    return say


def doubtful(schema, text=TEXT, reply=GOOD, **options):
    """A scripted model gives no probabilities, so any threshold marks its result."""
    with recording(**options):
        result = extract(text, schema, llm=ScriptedLLM([reply]), min_confidence=0.5)
    return Reviewer().get(result.run_id)


def failed(schema, **options):
    with recording(), pytest.raises(ExtractionError) as raised:
        extract(TEXT, schema, llm=ScriptedLLM([WRONG, "no idea"]), max_attempts=2, **options)
    return Reviewer().get(raised.value.run_id)


def test_only_what_needs_a_person_is_queued_and_with_its_whole_payload(place, review):
    with recording():
        extract(TEXT, place, llm=ScriptedLLM([WRONG, GOOD]))
    assert review("list") == (0, "", "Nothing waits for review.\n")
    first, second = doubtful(place, user="ada"), failed(place, instructions="Floors are numbers.")
    assert (first.kind, first.user, first.payload["text"]) == ("needs_review", "ada", TEXT)
    assert first.payload["value"] == json.loads(GOOD)
    assert (second.kind, second.options["instructions"]) == ("out_of_attempts", "Floors are numbers.")
    assert [attempt["text"] for attempt in second.payload["attempts"]] == [WRONG, "no idea"]
    error = load_run(second.run_id, store=open_store()).error
    assert (len(error.attempts), error.best["number"], error.text) == (2, 1, TEXT)

    assert [row.split()[0] for row in review("list")[1].splitlines()] == ["ID", first.id, second.id]
    assert json.loads(review("list", "--kind", "needs_review", "--json")[1])["id"] == first.id
    assert all(part in review("show", second.id)[1] for part in (TEXT, "attempt 2", "/city", "is not in the text"))
    assert '"city": "成都市"' in review("show", first.id)[1]


@pytest.mark.parametrize("options", [{"text": False}, {"store": False}])
def test_nothing_is_queued_where_no_text_may_be_written(place, options):
    with recording(**options):
        assert extract(TEXT, place, llm=ScriptedLLM([GOOD]), min_confidence=0.5).needs_review
    assert list(Reviewer().items()) == []


async def test_an_item_that_cannot_be_committed_fails_the_run_and_ends_its_stream(place, tenon_home, monkeypatch):
    monkeypatch.setattr(database, "PATIENCE", 0.05)
    workflow = record(StructuredOutputWorkflow(place, llm=ScriptedLLM([GOOD]), min_confidence=0.5))
    open_store().review.add("other", {})
    with closing(sqlite3.connect(tenon_home / "tenon.db")) as other:
        other.execute("BEGIN EXCLUSIVE")
        handler = workflow.run(text=TEXT)
        assert [type(event).__name__ async for event in handler.stream_events()][-1] == "WorkflowFailedEvent"
        with pytest.raises(StoreError, match=r"needs review.*locked"):
            await handler
    assert (last_run().status, last_run().result["value"]) == ("failed", json.loads(GOOD))


async def test_a_schema_given_to_one_run_is_the_items_schema(place):
    workflow = record(StructuredOutputWorkflow(llm=ScriptedLLM([GOOD])))
    result = await workflow.run(text=TEXT, schema=place, min_confidence=0.5)
    assert Reviewer().get(result.run_id).options["schema"]["title"] == "Place"


@pytest.mark.parametrize("inner_too", [False, True])
async def test_a_result_passed_on_by_your_own_workflow_is_queued_once(place, inner_too):
    class Own(Workflow):
        @step
        async def only(self, ev: StartEvent) -> StopEvent:
            return StopEvent(result=await aextract(TEXT, place, llm=ScriptedLLM([GOOD]), min_confidence=0.5))

    with recording(store=inner_too):
        await record(Own()).run()
    [item] = Reviewer().items()
    assert item.run_id == last_run().id
    with pytest.raises(ValueError, match="/anything: is not a field"):
        Reviewer().correct(item.id, {"anything": 1})
    Reviewer().accept(item.id)
    assert Reviewer().examples(place) == [{"text": TEXT, "expected": json.loads(GOOD)}]


def test_accept_takes_only_a_valid_value_and_only_once(place, review):
    good, bad = doubtful(place), failed(place)
    code, _, said = review("accept", bad.id, good.id, "nope")
    assert code == 1 and f"{good.id} accepted." in said and "no valid value" in said and "no review item nope" in said
    assert "already been accepted" in review("accept", good.id)[2]
    assert [item.id for item in Reviewer().items()] == [bad.id]


@pytest.mark.parametrize(
    ("argv", "problem"),
    [
        ([WRONG], "is not in the text"),
        (['{"city": "成都市", "floor": "high"}'], "/floor"),
        (["{city"], "not JSON"),
        (["--set", "/a/b=1"], "has no /a/b"),
        (["--set", "city=成都市", "--set", "/floor=13", "--schema", "{schemas}:Place"], "no floor 13"),
        (["--set", "city=成都市", "--set", "/flor=2"], "/flor"),
        (["missing.json"], "missing.json"),
    ],
)
def test_a_bad_correction_changes_nothing(place, schemas, review, argv, problem):
    item = failed(place)
    code, _, said = review("correct", item.id, *(part.replace("{schemas}", str(schemas)) for part in argv))
    assert code == 1 and problem in said
    assert Reviewer().get(item.id) == item


def test_what_people_settle_exports_as_examples_that_extract_takes(place, review, tmp_path):
    accepted, corrected, dismissed = doubtful(place, "岳阳市", '{"city": "岳阳市"}'), failed(place), doubtful(place)
    other_job = doubtful("name", "Ada", '{"name": "Ada"}')
    assert review("accept", accepted.id, other_job.id)[0] == review("dismiss", dismissed.id)[0] == 0
    assert review("correct", corrected.id, "--set", "/city=成都")[0] == 0
    assert review("correct", corrected.id, "--set", "/city=成都市")[0] == 0
    assert "2 different schemas" in review("export")[2]

    out = tmp_path / "examples.jsonl"
    assert review("export", "--out", out, "--fields", "city, floor:int")[0] == 0
    assert out.read_text(encoding="utf-8").splitlines() == [
        '{"text": "岳阳市", "expected": {"city": "岳阳市", "floor": null}}',
        '{"text": "我在成都市的3楼。", "expected": {"city": "成都市", "floor": 3}}',
    ]
    assert stat.S_IMODE(out.stat().st_mode) == 0o600
    assert review("export", "--out", out)[0] == 2
    llm = ScriptedLLM([GOOD])
    extract("成都市3楼", place, llm=llm, examples=out)
    assert any("岳阳市" in message.content for message in llm.requests[0].messages)


def test_a_retry_stays_open_until_it_works_and_is_exported_once_accepted(place, review, model):
    item = failed(place, instructions="Floors are numbers.")
    llm = model("still no idea", GOOD)
    assert review("retry", item.id, "--max-attempts", "1")[0] == 1
    [again] = Reviewer().items()
    assert (again.id, again.payload["attempts"][0]["text"]) == (item.id, "still no idea")

    assert review("retry", item.id) == (0, GOOD + "\n", f"{item.id} retried.\n")
    assert "Floors are numbers." in llm.requests[1].messages[0].content
    assert load_run(Reviewer().get(item.id).run_id, store=open_store()).status == "done"
    assert review("export")[1] == "" and "not checked by a person: 1" in review("export")[2]
    assert review("accept", item.id)[0] == 0
    assert json.loads(review("export")[1]) == {"text": TEXT, "expected": json.loads(GOOD)}


def test_an_unreadable_document_waits_and_is_retried_from_another_file(tmp_path, review, model):
    model(GOOD)
    broken, typed = tmp_path / "lease.pdf", tmp_path / "lease.txt"
    broken.write_bytes(b"%PDF-1.4 and no more")
    typed.write_text(TEXT, encoding="utf-8")
    for _ in range(2):
        assert extract_command([str(broken), "--fields", "city, floor:int"]) == 1
    [item] = Reviewer().items()
    assert (item.kind, item.payload["path"]) == ("unreadable", str(broken))
    assert review("accept", item.id)[0] == review("retry", item.id)[0] == review("correct", item.id, GOOD)[0] == 1
    assert review("retry", item.id, "--file", typed)[:2] == (0, GOOD + "\n")


@pytest.mark.parametrize(("flag", "runs"), [("--no-record", 0), ("--timings-only", 1)])
def test_the_commands_switches_keep_text_out_of_the_store(tenon_home, tmp_path, model, flag, runs):
    model("SECRET")
    (tmp_path / "SECRET.pdf").write_bytes(b"%PDF")
    assert extract_command([str(tmp_path / "SECRET.pdf"), "--fields", "city", flag]) == 1
    assert extract_command(["a SECRET", "--fields", "city", "--max-attempts", "1", flag]) == 1
    assert len(open_store().runs.summaries()) == runs
    assert not any(b"SECRET" in file.read_bytes() for file in tenon_home.iterdir())


def test_a_reviewer_sees_only_what_waits_for_their_roles(place):
    item = doubtful(place)
    outsider, insider = Reviewer("bo", roles=["agent"]), Reviewer("cy", roles=["reviewer"])
    for id in (item.id, item.run_id):
        with pytest.raises(LookupError):
            outsider.accept(id)
    with pytest.raises(ReplyError):
        insider.correct(item.id, {"city": "北京市"})
    assert insider.correct(item.id, place(city="成都")).settled_by == "cy"
    assert (outsider.examples(), len(insider.examples())) == ([], 1)


def test_settling_an_effect_in_doubt_closes_its_intent(review):
    store = open_store()
    store.effects.begin("key", tool="refund", arguments={})
    id = store.review.add("effect", {"tool": "refund", "key": "key"}, reason="may have taken effect")
    assert "not an extraction" in review("retry", id)[2]
    assert '"tool": "refund"' in review("show", id)[1]
    assert review("accept", id)[0] == 0
    assert store.effects.unfinished() == []


class Guest(BaseModel):
    name: Annotated[Verbatim, AfterValidator(str.title)]
    floor: int


@pytest.mark.parametrize("schema", [None, Guest])
def test_a_correction_is_stored_as_validated_and_is_exported(schema):
    item = doubtful(Guest, "ada or bo, floor 3", '{"name": "ada", "floor": 2}')
    settled = Reviewer().correct(item.id, {"name": "bo", "floor": "3"}, schema=Guest)
    assert settled.resolution["value"] == {"name": "Bo", "floor": 3}
    assert Reviewer().examples(schema) == [{"text": "ada or bo, floor 3", "expected": {"name": "bo", "floor": 3}}]


def test_a_correction_that_was_stored_as_typed_is_exported_with_its_class(place):
    open_store().review.settle(doubtful(place).id, "corrected", {"value": {"city": "成都市", "floor": "3"}})
    assert Reviewer().examples(place) == [{"text": TEXT, "expected": json.loads(GOOD)}]


def only_upstairs(place, text):
    raise ValueError("only upstairs")


@pytest.mark.parametrize(
    ("floor", "validators", "objection"),
    [(13, (), "/floor: there is no floor 13"), (3, only_upstairs, "only upstairs")],
)
def test_accepting_what_a_validator_refused_warns(place, review, floor, validators, objection):
    llm = ScriptedLLM([json.dumps({"city": "成都市", "floor": floor})])
    with recording(), pytest.raises(ExtractionError) as raised:
        extract(TEXT, place, llm=llm, max_attempts=1, validators=validators)
    code, _, said = review("accept", raised.value.run_id)
    assert code == 0 and said.startswith("warning: ") and objection in said
    assert "warning" not in review("accept", doubtful(place).id)[2]


class Bill(BaseModel):
    total: Quoted[Decimal] | None
    issued: Quoted[date] | None


@pytest.mark.parametrize("schema", [None, Bill])
@pytest.mark.parametrize("total", ["1.250", 1250, "1250"])
def test_a_correction_and_its_example_hold_converted_values(schema, total):
    text = "Total 1.250, tax 7, 03/04/2021"
    with recording():
        llm = ScriptedLLM(['{"total": "7", "issued": null}'])
        id = extract(text, Bill, llm=llm, min_confidence=0.5, locale="de").run_id
    with pytest.raises(ReplyError, match="/total"):
        Reviewer().correct(id, {"total": 99, "issued": None}, schema=schema)
    value = Reviewer().correct(id, {"total": total, "issued": "03/04/2021"}, schema=schema).resolution["value"]
    assert (Decimal(value["total"]), value["issued"]) == (1250, "2021-04-03")
    assert Reviewer().examples(schema) == [{"text": text, "expected": value}]
