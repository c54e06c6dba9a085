"""Cards are mocked. The device maps come from transformers' own placement code, on Qwen2.5-7B's shape."""

from types import SimpleNamespace

import psutil
import pytest
import torch
from accelerate import cpu_offload
from transformers import AutoConfig, AutoModelForCausalLM
from transformers.integrations.accelerate import _get_device_map, check_and_set_device_map

from tests.engine.tiny import asking, make_model
from workflows.engine.config import ModelConfig, load_catalog
from workflows.engine.instances import load
from workflows.engine.model import loading, placement, quantization
from workflows.engine.model.architectures import HFNetwork, sharing_weights
from workflows.engine.model.placement import GB, cache_pages, place
from workflows.llm import LocalLLM, ModelLoadError, resolution
from workflows.llm.backend import complete

SEVEN = ModelConfig(source="seven", billions=7.6)


@pytest.fixture
def cards(monkeypatch):
    """Sets the free GB of each card, where None is a card too full to answer, and of main memory."""

    def cards(*free, ram=64):
        def mem_get_info(card):
            if free[card] is None:
                raise RuntimeError("CUDA error: out of memory")
            return int(free[card] * GB), 80 * GB

        monkeypatch.setattr(torch.cuda, "is_available", lambda: bool(free))
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(free))
        monkeypatch.setattr(torch.cuda, "mem_get_info", mem_get_info)
        monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: True)
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
        monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=ram * GB))

    return cards


@pytest.fixture(scope="module")
def seven():
    sizes = {"hidden_size": 3584, "intermediate_size": 18944, "num_attention_heads": 28, "num_key_value_heads": 4}
    config = AutoConfig.for_model("qwen2", vocab_size=152_064, num_hidden_layers=28, **sizes)
    with torch.device("meta"):
        return AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)


def devices_of(model, where):
    """Each parameter's device, as transformers would place it."""
    mapped = _get_device_map(model, check_and_set_device_map(where.device_map), where.max_memory, None)
    return {
        name: next(device for prefix, device in mapped.items() if f"{name}.".startswith(f"{prefix}.") or not prefix)
        for name, _ in model.named_parameters()
    }


@pytest.mark.parametrize(
    ("free", "device", "expected"),
    [
        ((24, 79, 40, 79.5), "auto", "cuda:3"),
        ((None, 24), "cuda", "cuda:1"),
        ((79, 24), "cuda:1", "cuda:1"),
        ((79, 8), "cuda:1", "cpu"),
        ((3.7,), "auto", "cpu"),
        ((None,), "auto", "cpu"),
    ],
)
def test_a_model_goes_whole_on_the_freest_allowed_card_or_on_the_cpu(cards, seven, free, device, expected):
    cards(*free)
    where = place(SEVEN.model_copy(update={"device": device}))
    assert set(devices_of(seven, where).values()) == {torch.device(expected)}
    assert bool(where.gpu_shortfall) == (expected == "cpu")


@pytest.mark.parametrize("free", [(11, 11), (12, 6), (6, 12), (15.5, 15.5, 15.5), (5.5, 5.5, 5.5, 5.5), (8.9, 8.9)])
def test_a_split_model_and_its_cache_stay_within_every_card(cards, seven, free):
    cards(*free)
    devices = devices_of(seven, place(SEVEN))
    assert set(devices.values()) <= set(range(len(free)))
    left = list(free)
    for name, parameter in seven.named_parameters():
        left[devices[name]] -= parameter.nbytes / GB
    assert min(left) > 0.5

    cards(*left)
    norms = [device for name, device in devices.items() if "input_layernorm" in name]
    weights = [SimpleNamespace(device=torch.device("cuda", card)) for card in norms]
    layers = [SimpleNamespace(input_layernorm=SimpleNamespace(weight=weight)) for weight in weights]
    placed = SimpleNamespace(config=seven.config, parameters=lambda: weights, base_model=SimpleNamespace(layers=layers))
    pages = cache_pages(placed, torch.bfloat16, None)
    shares = [pages * norms.count(card) * 2 * 4 * 128 * 2 / GB / left[card] for card in set(norms)]
    assert 0.3 < max(shares) <= 0.6


def test_a_named_model_that_fits_nowhere_is_offloaded(cards, seven):
    cards(12, ram=12)
    where = place(SEVEN)
    assert where.shortfall == "needs 16.6 GB, 12.0 GB free on cuda:0"
    assert set(devices_of(seven, where).values()) == {0, "cpu"}


