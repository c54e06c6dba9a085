import json
import math

import pytest

from tests.llm.chat_server import chat_server, chunk, failing, streamed
from workflows.cli.evaluate import main
from workflows.extract import extract
from workflows.review import Reviewer
from workflows.runs import recording

CITY = {"type": ["string", "null"], "x-verbatim": True}
SCHEMA = {"type": "object", "properties": {"city": CITY}, "required": ["city"]}
CASES = {"I live in Oslo.": "Oslo", "From Rome to Bern.": "Bern", "Lima is home.": "Lima"}
# For each model and text: the city that it answers, and how likely it finds that.
ANSWERS = {
    "good": {text: (city, 0.9) for text, city in CASES.items()},
    "poor": {"I live in Oslo.": ("Oslo", 0.9), "From Rome to Bern.": ("Rome", 0.2), "Lima is home.": ("Quito", 0.5)},
}


def labelled(folder, cases=CASES):
    folder.mkdir(parents=True)
    (folder / "schema.json").write_text(json.dumps(SCHEMA))
    lines = [json.dumps({"text": text, "expected": {"city": city}}) for text, city in cases.items()]
    (folder / "cases.jsonl").write_text("\n".join(lines))
    return str(folder)


@pytest.fixture
def trips(tmp_path):
    return labelled(tmp_path / "sets" / "trips")


@pytest.fixture
def server(tenon_home, monkeypatch):
    def answer(handler):
        body = handler.body
        city, chance = next(said for text, said in ANSWERS[body["model"]].items() if text in json.dumps(body))
        tokens = [{"token": token, "logprob": 0} for token in ('{"city": "', city, '"}')]
        tokens[1]["logprob"] = math.log(chance)
        streamed(chunk("stop", {"content": tokens}, content=json.dumps({"city": city})))(handler)

    with chat_server() as server:
        server.answers.append(answer)
        models = {name: {"source": server.url, "retries": 0} for name in ANSWERS}
        (tenon_home / "models.yaml").write_text(json.dumps({"models": models}))
        monkeypatch.setenv("TENON_MODEL", "poor")
        yield server


def test_the_figures_of_one_set(server, trips, tmp_path, capsys):
    out = tmp_path / "cases.jsonl"
    assert main([trips, "--json", "--max-attempts", "2", "--out", str(out)]) == 0
    (result,) = json.loads(capsys.readouterr().out)["results"]
    expected = {"cases": 3, "valid": 2 / 3, "precision": 0.5, "recall": 1 / 3, "f1": 0.4, "invented": 0, "auroc": 1}
    assert expected | {"attempts": 4 / 3} == {name: result["overall"][name] for name in [*expected, "attempts"]}
    assert (result["model"], result["sets"]["trips"]["fields"]["city"]["expected"]) == ("poor", 3)
    saved = {line["id"]: line for line in map(json.loads, out.read_text().splitlines())}
    assert (saved[2]["right"], saved[2]["set"]) == ({"/city": False}, "trips")
    assert "not in the text" in saved[3]["error"]


def test_passages_and_the_locale_reach_the_extraction(server, tmp_path, capsys):
    filler = "".join(f"Paragraph {number} is about the weather and nothing else.\n\n" for number in range(300))
    text = f"{filler}The city: I live in Oslo.\n\n{filler}"
    folder, out = labelled(tmp_path / "long", {text: "Oslo"}), tmp_path / "out.jsonl"
    assert main([folder, "--model", "good", "--passages", "--min-f1", "1", "--out", str(out)]) == 0
    assert 0 < sum(end - start for start, end in json.loads(out.read_text())["read"]) < len(text) / 2
    assert main([folder, "--locale", "nowhere"]) == 2
    assert "nowhere" in capsys.readouterr().err


def test_models_side_by_side_and_a_threshold_for_each(server, trips, capsys):
    assert main([trips, "--model", "good", "--model", "poor", "--min-f1", "0.5", "--max-invented", "0"]) == 1
    out, err = capsys.readouterr()
    rows = [line.split() for line in out.splitlines()]
    assert [(row[1], row[rows[0].index("f1")]) for row in rows[1:3]] == [("good", "1.000"), ("poor", "0.400")]
    assert rows[-1][:2] == ["city", "poor"]
    assert err.splitlines()[1:] == ["poor: f1 is 0.4, which misses --min-f1 0.5."]


def test_a_figure_that_cannot_be_measured_misses_its_threshold(server, trips, capsys):
    assert main([trips, "--model", "good", "--min-auroc", "0.1"]) == 1
    assert "auroc could not be measured" in capsys.readouterr().err


