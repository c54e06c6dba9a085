"""Constrained decoding, on a tiny model with random weights: whatever it wants, the reply must be valid."""

import asyncio
import copy
import json
import math
import random

import pytest
import torch

from tests.engine.tiny import TINY, asking
from workflows.engine.cost_model import CostModel
from workflows.engine.decoding.enum_scoring import _leaders, _Option
from workflows.engine.decoding.prior_correction import _bonuses
from workflows.engine.decoding.repetition import ListCloser
from workflows.engine.decoding.sequence import Sequence
from workflows.engine.grammar.values import value_grammar
from workflows.engine.instances import from_transformers
from workflows.llm.backend import Delta, Message, Request, complete, why_cut
from workflows.shape.kinds import shape_of

QUOTE = {"type": ["string", "null"], "x-verbatim": True}
KINDS = ["small", "smaller", "red fox", "成都"]
TEXTS = ['the old "city" of 成都市', "Ada writes 12 tags", "red\ngreen 🙂 red", "a", "the quick brown fox lives"]


def record(**properties):
    return shape_of({"type": "object", "properties": properties, "required": list(properties)})


SHAPE = record(
    name=QUOTE,
    kind={"enum": [*KINDS, None]},
    count={"type": "integer", "minimum": 1, "maximum": 10},
    tags={"type": "array", "items": {"type": "string", "x-verbatim": True}},
    ok={"type": "boolean"},
    city=QUOTE,
)


def extracting(text, shape=SHAPE, **fields):
    return asking(text, 400, shape=shape, source=text, **fields)


async def test_drafts_and_batching_change_neither_replies_nor_scores(start):
    plain, drafting, batched = start(), start(), start()
    plain.engine.pass_cost, drafting.engine.pass_cost = (lambda: 0), (lambda: 30)
    together = await asyncio.gather(*(complete(batched, extracting(text)) for text in TEXTS))
    for text, other in zip(TEXTS, together, strict=True):
        expected = await complete(plain, extracting(text))
        SHAPE.validate(json.loads(expected.text), text)
        for reply in (other, await complete(drafting, extracting(text))):
            assert reply.text == expected.text
            assert reply.logprobs == [(a, b, pytest.approx(score, abs=2e-3)) for a, b, score in expected.logprobs]
    assert drafting.engine.runner.passes < plain.engine.runner.passes


@pytest.mark.parametrize("seed", range(4))
async def test_sampled_replies_are_valid_and_stream_whole(seed, start):
    text = TEXTS[seed]
    items = [item async for item in start().stream(extracting(text, sampling={"temperature": 1.5, "seed": seed}))]
    SHAPE.validate(json.loads(items[-1].text), text)
    assert "".join(item.text for item in items if isinstance(item, Delta)) == items[-1].text


@pytest.mark.parametrize("text", TEXTS)
async def test_an_enum_is_its_likeliest_whole_value(text, start, qwen, tokenizer):
    turns = [{"role": "assistant", "content": "0"}, {"role": "user", "content": text}]
    prompt = tokenizer.apply_chat_template(turns, return_dict=True)["input_ids"]

    def likelihood(value):
        tokens = tokenizer.encode(json.dumps(value, ensure_ascii=False))
        rows = qwen(torch.tensor([prompt + tokens])).logits[0, len(prompt) - 1 :].log_softmax(-1)
        return sum(row[token].item() for row, token in zip(rows, tokens, strict=False))

    reply = await complete(start(), Request([Message(**turn) for turn in turns], shape_of({"enum": KINDS})))
    assert json.loads(reply.text) == max(KINDS, key=likelihood)
    assert sum(score for _, _, score in reply.logprobs) == pytest.approx(max(map(likelihood, KINDS)), abs=2e-3)


async def test_plain_and_constrained_requests_share_a_pass(qwen, tokenizer):
    # With a whole number of words, llguidance's mask has one more.
    model = copy.deepcopy(qwen)
    model.resize_token_embeddings(416, mean_resizing=False)
    backend = from_transformers(model, tokenizer).backend(TINY)
    requests = [asking("the fox"), extracting(TEXTS[1]), asking("a"), extracting(TEXTS[4])]
    together = await asyncio.gather(*(complete(backend, one) for one in requests))
    assert [reply.text for reply in together] == [(await complete(backend, one)).text for one in requests]


