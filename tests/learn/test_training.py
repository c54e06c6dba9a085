import copy
import json

import pytest
import torch
from safetensors.torch import load_file

from tests.engine.tiny import make_model
from tests.learn.toy import EXAMPLES, SCHEMA
from workflows.core.errors import FieldError
from workflows.engine.decoding.decoder import Decoder
from workflows.engine.decoding.teacher_forcing import teacher_force
from workflows.engine.instances import tokenizer_of
from workflows.engine.learnt import LearntPrompt
from workflows.extract import aextract
from workflows.extract.learnt import learnt_messages
from workflows.learn.methods import lora
from workflows.llm.backend import Request
from workflows.shape.kinds import shape_of


@pytest.fixture
def model(tokenizer):
    return make_model("qwen2", tokenizer)


@pytest.fixture
def tokenized(model, tokenizer):
    def tokenized(text, expected, schema=SCHEMA):
        request = Request(learnt_messages(LearntPrompt(), text), shape_of(schema), text)
        return teacher_force(tokenizer_of(model, tokenizer), request, expected)

    return tokenized


async def test_it_trains_on_the_tokens_that_the_engine_decodes(report, tokenized, monkeypatch):
    decoders, reply = [], Decoder._reply
    monkeypatch.setattr(Decoder, "_reply", lambda self, finish: decoders.append(self) or reply(self, finish))
    for example in EXAMPLES[::7]:
        await aextract(example["text"], llm=report.folder)
        prompt, sequence = decoders[-1].prompt.tokens, decoders[-1].sequence
        forced = tokenized(example["text"], json.loads(sequence.text))
        assert forced.tokens == (prompt + sequence.tokens)[: len(forced.tokens)]
        assert forced.judged == [len(prompt) + at for at, one in enumerate(sequence.scores) if one is not None]


def test_keys_carry_no_loss(tokenized, tokenizer):
    sequence = tokenized("住在成都市 green", {"kind": "green", "name": "成都市"})
    judged = tokenizer.decode([sequence.tokens[at] for at in sequence.judged])
    assert "green" in judged and "成都市" in judged and "kind" not in judged and "name" not in judged


def test_a_bare_list_is_learnt_inside_its_frame(tokenized, tokenizer):
    assert '{"items": ["a"' in tokenizer.decode(tokenized("a", ["a"], list[str]).tokens)


def test_a_quote_that_cuts_a_word_cannot_be_decoded(tokenized):
    with pytest.raises(FieldError, match="/name: cannot be decoded"):
        tokenized("Adam red", {"kind": "red", "name": "Ada"})


@pytest.mark.parametrize(
    "setting", [("_PACKED_TOKENS", 0), ("_LOGITS_AT_ONCE", 3), ("free_bytes", lambda device: 0)], ids=lambda s: s[0]
)
def test_packing_and_saving_memory_change_nothing(setting, model, tokenized, tmp_path, monkeypatch):
    step = [tokenized(**example) for example in EXAMPLES[:3]]

    def trained(name):
        lora.train(own := copy.deepcopy(model), [step] * 3, 3, 0, tmp_path / name, lambda: None)
        return own, torch.cat(
            [one.flatten() for one in load_file(tmp_path / name / "adapter_model.safetensors").values()]
        )

    plain = trained("plain")[1]
    monkeypatch.setattr(lora, *setting)
    own, changed = trained("changed")
    assert (plain - changed).abs().mean() < 1e-6
    assert own.model.layers[0].gradient_checkpointing == (setting[0] == "free_bytes")


def test_an_unknown_value_is_not_trained_as_a_null(model, tokenizer):
    request = Request(learnt_messages(LearntPrompt(), "Ada, 3"), shape_of("age:int, name:verbatim"), "Ada, 3")

    def judged(*unknown):
        sequence = teacher_force(tokenizer_of(model, tokenizer), request, {"age": None, "name": "Ada"}, unknown)
        return tokenizer.decode([sequence.tokens[at] for at in sequence.judged])

    assert "null" in judged() and "null" not in judged("/age") and "Ada" in judged("/age")
