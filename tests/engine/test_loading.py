"""Reading a model without transformers' modelling code, and what loading shows."""

import json
import subprocess
import sys
from types import SimpleNamespace

import pytest
import torch
from safetensors.torch import load_file, save_file

from tests.engine.test_equivalence import SHARED, assert_same
from tests.engine.tiny import MODELS, asking, make_model, stock_reply
from workflows.core.errors import ModelLoadError
from workflows.engine.config import ModelConfig
from workflows.engine.instances import load
from workflows.engine.model import loading, progress
from workflows.engine.model.safetensors_model import SafetensorsModel
from workflows.llm.backend import complete

LLAMA_3 = {"factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0, "original_max_position_embeddings": 64}
READ_DIRECTLY = MODELS | {
    "tied": ("llama", {"tie_word_embeddings": True}),
    "llama 3": ("llama", {"rope_parameters": {"rope_type": "llama3", "rope_theta": 500.0} | LLAMA_3}),
}
LEFT_TO_TRANSFORMERS = {
    "biases": ("llama", {"attention_bias": True}),
    "linear rope": ("llama", {"rope_parameters": {"rope_type": "linear", "rope_theta": 500.0, "factor": 2.0}}),
    "gelu": ("llama", {"hidden_act": "gelu"}),
}
HEAVY = ["transformers.modeling_utils", "torch._dynamo", "sympy", "accelerate", "peft", "llama_index.core", "pandas"]


@pytest.fixture
def save(tmp_path, tokenizer):
    def save(kind="llama", settings=None, **options):
        model = make_model(kind, tokenizer, **settings or {})
        for name, tensor in model.named_parameters():
            if name.endswith(("bias", "norm.weight")):  # They begin as zeros and ones, which would hide a mistake.
                tensor.data += torch.randn_like(tensor) / 5
        model.save_pretrained(tmp_path, **options)
        tokenizer.save_pretrained(tmp_path)
        return model, ModelConfig(source=str(tmp_path), device="cpu", dtype="float32")

    return save


async def assert_loads_as(stock, config, directly):
    model, loaded = load(config)
    assert isinstance(model, SafetensorsModel) is directly
    reply = await complete(loaded.backend(config), asking(SHARED))
    assert_same(reply, stock_reply(stock, loaded.tokenizer.hf_tokenizer, SHARED))


@pytest.mark.parametrize("name", READ_DIRECTLY | LEFT_TO_TRANSFORMERS)
async def test_a_folder_gives_transformers_logits(name, save):
    stock, config = save(*(READ_DIRECTLY | LEFT_TO_TRANSFORMERS)[name], max_shard_size="100KB")
    await assert_loads_as(stock, config, directly=name in READ_DIRECTLY)


@pytest.mark.parametrize("left_out", [None, "rms_norm_eps"])
async def test_a_llama_config_in_the_older_form(left_out, save, tmp_path):
    stock, config = save(*READ_DIRECTLY["llama 3"])
    stored = json.loads((tmp_path / "config.json").read_text())
    stored["rope_scaling"] = stored.pop("rope_parameters")
    stored["rope_theta"] = stored["rope_scaling"].pop("rope_theta")
    stored.pop(left_out, None)
    (tmp_path / "config.json").write_text(json.dumps(stored))
    (tmp_path / "generation_config.json").unlink()
    await assert_loads_as(stock, config, directly=True)


def test_a_tensor_of_the_wrong_shape_is_refused(save, tmp_path):
    _, config = save()
    file = tmp_path / "model.safetensors"
    save_file({name: one.clone() for name, one in load_file(file).items()} | {"model.norm.weight": torch.ones(3)}, file)
    with pytest.raises(ModelLoadError, match="cannot be loaded"):
        load(config)


def test_the_command_leaves_the_slow_imports_out(save, tenon_home):
    _, config = save()
    (tenon_home / "models.yaml").write_text(f"models: {{tiny: {{source: {config.source}, device: cpu}}}}")
    program = (
        "import sys; from workflows.cli.extract import main; "
        "code = main(['yes', '--fields', 'ok:bool', '--model', 'tiny', '--min-confidence', '0']); "
        f"print(code, [name for name in {HEAVY} if name in sys.modules])"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert (done.stdout.splitlines()[-1], done.stderr) == ("0 []", "")


@pytest.mark.parametrize("name", ["llama", "biases"])
@pytest.mark.parametrize("is_terminal", [True, False])
@pytest.mark.parametrize("is_large", [True, False])
def test_only_a_large_model_shows_its_progress(name, is_terminal, is_large, save, capsys, monkeypatch):
    _, config = save(*(READ_DIRECTLY | LEFT_TO_TRANSFORMERS)[name])
    monkeypatch.setattr(progress, "is_interactive", lambda: is_terminal)
    if is_large:
        monkeypatch.setattr(progress, "LARGE_BILLIONS", 1e-6)
    capsys.readouterr()
    load(config)
    out, shown = capsys.readouterr()
    assert not out
    if is_large and is_terminal:
        assert "Preparing layers" in shown and ("Loading weights" in shown) is (name == "biases")
    else:
        assert shown == (f"Loading {config.source}.\n" if is_large else "")


@pytest.mark.parametrize(("size", "line"), [(2**31, "Downloading org/model (2.0 GB).\n"), (2**20, "")])
def test_a_large_download_is_announced(size, line, capsys, monkeypatch):
    def snapshot_download(source, dry_run=False, local_files_only=False, **_):
        if local_files_only:
            raise OSError
        return [SimpleNamespace(file_size=size, will_download=True)] if dry_run else "folder"

    monkeypatch.setattr(loading, "snapshot_download", snapshot_download)
    assert (loading.fetch("org/model").name, capsys.readouterr().err) == ("folder", line)
