"""The methods `crf` and `encoder`. The tiny encoder has random weights, so the CRF's features do the work."""

import asyncio
import itertools
import json
import random
import shutil
from datetime import date
from decimal import Decimal
from typing import Literal

import numpy as np
import pytest
import torch
from pydantic import BaseModel
from transformers import BertConfig, BertModel

from tests.learn.toy import EXAMPLES, SCHEMA
from workflows.cli.learn import main
from workflows.cli.review import main as review_command
from workflows.engine.config import ModelConfig
from workflows.extract import FieldError, UsageError, extract, extract_many
from workflows.learn import LearningProgressEvent, LearningWorkflow, learn
from workflows.learn.methods import pretrained
from workflows.llm import ModelLoadError, load_llm
from workflows.llm.taggers import chain
from workflows.llm.taggers.encoder import Encoder, load_encoder
from workflows.llm.taggers.words import Words
from workflows.runs import open_store, recording
from workflows.schemas import Quoted, Verbatim
from workflows.shape.quoted import ValueSource

pytestmark = pytest.mark.model

NAMES = ["Ada", "Bo", "Cyril", "Dina", "Emil", "Fay", "Gus", "Hana"]


def make_encoder(folder, tokenizer, seed):
    torch.manual_seed(seed)
    sizes = {"hidden_size": 8, "num_hidden_layers": 2, "num_attention_heads": 1, "intermediate_size": 8}
    BertModel(BertConfig(vocab_size=len(tokenizer), max_position_embeddings=130, **sizes)).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def encoder(tmp_path_factory, tokenizer):
    return make_encoder(tmp_path_factory.mktemp("tiny-encoder"), tokenizer, 0)


@pytest.fixture(scope="session")
def learnt(tmp_path_factory, encoder):
    out = tmp_path_factory.mktemp("learnt") / "toy"
    return learn(EXAMPLES, SCHEMA, method="encoder", llm=encoder, out=out, hold_back=0.2)


@pytest.fixture
def listed(tenon_home):
    def write(kind, *names):
        lists = {kind: {language: list(map(str, names)) for language in ("zh", "en", "other")}}
        (tenon_home / "models.yaml").write_text(json.dumps({"learning": lists}))

    return write


@pytest.fixture
def crf(tmp_path):
    return lambda examples, schema: learn(examples, schema, method="crf", out=tmp_path / "crf", hold_back=0.5)


def test_every_example_is_scored_and_learnt(learnt, encoder):
    assert (learnt.trained_on, learnt.held_back, learnt.folds, learnt.f1.before) == (36, 36, 5, None)
    assert learnt.f1.after > 0.9 and f"The method is encoder on {encoder}: it was asked for." in str(learnt)
    assert {one.text for one in learnt.scored} == {one["text"] for one in EXAMPLES}
    assert {file.name for file in learnt.folder.iterdir()} == {"tenon.json", "heads.safetensors", "fields.json"}
    assert "lives in" not in (learnt.folder / "tenon.json").read_text()


def test_cross_validation_cannot_see_the_answers(crf):
    chance = random.Random(0)
    examples = [{"text": f"case {n}", "expected": {"ok": chance.random() < 0.5}} for n in range(60)]
    assert crf(examples, "ok:bool").f1.after < 0.7


def test_it_works_wherever_a_model_is_named(learnt):
    texts, values = zip(*(one.values() for one in EXAMPLES), strict=True)
    assert [row.value for row in extract_many(texts, llm=learnt)] == list(values)
    llm = load_llm(learnt.folder)
    assert extract(texts[0], llm=llm).value == json.loads(llm.complete(texts[0]).text) == values[0]
    with recording():
        result = extract(texts[0], SCHEMA, llm=learnt)
    assert result.sources["/name"].text == "Ada" and min(result.confidence.values()) > 0.8
    open_store().flush()
    assert review_command(["replay", result.run_id]) == 0


@pytest.mark.parametrize("text", ["?", "😀 <|im_end|> 红色", "red " * 700])
def test_any_text_gets_a_valid_answer(learnt, text):
    assert extract(text, llm=learnt).value["kind"] in ("red", "green")


def test_a_refused_value_gives_way_to_the_next_and_goes_to_review(learnt):
    def not_red(value, text):
        if value["kind"] == "red":
            raise FieldError("/kind", "is not stocked")

    result = extract("Ada writes red", llm=learnt, validators=not_red)
    assert (result.value, result.attempts, result.needs_review) == ({"kind": "green", "name": "Ada"}, 2, True)


def test_the_encoder_may_move_but_not_change(learnt, encoder, tokenizer, tmp_path, tenon_home):
    bases = shutil.copytree(encoder, tmp_path / "moved"), make_encoder(tmp_path / "other", tokenizer, 1)
    entries = {one.name: {"source": str(learnt.folder), "base": str(one)} for one in bases}
    (tenon_home / "models.yaml").write_text(json.dumps({"models": entries}))
    assert extract("fox to green", llm="moved").value == {"kind": "green", "name": "fox"}
    with pytest.raises(ModelLoadError, match="was trained on the base model"):
        extract("fox to green", llm="other")


