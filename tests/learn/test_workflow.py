import asyncio
import json
import shutil
import weakref

import pytest

from tests.extract.scripts import scored
from tests.learn.toy import EXAMPLES, SCHEMA
from workflows.cli.learn import main
from workflows.engine.model import loading
from workflows.extract import UsageError, extract, extract_many
from workflows.learn import LearningProgressEvent, LearningWorkflow, learn, workflow
from workflows.learn.methods import lora
from workflows.llm import ScriptedLLM
from workflows.review import Reviewer
from workflows.runs import recording

pytestmark = pytest.mark.model

FEW = EXAMPLES[::3]


@pytest.fixture
def out(tmp_path):
    (tmp_path / "adapters").mkdir()
    return tmp_path / "adapters/toy"


@pytest.fixture
def command(base, tmp_path, out, capsys):
    (schema := tmp_path / "schema.json").write_text(json.dumps(SCHEMA))

    def run(lines, *flags):
        (file := tmp_path / "examples.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
        capsys.readouterr()
        arguments = [*([file] if lines else []), "--schema", schema, "--model", base, "--out", out, "--epochs", 1]
        return main([*map(str, arguments), *flags]), *capsys.readouterr()

    return run


def test_the_command_is_seeded_and_never_overwrites_unasked(command, out):
    code, printed, _ = command(FEW)
    assert code == 0 and "F1 before" in printed and "all fields" in printed
    weights = (file := out / "adapter_model.safetensors").read_bytes()
    assert command(FEW)[::2] == (
        2,
        f"error: {out} already exists. Name another folder, or replace it with --overwrite.\n",
    )
    assert json.loads(command(FEW, "--overwrite", "--json")[1])["trained_on"] == 12
    assert file.read_bytes() == weights
    assert command(FEW, "--overwrite", "--seed", "1")[0] == 0 and file.read_bytes() != weights
    (out / "notes.txt").touch()
    assert "notes.txt, which is not the model's" in command(FEW, "--overwrite")[2]
    assert list(out.parent.iterdir()) == [out]


def test_bad_examples_stop_it_before_training(command, out):
    code, _, said = command([*FEW, {"text": "a", "expected": {"kind": "blue"}}, {"text": "b"}])
    assert (code, [line.split(", ")[1] for line in said.splitlines()]) == (2, ["line 13", "line 14"])
    assert not out.exists()


def test_it_learns_what_the_review_queue_settled(command):
    for example in FEW:
        with recording():
            llm = ScriptedLLM(['{"kind": "red", "name": null}'])
            result = extract(example["text"], SCHEMA, llm=llm, min_confidence=0.5)
        Reviewer().correct(result.run_id, example["expected"])
    scores = json.loads(command([], "--from-review", "--json")[1])
    assert (scores["trained_on"], scores["method"]) == (len(FEW), "lora")


def test_a_teachers_confident_results_are_kept_and_marked(base, out):
    replies = {one["text"]: scored(one["expected"], kind=0.1 if n % 3 else 0.9) for n, one in enumerate(EXAMPLES)}
    teacher = ScriptedLLM(lambda messages: replies[messages[-1].content])
    report = learn(list(replies), SCHEMA, llm=base, out=out, teacher=teacher, teacher_confidence=0.5, epochs=1)
    labels = [json.loads(line) for line in (out / "model-labelled.jsonl").read_text().splitlines()]
    assert labels == [example | {"labelled_by": "scripted"} for example in FEW]
    assert "12 examples are model-labelled" in str(report) and "agreement with the teacher" in str(report)


def test_a_failure_leaves_the_earlier_adapter_whole(base, out, monkeypatch):
    learn(FEW, SCHEMA, llm=base, out=out, epochs=1)
    files = {file: file.read_bytes() for file in out.iterdir()}
    monkeypatch.setattr(workflow, "score", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        learn(FEW, SCHEMA, llm=base, out=out, epochs=2, overwrite=True)
    assert {file: file.read_bytes() for file in out.parent.glob("*/*")} == files


async def test_cancelling_stops_training_and_writes_nothing(base, out, monkeypatch):
    ended, train, loop = asyncio.Event(), lora.train, asyncio.get_running_loop()

    def watched(*arguments):
        try:
            train(*arguments)
        finally:
            loop.call_soon_threadsafe(ended.set)

    monkeypatch.setattr(lora, "train", watched)
    handler = LearningWorkflow(SCHEMA, llm=base, out=out, epochs=10_000).run(examples=FEW)
    async for event in handler.stream_events():
        if isinstance(event, LearningProgressEvent) and event.done == 2:
            await handler.cancel_run()
    await asyncio.wait_for(ended.wait(), 30)
    await asyncio.gather(handler, return_exceptions=True)
    assert list(out.parent.iterdir()) == []


def test_it_learns_to_quote_numbers(base, out):
    examples = [{"text": f"Ada has {count} red fox", "expected": {"count": count}} for count in range(11, 35)]
    report = learn(examples, "count:quoted[int]", llm=base, out=out, epochs=8)
    assert report.trained_on == 24
    assert extract("Ada has 3万 red fox", llm=report).value == {"count": 30_000}


def test_an_adapter_is_no_base(report, out):
    with pytest.raises(UsageError, match="Train its base"):
        learn(FEW, SCHEMA, llm=report.folder, out=out)


@pytest.mark.model
def test_the_real_model_learns_labels_that_it_could_not_guess(small_model, out):
    schema = {"type": "object", "properties": {"desk": {"enum": ["A", "B"]}}, "required": ["desk"]}
    things = ["lamp", "chair", "phone", "kettle", "desk", "rug", "clock", "radio", "fan", "mirror"]
    texts = {f"{thing} {fault}": desk for thing in things for fault, desk in (("is late", "A"), ("is broken", "B"))}
    examples = [{"text": text, "expected": {"desk": desk}} for text, desk in texts.items()]
    report = learn(examples, schema, llm=small_model, out=out, epochs=4)
    assert [row.value["desk"] for row in extract_many(["sofa is broken", "sofa is late"], llm=report)] == ["B", "A"]


def test_one_copy_of_the_model_is_held_at_a_time(base, out, tmp_path, monkeypatch):
    copies, held, read = [], [], loading.read_weights

    def watched(config, **options):
        held.append(sum(one() is not None for one in copies))
        model, tokenizer = read(config, **options)
        copies.append(weakref.ref(model.base_model.embed_tokens))
        return model, tokenizer

    monkeypatch.setattr(loading, "read_weights", watched)
    learn(FEW, SCHEMA, llm=shutil.copytree(base, tmp_path / "unused"), out=out, epochs=1)
    assert held == [0, 0, 0, 0] and not any(one() for one in copies)
