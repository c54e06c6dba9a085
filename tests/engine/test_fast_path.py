"""The GPU's fast path. With no GPU, Triton interprets the kernel, and a graph's replay is its work run again."""

import asyncio
import copy
import os
import random
import subprocess
import sys

import pytest
import torch

from tests.engine.pages import attend_alone, random_pass
from tests.engine.test_equivalence import assert_same
from tests.engine.tiny import MODELS, TINY, asking, make_model, stock_reply
from workflows.engine.config import ModelConfig
from workflows.engine.engine import Engine
from workflows.engine.gpu import attention, check
from workflows.engine.instances import LoadedModel, from_transformers, load
from workflows.engine.model.architectures import FusedNetwork, HFNetwork
from workflows.engine.model.transfers import DeviceCopies
from workflows.engine.paged_runner import PagedRunner
from workflows.llm import ModelLoadError
from workflows.llm.backend import complete

pytestmark = pytest.mark.slow
pytest.importorskip("triton")

HAS_CUDA = torch.cuda.is_available()
DEVICE = "cuda" if HAS_CUDA else "cpu"
if not (HAS_CUDA or os.environ.get("TRITON_INTERPRET")):
    pytest.skip("needs a torch that can use this GPU, or TRITON_INTERPRET=1", allow_module_level=True)