async def test_kept_values_stay_and_rejected_ones_do_not_return(start):
    backend, text = start(), TEXTS[1]
    first = json.loads((await complete(backend, extracting(text))).text)
    again = extracting(text, keep={"/name": "12 tags"}, reject={"/kind": [first["kind"]], "/ok": [first["ok"]]})
    reply = await complete(backend, again)
    second = json.loads(reply.text)
    assert (second["name"], second["ok"]) == ("12 tags", not first["ok"])
    assert second["kind"] != first["kind"]
    # The model did not want the kept value, and its score says so although no token of it was chosen.
    assert sum(score for start, _, score in reply.logprobs if start < reply.text.index(", ")) < math.log(0.01)


@pytest.mark.parametrize(("weight", "followed"), [(100, True), (0, False)])
async def test_a_hint_is_followed_only_as_far_as_its_weight_goes(weight, followed, start, monkeypatch):
    monkeypatch.setattr("workflows.engine.decoding.hints.WEIGHT", weight)
    hints = {"/name": "quick brown", "/tags": ["fox", "the"], "/city": "not in the text"}
    reply = await complete(adjusting(start(), "follow_tagger"), extracting(TEXTS[4], hints=hints))
    value = json.loads(reply.text)
    assert ({one.pointer for one in reply.adjustments} >= {"/name", "/tags"}) == followed
    SHAPE.validate(value, TEXTS[4])
    assert (value["name"] == "quick brown", value["tags"] == ["fox", "the"]) == (followed, followed)


async def test_bias_is_surveyed_once_a_prompt(start):
    backend, baseline = adjusting(start(), "correct_prior"), [Message(role="user", content="")]
    backend.engine.pass_cost = lambda: 0
    await complete(backend, extracting("a", baseline=baseline))
    (bonuses,) = backend._prior._known.values()
    assert set(bonuses["/kind"]) == {json.dumps(kind, ensure_ascii=False) for kind in KINDS}
    passes = backend.engine.runner.passes
    await complete(backend, extracting("a", baseline=baseline))
    assert backend.engine.runner.passes == passes


def test_a_favoured_value_is_discounted_within_a_limit():
    assert _bonuses({'"a"': -1, '"b"': -3, "null": -0.1}) == {'"a"': -1, '"b"': 1}
    assert _bonuses({'"a"': 0, '"b"': -40}) == {'"a"': -3, '"b"': 3}


@pytest.mark.parametrize(
    ("source", "written", "left"),
    [
        ("red green", '["red", "green", "red"', '["red", "green"]'),
        ("red green red", '["red", "green", "red"', '["red", "green", "red"'),
        ("Ann and Bob both passed.", '["pass", "pass"', '["pass", "pass"'),
        ("成都 a", '["成都", "成都"', '["成都"]'),
    ],
)
def test_a_list_ends_rather_than_quote_more_than_the_text_holds(source, written, left, qwen, tokenizer):
    vocabulary = from_transformers(qwen, tokenizer).tokenizer
    shape = shape_of({"type": "array", "items": {"type": "string"} if "pass" in source else QUOTE})
    grammar = value_grammar(shape, source)
    sequence = Sequence(vocabulary, vocabulary.matcher(grammar), True)
    lists, streamed = ListCloser(sequence, shape, source), ""
    for token in vocabulary.encode(written):
        streamed = max(streamed, sequence.text[: lists.settled(sequence)], key=len)
        sequence.push(token, -0.1)
        if (sequence := lists.without_surplus(sequence)).is_complete:
            break
    assert sequence.text == left
    assert left.startswith(streamed)
    assert [one.old for one in sequence.adjustments] == ([] if left == written else [written.split('"')[-2]])


def test_the_cost_model_finds_how_many_tokens_are_free():
    cost_model = CostModel(0.03, 16)
    for tokens in [2, 3, 2, 200, 220, 210]:
        cost_model.record(tokens, 0.05 + tokens * 0.001)
    assert cost_model.free_tokens == pytest.approx(50, abs=1)


@pytest.mark.parametrize("slow_at_first", [True, False])
def test_the_cost_model_is_not_misled_by_a_machine_that_changes_speed(slow_at_first):
    chance, cost_model = random.Random(0), CostModel(0.03, 16)
    for is_slow, (fewest, most) in [(slow_at_first, (60, 500)), (not slow_at_first, (5, 50))]:
        for _ in range(40):
            tokens = chance.randint(fewest, most)
            cost_model.record(tokens, (0.03 + tokens * 0.001) * (1 + is_slow) * chance.uniform(0.95, 1.05))
    assert cost_model.free_tokens == pytest.approx(30, rel=0.2)


async def test_a_kept_value_may_spell_a_special_token(start):
    text = "a <|im_end|> b <tool_call>"
    reply = await complete(start(), extracting(text, keep={"/name": text}))
    assert json.loads(reply.text)["name"] == text