def test_a_card_that_is_not_there(cards):
    cards(24)
    with pytest.raises(ModelLoadError, match="no device cuda:1"):
        place(SEVEN.model_copy(update={"device": "cuda:1"}))


@pytest.mark.parametrize(
    ("free", "name", "device"),
    [
        ((23.5,), "qwen2.5-7b", "cuda:0"),
        ((15.6,), "qwen2.5-7b-4bit", "cuda:0"),
        ((7.2,), "qwen2.5-7b-4bit", "cuda:0"),
        ((5.5,), "qwen2.5-1.5b", "cuda:0"),
        ((3.7,), "qwen2.5-1.5b", "cpu"),
        ((), "qwen2.5-1.5b", "cpu"),
    ],
)
def test_what_auto_takes(cards, monkeypatch, free, name, device):
    cards(*free)
    monkeypatch.setattr(loading, "fetch", lambda source: None)
    monkeypatch.setattr(quantization, "find_spec", lambda package: True)
    monkeypatch.setattr(resolution, "_chosen", {})
    chosen, config = resolution.resolve("auto")
    assert (chosen, str(place(config))) == (name, device)
    assert resolution.resolve("auto", quantized=False)[1].quantization is None
    assert load_catalog().find("Qwen/Qwen2.5-7B-Instruct").quantization is None


def test_auto_names_the_extra_that_a_4_bit_model_lacks(cards, monkeypatch):
    cards(12)
    monkeypatch.setattr(loading, "fetch", lambda source: None)
    monkeypatch.setattr(quantization, "find_spec", lambda package: None)
    name, passed = resolution.first_usable(load_catalog())
    assert name == "qwen2.5-1.5b"
    assert ".[bitsandbytes]" in passed["qwen2.5-7b-4bit"]


async def test_a_busy_card_means_the_cpu_and_a_notice(model_folder, monkeypatch, caplog):
    monkeypatch.setattr(placement, "free_on_cards", lambda device: {1: GB // 2})
    config = ModelConfig(source=str(model_folder), device="cuda:1", dtype="float32")
    assert (await complete(load(config)[1].backend(config), asking("one", 3))).text
    assert "runs on the CPU: it needs 1.0 GB, 0.5 GB free on cuda:1" in caplog.text


@pytest.mark.parametrize("device_map", ["balanced", "cpu"])
def test_local_llm_takes_transformers_device_maps(model_folder, device_map):
    assert LocalLLM(model_name=str(model_folder), device_map=device_map).complete("one", max_tokens=3).text


@pytest.mark.parametrize(
    ("name", "settings", "machine", "has_bf16", "expected"),
    [
        ("granite-4.0-350m", {}, "x86_64", False, "int8"),
        ("granite-4.0-350m", {}, "x86_64", True, "int8"),
        ("qwen2.5-1.5b", {}, "x86_64", True, "bfloat16"),
        ("granite-4.0-350m", {}, "aarch64", False, "float32"),
        ("granite-4.0-350m", {"dtype": "float32"}, "x86_64", False, "float32"),
        ("granite-4.0-350m", {"quantization": "bitsandbytes"}, "x86_64", False, "float32"),
        ("qwen2.5-1.5b", {}, "x86_64", False, "float32"),
    ],
)
def test_int8_is_the_default_only_where_it_was_measured(
    cards, monkeypatch, name, settings, machine, has_bf16, expected
):
    cards()
    monkeypatch.setattr(placement.platform, "machine", lambda: machine)
    monkeypatch.setattr("workflows.engine.model.linear.cpu_has", lambda instructions: has_bf16)
    assert placement.precision_of(load_catalog().find(name).model_copy(update=settings)) == expected


def test_a_callers_offloaded_weights_are_shared_and_run_where_the_hooks_put_them(tokenizer):
    model = cpu_offload(make_model("qwen2", tokenizer), execution_device="cpu")
    twin = sharing_weights(model)
    weights = [one.model.layers[1].mlp.up_proj._hf_hook.weights_map["weight"] for one in (model, twin)]
    assert weights[0].data_ptr() == weights[1].data_ptr()
    network = HFNetwork(twin)
    assert {network.device} == network.devices == {torch.device("cpu")}


def test_a_numbered_card_counts_only_its_own_memory(cards):
    cards(8, 24)
    assert placement.free_bytes("cuda:0") * 4 == placement.free_bytes("cuda")