@pytest.mark.parametrize(
    ("dtype", "window", "rows", "splits", "shape"),
    [
        (torch.float32, None, 16, 1, {"heads": 7, "kv_heads": 1}),
        (torch.float32, 70, 64, 3, {"size": 24}),
        (torch.float16, None, 64, 2, {"heads": 2, "kv_heads": 2}),
        (torch.float16, 3, 16, 2, {"heads": 3, "kv_heads": 1}),
    ],
)
def test_the_kernel_on_any_tree_of_requests(monkeypatch, dtype, window, rows, splits, shape):
    monkeypatch.setattr(attention, "_MAX_SPLITS", splits)
    for seed in range(3):
        segments, _, kv_cache, heads = random_pass(random.Random(seed), dtype, longest=23, **shape)
        kv_cache._layers[0] = kv_cache._layers[0].to(DEVICE)
        inputs = attention.kernel_inputs(segments, rows // (heads[0].shape[1] // heads[1].shape[1]))
        paged = attention.PagedAttention(DeviceCopies(**inputs), rows, kv_cache)
        attended = paged(0, *(one.to(DEVICE) for one in heads), 0.2, window).float().cpu()
        kv_cache._layers[0] = kv_cache._layers[0].cpu()
        expected = attend_alone(segments, kv_cache, heads, 0.2, window)
        torch.testing.assert_close(attended, expected, rtol=0, atol=1e-4 if dtype == torch.float32 else 5e-3)


COMPILE = """
import sys
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from workflows.engine.gpu.attention import LAUNCH_OPTIONS, kernel_constants
from workflows.engine.gpu.kernel import attend

for card, rows in ((80, 16), (90, 64)):
    constants = kernel_constants(kv_heads=4, repeats=7, size=128, itemsize=2, rows=rows)
    types = ["*bf16", "*bf16", "*i32", "*i32", "*fp32", "*fp32", "fp32", "i32", "i32", "i32"]
    signature = dict(zip(attend.arg_names, types + ["constexpr"] * len(constants), strict=True))
    aligned = {(at,): [["tt.divisibility", 16]] for at in range(6)}
    source = ASTSource(attend, signature, constants, aligned)
    kernel = triton.compile(source, GPUTarget("cuda", card, 32), LAUNCH_OPTIONS)
    assert kernel.asm["cubin"] and "mma" in kernel.asm["ptx"]
    print(kernel.metadata.shared)
"""


def test_the_kernel_compiles_for_ampere_and_hopper_in_qwens_shape(tmp_path):
    environment = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", COMPILE], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    shared_bytes = [int(line) for line in done.stdout.split()]
    assert len(shared_bytes) == 2
    assert max(shared_bytes) <= 99 * 1024  # What an RTX 3090 or 4090 gives one block.


@pytest.fixture
def checked(monkeypatch):
    """A runner after the check. The interpreter is slow, so it gets few programs and few graphs."""
    monkeypatch.setattr(attention, "_MAX_SPLITS", 1)
    monkeypatch.setattr(check, "GRAPH_TOKENS", (8,))
    if not HAS_CUDA:
        monkeypatch.setattr(check, "_kernel_lacks", lambda *_: None)
        monkeypatch.setattr(check, "CudaGraphs", lambda device: lambda work: work)

    def checked(model, kind=FusedNetwork):
        runner = PagedRunner(kind(copy.deepcopy(model).to(DEVICE)), 1024)
        runner.try_fast_path()
        return runner

    return checked


async def assert_stock_replies(runner, model, tokenizer):
    backend = LoadedModel(Engine(runner), from_transformers(model, tokenizer).tokenizer, 2048).backend(TINY)
    texts = ["a", "成都市 and the fox"]
    for text, reply in zip(texts, await asyncio.gather(*(complete(backend, asking(t, 4)) for t in texts)), strict=True):
        assert_same(reply, stock_reply(model, tokenizer, text, 4))


@pytest.fixture(scope="module")
def one_layer(tokenizer):
    return make_model("qwen2", tokenizer, num_hidden_layers=1)


@pytest.mark.parametrize(("kind", "used"), [(FusedNetwork, [True, True]), (HFNetwork, [True, False])])
async def test_it_passes_the_check_and_gives_the_stock_reply(kind, used, checked, tokenizer, caplog):
    model = make_model("qwen2", tokenizer, **MODELS["qwen2 with a window"][1])
    runner = checked(model, kind)
    assert [verdict.is_used for verdict in runner.verdicts] == used
    assert bool(runner.fast_path.graphs) == used[1]
    assert not caplog.text
    await assert_stock_replies(runner, model, tokenizer)


def misread(inputs):
    inputs["table"][-2] = inputs["table"][0]


def no_compiler(inputs):
    raise RuntimeError("Failed to find C compiler.")


@pytest.mark.parametrize(("fault", "notice"), [(misread, "found a difference"), (no_compiler, "C compiler")])
async def test_a_faulty_kernel_is_left_out_with_a_notice(
    fault, notice, checked, monkeypatch, one_layer, tokenizer, caplog
):
    def faulty(*arguments):
        inputs = attention.kernel_inputs(*arguments)
        fault(inputs)
        return inputs

    monkeypatch.setattr("workflows.engine.gpu.fast_path.kernel_inputs", faulty)
    runner = checked(one_layer)
    assert runner.fast_path is None
    assert notice in caplog.text
    await assert_stock_replies(runner, one_layer, tokenizer)


def test_a_graph_that_keeps_its_first_inputs_is_left_out_and_the_kernel_stays(checked, monkeypatch, one_layer, caplog):
    monkeypatch.setattr(check, "CudaGraphs", lambda device: lambda work: work().clone)
    assert checked(one_layer).fast_path.graphs == []
    assert "CUDA graphs: not used, because the check found a difference" in caplog.text


def test_a_fault_that_disables_the_card_is_an_error_that_names_the_way_out(checked, monkeypatch, one_layer):
    def illegal(*_):
        raise RuntimeError("CUDA error: an illegal memory access was encountered")

    monkeypatch.setattr(check, "_check_kernel", illegal)
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.cuda, "synchronize", illegal)
    with pytest.raises(ModelLoadError, match=r"illegal memory access.*fast_gpu: false"):
        checked(one_layer)


@pytest.mark.skipif(not HAS_CUDA, reason="needs a CUDA GPU")
def test_on_a_gpu_it_is_the_default(model_folder):
    config = ModelConfig(source=str(model_folder), device="cuda", cache_gb=0.01)
    assert [one.is_used for one in load(config)[1].engine.runner.verdicts] == [True, True]
    assert load(config.model_copy(update={"fast_gpu": False}))[1].engine.runner.fast_path is None
