"""An object with very many fields, on a tiny model with random weights."""

import json
from unittest.mock import patch

import pytest

from workflows.core.records import Adjustment
from workflows.engine.decoding.field_groups import MAX_FIELDS, FieldGroup, field_groups, in_groups
from workflows.extract.evidence.confidence import leaf_probabilities
from workflows.llm.backend import Message, Reply, Request, Sampling, complete
from workflows.shape.kinds import shape_of

KINDS = [{"type": "boolean"}, {"enum": ["red", "fox", None]}, {"type": ["string", "null"], "x-verbatim": True}]
FIELDS = {f"f/{at}": KINDS[at % 3] for at in range(MAX_FIELDS + 6)}
WIDE = {"type": "object", "properties": FIELDS, "required": list(FIELDS)}


def asking(schema=WIDE, **fields):
    return Request([Message(role="user", content="a fox")], shape_of(schema), "a fox", **fields)


def roomy(backend, **details):
    backend.model = backend.model.model_copy(update={"max_tokens": 1500, "window": 2048, **details})
    return backend


async def test_groups_give_one_valid_reply_in_fewer_passes_than_an_adapter_takes(start):
    grouped, adapter = roomy(start()), roomy(start(), learnt_folder="folder")
    grouped.engine.pass_cost = adapter.engine.pass_cost = lambda: 0
    request = asking(keep={"/f~140": "fox"})
    *deltas, reply = [item async for item in grouped.stream(request)]
    value = json.loads(reply.text)
    request.shape.validate(value, "a fox")
    assert list(value) == list(FIELDS)
    assert value["f/40"] == "fox"
    assert reply.usage.cached_tokens == 0
    assert "".join(one.text for one in deltas) == reply.text == json.dumps(value)
    assert all(probability is not None for _, _, probability in leaf_probabilities(reply))

    alone = await complete(adapter, request)
    assert list(leaf_probabilities(alone))[:20] == [
        (place, leaf, pytest.approx(probability, abs=1e-3))
        for place, leaf, probability in list(leaf_probabilities(reply))[:20]
    ]
    assert grouped.engine.runner.passes < 0.6 * adapter.engine.runner.passes


async def test_groups_share_one_prompt_and_one_survey_of_the_prior(start):
    backend, baseline = roomy(start(), adjustments=("correct_prior",)), [Message(role="user", content="")]
    with patch.object(backend.tokenizer, "encode_chat", wraps=backend.tokenizer.encode_chat) as encode_chat:
        await complete(backend, request := asking(baseline=baseline))
    assert [call.args[0] for call in encode_chat.call_args_list] == [request.messages, baseline]


@pytest.mark.parametrize(
    "request_",
    [
        asking(WIDE | {"additionalProperties": {"type": "string"}}),
        asking({"anyOf": [WIDE, {"type": "null"}]}),
        asking({"type": "object", "properties": dict(list(FIELDS.items())[:MAX_FIELDS])}),
        asking(sampling=Sampling(max_tokens=100)),
    ],
)
def test_other_replies_are_one_piece(request_):
    assert field_groups(request_) == []


async def joined(*replies):
    groups = [FieldGroup([], ["a"]), FieldGroup(["a"], ["b"]), FieldGroup(["b"], ["c"])]
    written = iter(replies)

    async def write(keys):
        return next(written)

    *deltas, reply = [item async for item in in_groups(groups, write)]
    assert "".join(one.text for one in deltas) == reply.text
    return reply


async def test_a_prefix_leaves_no_value_score_or_adjustment_behind():
    changes = [Adjustment(pointer=place, rule="correct_prior") for place in ("/b", "/c")]
    last = Reply(text='{"b": 1, "c": 25}', logprobs=[(6, 8, -1.0), (14, 17, -2.0)], adjustments=changes)
    reply = await joined(Reply(text="{}"), Reply(text='{"a": 7}'), last)
    assert (reply.text, reply.logprobs, reply.adjustments) == ('{"c": 25}', [(6, 8, -2.0)], changes[1:])


async def test_a_group_that_is_cut_off_cuts_the_reply_off():
    cut = Reply(text='{"a": 1, "b": "un', finish="length")
    reply = await joined(Reply(text='{"a": 1}'), cut, Reply(text='{"b": 2, "c": 3}'))
    assert (reply.text, reply.finish) == ('{"a": 1, "b": "un', "length")


def test_every_group_starts_as_the_whole_object_does():
    groups, names = field_groups(asking()), list(FIELDS)
    assert [name for group in groups for name in group.own] == names
    assert [(group.prefix + group.own)[:8] for group in groups] == [names[:8]] * 3
