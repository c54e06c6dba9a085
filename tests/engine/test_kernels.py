"""The tuned arithmetic for CPUs, and what happens where torch lacks its private operators."""

import asyncio
import copy
import json

import pytest
import torch

from tests.engine.test_decoding import SHAPE, extracting
from tests.engine.test_equivalence import TEXTS, assert_same
from tests.engine.tiny import TINY, asking, stock_reply
from workflows.engine.config import ModelConfig
from workflows.engine.engine import Engine
from workflows.engine.instances import LoadedModel, from_transformers, load
from workflows.engine.model import cpu_attention, int8, linear
from workflows.engine.model.architectures import FusedNetwork
from workflows.engine.paged_runner import PagedRunner
from workflows.llm.backend import complete

x86 = pytest.mark.skipif("AVX" not in torch.backends.cpu.get_cpu_capability(), reason="int8 needs an x86 CPU")


@pytest.fixture
def without(monkeypatch):
    def without(*names):
        for name in names:
            if name.startswith("ops."):
                monkeypatch.setattr(f"torch.{name}", None)
            else:
                monkeypatch.delattr(f"torch.{name}")

    caches = (int8.int8_method, cpu_attention._flash_serves)
    for one in caches:
        one.cache_clear()
    yield without
    for one in caches:
        one.cache_clear()


def in_int8(model, tokenizer):
    runner = PagedRunner(FusedNetwork(copy.deepcopy(model), int8=True), 4096)
    return LoadedModel(Engine(runner), from_transformers(model, tokenizer).tokenizer, 2048).backend(TINY)


@x86
@pytest.mark.parametrize(("missing", "kernel"), [("ops.onednn", int8.fbgemm), ("ops.quantized", int8.onednn)])
def test_either_int8_kernel_survives_outlying_inputs(without, missing, kernel):
    without(missing)
    method = int8.int8_method(torch.float32)
    assert method.kernel is kernel
    torch.manual_seed(0)
    weight, bias, states = torch.randn(40, 192), torch.randn(40), torch.randn(5, 192)
    states[:, 7] *= 300
    weight[:, 7] /= 300
    for given, error in ((states, 0.35), (torch.randn(5, 192), 0.03)):
        exact = linear.unpacked(weight, bias)(given)
        assert (method(weight, bias)(given) - exact).norm() < error * exact.norm()


@x86
@pytest.mark.skipif(linear.cpu_dtype() != torch.bfloat16, reason="needs a CPU with bfloat16")
@pytest.mark.parametrize(("outputs", "is_rounded"), [(512, False), (8192, True)])
def test_beside_bfloat16_only_large_matrices_are_made_smaller(outputs, is_rounded):
    torch.manual_seed(0)
    weight, bias, states = (torch.randn(size).bfloat16() for size in ((outputs, 512), (outputs,), (5, 512)))
    exact = linear.method_for(weight.device, weight.dtype)(weight, bias)(states).float()
    error = (int8.int8_method(torch.bfloat16)(weight, bias)(states) - exact).norm() / exact.norm()
    assert 0.001 < error < 0.02 if is_rounded else error == 0


@x86
async def test_an_int8_model_gives_valid_replies(qwen, tokenizer):
    backend = in_int8(qwen, tokenizer)
    for text in ('the old "city" of 成都市', "Ada writes 12 tags", "a"):
        SHAPE.validate(json.loads((await complete(backend, extracting(text))).text), text)


async def test_without_any_private_operator_the_replies_are_exact(without, qwen, tokenizer):
    without("ops.onednn", "ops.quantized", "ops.mkldnn", "_scaled_dot_product_flash_attention_for_cpu")
    without("cpu._is_amx_tile_supported", "cpu._is_avx512_bf16_supported")
    backend = in_int8(qwen, tokenizer)
    for text, reply in zip(
        TEXTS[2:], await asyncio.gather(*(complete(backend, asking(t)) for t in TEXTS[2:])), strict=True
    ):
        assert_same(reply, stock_reply(qwen, tokenizer, text))


@x86
def test_a_model_that_prefers_int8_is_loaded_in_it(monkeypatch, model_folder):
    monkeypatch.setattr(int8, "_SMALLEST_BESIDE_BFLOAT16", 0)
    config, logits = ModelConfig(source=str(model_folder), device="cpu", cache_gb=0.01), []
    for prefers in (False, True):
        network = load(config.model_copy(update={"prefers_int8": prefers}))[1].engine.runner.network
        logits.append(network.logits(torch.arange(network.config.hidden_size).cos()[None].to(network.dtype)).float())
    assert 1e-4 < (logits[1] - logits[0]).norm() / logits[0].norm() < 0.05
