"""In fp32, plain greedy output is that of transformers' generate, however a request is run."""

import asyncio
import random

import pytest
import torch
from transformers import AutoConfig

from tests.engine.tiny import GRANITE_4, MODELS, TINY, asking, make_model, stock_reply
from workflows.engine.config import ModelConfig
from workflows.engine.hf_runner import HFRunner
from workflows.engine.instances import from_transformers, load
from workflows.engine.model.architectures import ARCHITECTURES, unsupported_feature
from workflows.llm.backend import complete

pytestmark = pytest.mark.model

SHARED = "the quick brown fox lives in the old city " * 17
TEXTS = ["a", "成都市 and the fox", SHARED + "one", SHARED + "two, and more", SHARED + "one"]


def assert_same(reply, expected):
    assert reply.text == expected[0]
    assert [score for _, _, score in reply.logprobs] == pytest.approx(expected[1], abs=2e-3)


@pytest.mark.parametrize("fused", [True, False], ids=["fused", "stock"])
@pytest.mark.parametrize("name", MODELS)
async def test_alone_batched_and_from_the_prefix_cache(name, fused, tokenizer, start):
    model = make_model(MODELS[name][0], tokenizer, **MODELS[name][1])
    expected = [stock_reply(model, tokenizer, text) for text in TEXTS]
    assert len({text for text, _ in expected}) >= 3

    for text, stock in zip(TEXTS, expected, strict=True):
        assert_same(await complete(start(model, fused=fused), asking(text)), stock)

    backend = start(model, fused=fused)
    for reply, stock in zip(
        await asyncio.gather(*(complete(backend, asking(t)) for t in TEXTS)), expected, strict=True
    ):
        assert_same(reply, stock)
    assert backend.engine.runner.passes < 3 * 24

    cached = await complete(backend, asking(SHARED + "three"))
    assert_same(cached, stock_reply(model, tokenizer, SHARED + "three"))
    assert cached.usage.cached_tokens > 0.7 * cached.usage.prompt_tokens


@pytest.mark.parametrize("seed", range(3))
async def test_a_small_cache_small_passes_and_staggered_arrivals_change_nothing(seed, tokenizer, qwen, start):
    chance = random.Random(seed)
    backend = start(pages=200)
    backend.engine.runner.max_batch_tokens = chance.choice([7, 30])
    texts = ["".join(chance.choices("abxyz 成", k=chance.randint(1, 40))) for _ in range(12)]

    async def later(text, delay):
        await asyncio.sleep(delay)
        return await complete(backend, asking(text, 16))

    replies = await asyncio.gather(*(later(text, chance.random() / 10) for text in texts))
    for text, reply in zip(texts, replies, strict=True):
        assert_same(reply, stock_reply(qwen, tokenizer, text, 16))
    assert backend.engine.runner.prefix_cache.epoch > 0


def test_every_family_has_a_tiny_model():
    assert {kind for kind, _ in MODELS.values()} == set(ARCHITECTURES)


@pytest.mark.parametrize(
    ("kind", "settings", "reason"),
    [
        ("gpt2", {}, "architecture gpt2"),
        ("gemma2", {"head_dim": 16, "sliding_window": 9, "final_logit_softcapping": 3.0}, "architecture gemma2"),
        ("gemma3_text", {"head_dim": 16, "sliding_window": 9}, "architecture gemma3_text"),
        ("phi3", {}, "architecture phi3"),
        ("llama", {"attn_logit_softcapping": 5.0}, "attn_logit_softcapping=5.0"),
        ("qwen2", {"residual_multiplier": 0.5}, "residual_multiplier=0.5"),
        ("granitemoehybrid", GRANITE_4 | {"num_local_experts": 2}, "num_local_experts=2"),
        ("granitemoehybrid", GRANITE_4 | {"position_embedding_type": "nope"}, "position_embedding_type=nope"),
    ],
)
async def test_any_other_model_runs_on_its_own_forward_with_a_notice(kind, settings, reason, tokenizer, caplog):
    model, texts = make_model(kind, tokenizer, **settings), TEXTS[1:4]
    backend = from_transformers(model, tokenizer).backend(TINY)
    assert isinstance(backend.engine.runner, HFRunner)
    assert reason in caplog.text
    replies = await asyncio.gather(*(complete(backend, asking(text, 6)) for text in texts))
    for text, reply in zip(texts, replies, strict=True):
        assert_same(reply, stock_reply(model, tokenizer, text, 6))


def test_notes_in_a_config_do_not_keep_it_off_the_paged_path():
    assert unsupported_feature(AutoConfig.for_model("llama", is_llama_config=True, rope_interleaved=False)) is None
    assert "layers" in unsupported_feature(AutoConfig.for_model("granitemoehybrid"))


DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")),
    pytest.param("mps", marks=pytest.mark.skipif(not torch.backends.mps.is_available(), reason="needs Apple's GPU")),
]


@pytest.mark.parametrize("device", DEVICES)
async def test_weights_loaded_from_a_folder(device, model_folder, tokenizer, qwen):
    config = ModelConfig(source=str(model_folder), dtype="float32", device=device, cache_gb=0.01)
    backend = load(config)[1].backend(TINY)
    for text, reply in zip(TEXTS, await asyncio.gather(*(complete(backend, asking(t)) for t in TEXTS)), strict=True):
        assert_same(reply, stock_reply(qwen, tokenizer, text))
    assert load(config)[1].engine is backend.engine


@pytest.mark.model
async def test_the_real_model(small_model):
    from workflows.engine.model.loading import read_weights

    model, tokenizer = read_weights(ModelConfig(source=small_model, dtype="float32"))
    tokenizer.chat_template = tokenizer.chat_template.replace("if add_generation_prompt", "if true")
    backend = from_transformers(model, tokenizer).backend(TINY)
    texts = ["Name three fruits.", "Repeat: the lantern is on the third shelf."]
    for text, reply in zip(
        texts, await asyncio.gather(*(complete(backend, asking(t, 12)) for t in texts)), strict=True
    ):
        assert_same(reply, stock_reply(model, tokenizer, text, 12))