def test_a_folder_of_sets(server, trips, tmp_path, capsys):
    labelled(tmp_path / "sets" / "homes", {"I live in Oslo.": "Oslo"})
    assert main([str(tmp_path / "sets"), "--limit", "2", "--json", "--min-f1", "0.75"]) == 0
    (result,) = json.loads(capsys.readouterr().out)["results"]
    assert {name: (one["f1"], one["auroc"]) for name, one in result["sets"].items()} == {
        "homes": (1, None),
        "trips": (0.5, 1),
    }
    assert [result["overall"][name] for name in ("cases", "f1", "auroc")] == [3, 0.75, 1]


def test_the_bare_examples_flag_may_stand_before_the_folder(server, trips, tmp_path):
    (tmp_path / "sets/trips/examples.jsonl").write_text('{"text": "Off to Kyiv.", "expected": {"city": "Kyiv"}}')
    assert main(["--examples", trips, "--limit", "1"]) == 0
    assert "Off to Kyiv." in json.dumps(server.bodies[0])


def test_a_failing_server_is_not_passed_off_as_a_score(server, trips, capsys):
    server.answers[:] = [failing(500, "no memory")]
    assert main([trips]) == 1
    assert "no answer in 3 of the cases" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("cases", "flags", "message"),
    [
        ("", [], "has no cases"),
        ("{oops", [], "line 1, is not JSON"),
        ('{"text": "hi"}', [], 'an "expected" value'),
        (None, ["--examples"], "no examples file"),
        (None, ["--model", "nobody", "--out", "new.jsonl"], 'no model "nobody"'),
        (None, ["--prompts", "nowhere"], "no prompts folder"),
        (None, ["--out", "sets/trips/cases.jsonl"], "File exists"),
        (None, ["--min-f1", "80"], "from 0 to 1"),
        (None, ["nowhere"], "no folder nowhere"),
        (None, ["--report", "page.txt"], "ends in .html"),
        (None, ["--min-confidence", "0.5"], "goes with --escalate-to"),
        (None, ["."], "holds no labelled set"),
    ],
)
def test_misuse(server, trips, tmp_path, monkeypatch, capsys, cases, flags, message):
    monkeypatch.chdir(tmp_path)
    if cases is not None:
        (tmp_path / "sets/trips/cases.jsonl").write_text(cases)
    assert main([trips, *flags]) == 2
    out, err = capsys.readouterr()
    assert (out, err.count("\n"), server.bodies) == ("", 1, [])
    assert message in err
    assert not (tmp_path / "new.jsonl").exists()


@pytest.mark.model
def test_with_a_real_model(trips, small_model, capsys):
    assert main([trips, "--model", small_model, "--min-valid", "1", "--max-invented", "0", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["results"][0]["overall"]["tokens_out"] > 0


def test_a_table_with_a_schema_and_what_changed(server, tmp_path, capsys):
    (table := tmp_path / "checked.csv").write_text("id,body,city\nA,From Rome to Bern.,BERN\nB,I live in Oslo.,Oslo\n")
    job = [str(table), "--fields", "city", "--column", "body", "--model", "poor", "--model", "good", "--json"]
    assert main([*job, "--loose", "--min-row-accuracy", "0.6"]) == 1
    out, err = capsys.readouterr()
    poor, good = (result["sets"]["checked.csv"] for result in json.loads(out)["results"])
    assert (poor["mistakes"], poor["change"], poor["threshold"]["point"]) == ({"wrong value": 1}, None, None)
    assert poor["intervals"]["f1"][0] < poor["f1"] == 0.5
    assert (good["change"]["f1"], good["change"]["better"], good["change"]["is_significant"]) == (0.5, ["A"], False)
    assert err == "poor: row_accuracy is 0.5, which misses --min-row-accuracy 0.6.\n"
    assert main([str(table), "--column", "body"]) == 2
    assert "with a schema" in capsys.readouterr().err


def test_what_the_review_queue_has_settled_can_be_scored(server, capsys):
    assert main(["--from-review", "--fields", "city"]) == 2
    assert "The review queue has no cases" in capsys.readouterr().err
    with recording():
        result = extract("From Rome to Bern.", "city", min_confidence=0.5)
    Reviewer().correct(result.run_id, {"city": "Bern"})
    assert main(["--from-review", "--fields", "city", "--min-f1", "1", "--model", "good"]) == 0
