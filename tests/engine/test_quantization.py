"""Tiny checkpoints in the layouts of Qwen2.5's quantised ones. AWQ and GPTQ run where their extra is installed."""

import json
import shutil

import pytest
import torch
from safetensors.torch import save_file

from tests.engine.tiny import asking, make_model, stock_reply
from workflows.core.errors import MissingExtraError
from workflows.engine.config import ModelConfig
from workflows.engine.instances import from_transformers, load
from workflows.engine.model import loading, quantization
from workflows.llm import ModelLoadError
from workflows.llm.backend import complete

GROUP = 128
SETTINGS = {"awq": {"version": "gemm", "zero_point": True}, "gptq": {"desc_act": False, "sym": True}}


def packed(numbers, order):
    """Eight 4-bit numbers of a row in each int32."""
    return (numbers.unflatten(-1, (-1, 8))[..., order].long() << 4 * torch.arange(8)).sum(-1).int()


def save_quantized(model, folder, method):
    """Also rounds the model's own weights to what the checkpoint holds."""
    model.half().save_pretrained(folder)
    tensors = model.state_dict()
    for name, layer in model.model.named_modules(prefix="model"):
        if isinstance(layer, torch.nn.Linear):
            groups = tensors.pop(f"{name}.weight").float().T.unflatten(0, (-1, GROUP))
            scales = (groups.abs().amax(1) / 7).half()
            steps = (groups / scales[:, None]).round()
            layer.weight.data = (steps * scales[:, None]).flatten(0, 1).T
            numbers = steps.flatten(0, 1) + 8
            if method == "awq":
                order = [0, 2, 4, 6, 1, 3, 5, 7]
                parts = {"qweight": packed(numbers, order), "qzeros": packed(torch.full(scales.shape, 8), order)}
            else:
                order = list(range(8))
                parts = {"qweight": packed(numbers.T, order).T, "qzeros": packed(torch.full(scales.shape, 7), order)}
                parts["g_idx"] = torch.arange(len(numbers), dtype=torch.int32) // GROUP
            tensors |= {f"{name}.{part}": one.contiguous() for part, one in (parts | {"scales": scales}).items()}
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    mark_quantized(folder, method)
    model.float()


def mark_quantized(folder, method):
    config = json.loads((folder / "config.json").read_text())
    config["quantization_config"] = {"quant_method": method, "bits": 4, "group_size": GROUP, **SETTINGS[method]}
    (folder / "config.json").write_text(json.dumps(config))


@pytest.mark.parametrize("on_gpu", [False, True], ids=["the CPU's kernel", "the kernel for a GPU with no toolkit"])
@pytest.mark.parametrize("method", SETTINGS)
async def test_awq_and_gptq_equal_their_rounded_weights(method, on_gpu, tokenizer, tmp_path, monkeypatch, capsys):
    if quantization.missing_extra(ModelConfig(source="any", quantization=method)):
        pytest.skip('needs the "quantized" extra')
    options = quantization.quantizer_options
    monkeypatch.setattr(loading, "quantizer_options", lambda *given: options(*given[:-1], on_gpu))
    monkeypatch.setattr(quantization, "_has_cuda_toolkit", lambda: False)
    model = make_model("qwen2", tokenizer, hidden_size=GROUP, intermediate_size=2 * GROUP)
    save_quantized(model, tmp_path, method)
    tokenizer.save_pretrained(tmp_path)
    config = ModelConfig(source=str(tmp_path), device="cpu")
    reply = await complete(load(config)[1].backend(config), asking("the fox", 4))
    assert reply.text == stock_reply(model, tokenizer, "the fox", 4)[0]
    assert capsys.readouterr().out == ""


async def test_bitsandbytes_quantises_full_weights_and_reads_its_own_checkpoints(tokenizer, tmp_path):
    bitsandbytes = pytest.importorskip("bitsandbytes")
    make_model("qwen2", tokenizer, hidden_size=GROUP, intermediate_size=2 * GROUP).save_pretrained(tmp_path / "full")
    tokenizer.save_pretrained(tmp_path / "full")
    config = ModelConfig(source=str(tmp_path / "full"), device="cpu", dtype="float32", quantization="bitsandbytes")
    model, _ = loading.read_weights(config)
    assert isinstance(model.model.layers[0].mlp.up_proj, bitsandbytes.nn.Linear4bit)
    model.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    expected = stock_reply(model, tokenizer, "the fox", 6)
    saved = ModelConfig(source=str(tmp_path), device="cpu", dtype="float32")
    for loaded in (load(config)[1], load(saved)[1], from_transformers(model, tokenizer)):
        reply = await complete(loaded.backend(config), asking("the fox", 6))
        assert reply.text == expected[0]


@pytest.mark.parametrize("method", SETTINGS)
def test_a_checkpoint_names_the_extra_that_it_needs(method, model_folder, tmp_path, monkeypatch):
    monkeypatch.setattr(quantization, "find_spec", lambda package: None)
    mark_quantized(folder := shutil.copytree(model_folder, tmp_path / method), method)
    with pytest.raises(MissingExtraError, match=rf"{method}.*\.\[quantized\]"):
        load(ModelConfig(source=str(folder)))


def test_full_weights_cannot_be_read_as_awq(model_folder, monkeypatch):
    monkeypatch.setattr(quantization, "find_spec", lambda package: True)
    with pytest.raises(ModelLoadError, match="is not quantised with awq"):
        load(ModelConfig(source=str(model_folder), quantization="awq"))