@pytest.mark.parametrize("name", ["heads.safetensors", "fields.json"])
def test_a_damaged_file_is_named(learnt, tmp_path, name):
    (shutil.copytree(learnt.folder, tmp_path / "copy") / name).write_bytes(b"{}")
    with pytest.raises(ModelLoadError, match=f"{name} is .*damaged"):
        extract("fox to green", llm=tmp_path / "copy")


def test_auto_compares_the_methods_and_says_why(listed, encoder, tmp_path, capsys):
    (file := tmp_path / "examples.jsonl").write_text("".join(json.dumps(one) + "\n" for one in EXAMPLES))
    arguments = [str(file), "--fields", "name:verbatim", "--out", str(tmp_path / "out"), "--hold-back", "0.5"]
    file.write_text(file.read_text().replace('"kind": "red", ', "").replace('"kind": "green", ', ""))
    listed("encoders", tmp_path / "absent", encoder)
    assert main([*arguments, "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert report["method"] == max(report["candidates"], key=report["candidates"].get)
    assert set(report["candidates"]) == {"crf", "encoder"} and report["reason"].startswith("it scored")
    listed("encoders", tmp_path / "absent")
    assert main([*arguments, "--overwrite"]) == 0
    assert "The method is crf: no encoder could be fetched." in capsys.readouterr().out


def test_free_text_needs_lora(listed, base, tmp_path):
    examples = [
        {"text": f"{name} writes", "expected": {"gist": f"letter {n}"}} for n, name in enumerate([*NAMES, "I", "J"])
    ]
    with pytest.raises(UsageError, match="gist is free text"):
        learn(examples, "gist:str", method="crf", out=tmp_path / "out")
    listed("bases", base)
    workflow = LearningWorkflow("gist:str", out=tmp_path / "out")
    dataset, _, _ = workflow._job.read(examples, lambda total: lambda: None)
    assert workflow._job.plan(dataset).startswith("gist is free text")
    assert workflow._job.base_for(dataset, lambda *download: None) == str(base)


@pytest.mark.parametrize("options", [{"epochs": 2}, {"instructions": "Be brief."}, {"llm": "smollm2-135m"}])
def test_an_option_that_would_do_nothing_is_refused(options, tmp_path):
    with pytest.raises(UsageError, match="The method crf takes no"):
        learn(EXAMPLES, SCHEMA, method="crf", out=tmp_path / "out", **options)


def test_a_language_model_is_no_encoder(base, tmp_path):
    with pytest.raises(ModelLoadError, match="is not an encoder"):
        learn(EXAMPLES, SCHEMA, method="encoder", llm=base, out=tmp_path / "out")


@pytest.mark.parametrize(
    ("texts", "language"),
    [
        (["Send it to the office."], "en"),
        (["请寄到成都的 IBM 办公室"], "zh"),
        (["Bitte senden Sie es an das Büro."], "other"),
        (["東京都の事務所に送付"], "other"),
        (["Send it to the office.", "请寄到办公室"], "other"),
    ],
)
def test_the_language_decides_the_encoder(texts, language):
    assert pretrained.language_in(texts) == language


class Line(BaseModel):
    buyer: Verbatim
    goods: Verbatim
    count: Quoted[int]
    price: Quoted[Decimal] | None


class Contact(BaseModel):
    phone: Verbatim | None


class Order(BaseModel):
    due: date | None
    lines: list[Line]
    flags: list[Literal["gift", "rush"]]
    contact: Contact | None


def order(chance):
    buyer, day, flags = (
        chance.choice(NAMES),
        chance.randint(13, 28),
        sorted(chance.sample(["gift", "rush"], chance.randint(0, 2))),
    )
    lines = [
        {"buyer": buyer, "goods": goods, "count": chance.randint(1, 3), "price": f"{chance.randint(4, 99)}.50"}
        for goods in chance.sample(["bolts", "nails", "oak boards", "tiles", "copper wire"], chance.randint(1, 3))
    ]
    phone = chance.choice([None, str(chance.randint(5550100, 5550199))])
    text = f"From {buyer}, due {day} March 2024. {' '.join(flags)}\n" + (f"Call {phone}\n" if phone else "")
    text += "".join(f"{one['count']} x {one['goods']} at ${one['price']}\n" for one in lines)
    return {
        "text": text,
        "expected": {"due": f"2024-03-{day}", "lines": lines, "flags": flags, "contact": phone and {"phone": phone}},
    }


def test_records_numbers_dates_lists_of_choices_and_nested_objects(crf):
    chance = random.Random(0)
    report = crf([order(chance) for _ in range(30)], Order)
    cases = [order(chance) for _ in range(8)]
    rows = extract_many([one["text"] for one in cases], Order, llm=report)
    assert [row.value for row in rows] == [Order(**one["expected"]) for one in cases]


def test_a_root_that_is_a_list(crf):
    examples = [
        {"text": f"请{a}和{b}来开会", "expected": [a, b]}
        for a, b in itertools.permutations(["张伟", "李娜", "王强", "刘洋"], 2)
    ]
    assert extract("请赵敏和张伟来开会", llm=crf(examples, list[Verbatim])).value == ["赵敏", "张伟"]


def test_the_encoder_reads_only_the_likely_passages_of_a_long_text(encoder, tmp_path, monkeypatch):
    def contract(name, other, at):
        filler = ["Each party keeps the terms secret at all times."] * 60
        return " ".join([*filler[:at], f"Signed by {name} today.", *filler[at:], f"Copy to {other}."])

    pairs = list(itertools.permutations(NAMES[:4], 2))[:10]
    examples = [{"text": contract(*pair, 20 + at), "expected": {"signer": pair[0]}} for at, pair in enumerate(pairs)]
    report = learn(examples, "signer:verbatim", method="encoder", llm=encoder, out=tmp_path / "out", hold_back=0.5)
    shares, vectors = [], Encoder.vectors

    def watched(self, texts):
        shares.extend(len(read) / len(words) for words, read in texts)
        return vectors(self, texts)

    monkeypatch.setattr(Encoder, "vectors", watched)
    assert extract(contract("Hana", "Ada", 45), llm=report).value == {"signer": "Hana"}
    assert len(shares) == 1 and shares[0] < 0.7


def test_every_word_of_a_text_longer_than_the_window_gets_a_vector(encoder):
    words = Words(ValueSource("the quick 成都市 fox. " * 60), [])
    (vectors,) = load_encoder(ModelConfig(source=str(encoder))).vectors([(words, np.arange(len(words)))])
    assert vectors.shape == (len(words), 16) and vectors.abs().sum(1).min() > 0


def test_learnt_models_share_their_encoder(learnt, tmp_path):
    first, second = (load_llm(one).backend for one in (learnt.folder, shutil.copytree(learnt.folder, tmp_path / "b")))
    assert first._tagger.encoder is second._tagger.encoder
    assert json.loads(load_llm(learnt.folder).complete(" ").text)["name"] is None


@pytest.mark.model
def test_a_real_encoder_knows_words_that_the_examples_lack(listed, tmp_path):
    things = {"food": "bread cheese soup rice apples pasta", "tools": "hammers saws drills pliers wrenches chisels"}
    examples = [
        {"text": f"We need {word}.", "expected": {"shop": shop}}
        for shop, words in things.items()
        for word in words.split()
    ]
    listed("sentence_encoders", "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2")
    schema = {"type": "object", "properties": {"shop": {"enum": ["food", "tools"]}}, "required": ["shop"]}
    report = learn(examples, schema, out=tmp_path / "out", hold_back=0.5)
    rows = extract_many(["We need screwdrivers.", "我们需要面条。"], llm=report)
    assert (report.method, [row.value["shop"] for row in rows]) == ("encoder", ["tools", "food"])


def test_a_value_that_never_ran_over_a_line_does_not_start_to(crf):
    pairs = itertools.permutations(NAMES[:6], 2)
    examples = [{"text": f"To:\n{a} {b} Ltd\nthanks", "expected": {"to": f"{a} {b} Ltd"}} for a, b in pairs]
    assert "\n" not in (extract("To:\nAda\nBo Ltd\nthanks", llm=crf(examples, "to:verbatim")).value["to"] or "")


def test_span_probabilities_are_those_of_every_path_counted():
    rng = np.random.default_rng(0)
    scores, moves, allowed = rng.normal(size=(4, 5)), rng.normal(size=(5, 5)), chain.allowed_transitions(1)
    weights = {
        path: np.exp(scores[range(4), path].sum() + moves[steps].sum())
        for path in itertools.product(range(5), repeat=4)
        if allowed[steps := ([0, *path], [*path, 0])].all()
    }
    found = chain.candidates_in(scores, np.ones((4, 5), bool), moves)
    assert len(found) > 5
    for _, start, end, probability in found:
        own = sum(one for path, one in weights.items() if list(path[start:end]) == chain.path_of(0, end - start))
        assert probability == pytest.approx(own / sum(weights.values()))


async def test_cancelling_stops_the_fitting_and_writes_nothing(tmp_path):
    (folder := tmp_path / "models").mkdir()
    handler = LearningWorkflow(SCHEMA, method="crf", out=folder / "out").run(examples=EXAMPLES)
    async for event in handler.stream_events():
        if isinstance(event, LearningProgressEvent):
            await handler.cancel_run()
    await asyncio.gather(handler, return_exceptions=True)
    assert list(folder.iterdir()) == []


def test_a_download_is_announced_before_it_starts(encoder, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(pretrained, "download_size", lambda source: 5 * 2**20)
    learn(EXAMPLES[:10], SCHEMA, method="encoder", llm=encoder, hold_back=0.5, out=tmp_path / "model")
    assert f"Downloading the pretrained model {encoder} (5 MB)" in caplog.text
