"""The GPU path. On the CPU, a plain stand-in replaces the flash kernel, and a graph's replay is its work run again."""

import asyncio
import copy
import itertools

import numpy as np
import pytest
import torch

from tests.engine.test_equivalence import TEXTS, assert_same
from tests.engine.tiny import MODELS, TINY, asking, make_model, stock_reply
from workflows.engine.config import ModelConfig
from workflows.engine.engine import Engine
from workflows.engine.instances import LoadedModel, from_transformers, load
from workflows.engine.model import cuda_graphs
from workflows.engine.model.architectures import FusedNetwork
from workflows.engine.model.logprobs import unpacked
from workflows.llm import ModelLoadError
from workflows.llm.backend import complete

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


def ragged(query, key, value, query_bounds, key_bounds, *_, scale, window_size_left=None, **__):
    parts = []
    for rows, columns in zip(*(itertools.pairwise(one.tolist()) for one in (query_bounds, key_bounds)), strict=True):
        q, k, v = query[slice(*rows)], key[slice(*columns)], value[slice(*columns)]
        back = torch.arange(len(k) - len(q), len(k))[:, None] - torch.arange(len(k))
        seen = (back >= 0) & (back <= (len(k) if window_size_left is None else window_size_left))
        heads = (one.transpose(0, 1) for one in (q, k, v))
        attended = torch.nn.functional.scaled_dot_product_attention(*heads, seen, scale=scale, enable_gqa=True)
        parts.append(attended.transpose(0, 1))
    return torch.cat(parts), *(torch.empty(0) for _ in range(4))


@pytest.fixture
def ragged_calls():
    """Registered as the operator's CPU kernel, so that torch still checks the call against its signature."""
    calls = []
    library = torch.library.Library("aten", "IMPL")
    library.impl("_flash_attention_forward", lambda *a, **k: (calls.append(1), ragged(*a, **k))[1], "CPU")
    yield calls
    library._destroy()


@pytest.mark.parametrize("name", ["qwen2", "qwen2 with a window"])
async def test_padded_and_ragged_passes_give_the_stock_reply(name, tokenizer, qwen, ragged_calls):
    model, captured = make_model(MODELS[name][0], tokenizer, **MODELS[name][1]), []
    runner = cuda_graphs.CudaGraphRunner(
        FusedNetwork(copy.deepcopy(model)), 4096, lambda work: (captured.append(work), work)[1]
    )
    backend = LoadedModel(Engine(runner), from_transformers(qwen, tokenizer).tokenizer, 2048).backend(TINY)
    for text, reply in zip(TEXTS, await asyncio.gather(*(complete(backend, asking(t)) for t in TEXTS)), strict=True):
        assert_same(reply, stock_reply(model, tokenizer, text))
    assert ragged_calls
    assert 0 < len(captured) < runner.passes / 2


def test_masks_are_unpacked_on_a_device_as_numpy_does():
    masks = np.random.default_rng(0).integers(0, 256, (3, 12), np.uint8)
    assert unpacked(torch.from_numpy(masks)).tolist() == np.unpackbits(masks, axis=1, bitorder="little").tolist()


def test_it_is_off_by_default_and_refused_on_the_cpu(model_folder):
    assert not ModelConfig(source="any").fast_gpu
    with pytest.raises(ModelLoadError, match="fast_gpu needs an NVIDIA GPU"):
        load(ModelConfig(source=str(model_folder), device="cpu", fast_gpu=True))


@needs_cuda
async def test_on_a_gpu_it_agrees_with_the_plain_path(model_folder):
    replies = []
    for fast in (False, True):
        config = ModelConfig(source=str(model_folder), dtype="float16", device="cuda", cache_gb=0.01, fast_gpu=fast)
        backend = load(config)[1].backend(TINY)
        replies.append(await asyncio.gather(*(complete(backend, asking(text, 4)) for text in TEXTS)))
    for plain, fast in zip(*replies, strict=True):
        assert fast.text == plain.text
        assert [one[2] for one in fast.logprobs] == pytest.approx([one[2] for one in plain.logprobs], abs=0.1)