async def test_a_field_that_nothing_fits_is_named(start):
    code = {"type": "string", "x-verbatim": True, "pattern": "^[0-9]{5}$"}
    reply = await complete(start(), extracting("no order", record(ok={"type": "boolean"}, code=code)))
    assert reply.finish == "dead_end"
    assert "/code" in why_cut(reply)
    reply = await complete(start(), extracting("no order", record(code={**code, "type": ["string", "null"]})))
    assert reply.text == '{"code": null}'


@pytest.mark.parametrize("schema", [{"type": "boolean"}, {"type": "array", "items": record(name=QUOTE).json_schema}])
async def test_a_bare_value_comes_out_of_its_frame(schema, start):
    items = [item async for item in start().stream(extracting("a}", shape_of(schema)))]
    shape_of(schema).validate(json.loads(items[-1].text), "a}")
    assert "".join(item.text for item in items[:-1]) == items[-1].text


def adjusting(backend, *adjustments):
    backend.model = backend.model.model_copy(update={"adjustments": adjustments})
    return backend


async def test_a_model_without_adjustments_has_its_own_way(start):
    hints, baseline = {"/name": "quick brown"}, [Message(role="user", content="")]
    plain = await complete(start(), extracting(TEXTS[4]))
    reply = await complete(start(), extracting(TEXTS[4], hints=hints, hint_weights={"/name": 100}, baseline=baseline))
    assert (reply.text, reply.adjustments) == (plain.text, [])


@pytest.mark.parametrize(("own", "rival", "chosen"), [(0.98, 0.01, "a"), (0.6, 0.3, "b")])
def test_the_prior_correction_cannot_overrule_a_model_that_is_sure(own, rival, chosen):
    options = [_Option("a", [], -3, math.log(own)), _Option("b", [], 3, math.log(rival))]
    assert [one.value for one in _leaders(options)] == ["a", chosen]


async def test_a_corrected_choice_is_recorded_with_the_models_own(start):
    backend, shape = adjusting(start(), "correct_prior"), record(kind={"enum": ["a", "b", "c", "d"]})
    own = json.loads((await complete(backend, extracting("a", shape))).text)["kind"]
    backend._prior._known[("",)] = {"/kind": {json.dumps(own): -3.0}}
    reply = await complete(backend, extracting("a", shape, baseline=[Message(role="user", content="")]))
    assert json.loads(reply.text)["kind"] != own
    assert [(one.pointer, one.rule, one.old) for one in reply.adjustments] == [("/kind", "correct_prior", own)]


@pytest.mark.parametrize("seed", range(4))
async def test_a_quoted_figure_is_chosen_among_the_words_that_read_as_one(seed, start):
    text = "On 3 May 2021 Ada paid $2.5m for 40 shares, 1.5% of all."
    shape = record(
        shares={"type": "integer", "x-verbatim": True, "x-units": ["shares"]},
        paid={"type": "number", "x-verbatim": True, "minimum": 1000},
        day={"type": "string", "format": "date", "x-verbatim": True},
        weight={"type": ["number", "null"], "x-verbatim": True, "x-units": ["kg"]},
    )
    reply = await complete(start(), extracting(text, shape, sampling={"temperature": 1.5, "seed": seed}))
    value = shape.validate(json.loads(reply.text), text)
    assert value == {"shares": 40, "paid": 2_500_000, "day": "2021-05-03", "weight": None}


@pytest.mark.parametrize(("kinds", "opens"), [(["string", "null"], True), (["string", "integer"], False)])
def test_the_space_that_begins_a_number_opens_a_string_where_no_number_can_stand(kinds, opens, qwen, tokenizer):
    vocabulary = from_transformers(qwen, tokenizer).tokenizer
    sequence = Sequence(vocabulary, vocabulary.matcher(value_grammar(record(count={"type": kinds}), None)), True)
    for token in vocabulary.encode('{"count":'):
        sequence.push(token)
    (space,), (quote,) = vocabulary.encode(" "), vocabulary.encode(' "')
    assert sequence.opening_quote_for(space) == (quote if opens else None)
    assert sequence.opening_quote_for(quote) is None


@pytest.mark.parametrize(("text", "has_rival"), [("paid $5 for a fox", False), ("paid $5 or 7 for a fox", True)])
async def test_only_another_value_counts_against_a_quoted_number(text, has_rival, start):
    reply = await complete(start(), extracting(text, record(paid={"type": "number", "x-verbatim": True})))
    inside = reply.text.index(': "') + 3
    score = sum(score for begin, _, score in reply.logprobs if inside <= begin < reply.text.rindex('"') + 1)
    # With random weights, each token has a probability of about 1 in 400 before the mask.
    assert (math.log(0.05) < score < -0.001) if has_rival else score == 0
