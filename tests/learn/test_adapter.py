import json
import shutil
from typing import Literal

import pytest
import torch
from peft import AutoPeftModelForCausalLM
from pydantic import BaseModel

from tests.engine.tiny import make_model
from tests.learn.toy import EXAMPLES, SCHEMA
from workflows.cli.extract import main as extract_command
from workflows.cli.review import main as review_command
from workflows.extract import SchemaError, StructuredOutputWorkflow, UsageError, extract, extract_many
from workflows.learn import learn
from workflows.llm import ModelLoadError, load_llm
from workflows.runs import open_store, recording
from workflows.schemas import Verbatim

pytestmark = pytest.mark.model

TEXT, VALUE = EXAMPLES[0].values()


@pytest.fixture
def copied(report, tmp_path):
    return shutil.copytree(report.folder, tmp_path / "copy")


def test_it_learns(report):
    assert (report.trained_on, report.held_back) == (36, 9)
    assert report.f1.after > max(report.f1.before, 0.8) and "no better" not in str(report)
    assert set(report.fields) == {"kind", "name"}


def test_the_folder_is_a_peft_adapter_and_a_manifest(report, base):
    names = {"adapter_config.json", "adapter_model.safetensors", "tagger.crf", "tenon.json"}
    assert {file.name for file in report.folder.parent.rglob("*")} == {"toy", *names}
    manifest = json.loads((report.folder / "tenon.json").read_text())
    assert (manifest["version"], manifest["base"]["source"], manifest["schema"]) == (3, str(base), SCHEMA)
    assert manifest["scores"]["f1"]["after"] == report.f1.after
    model = AutoPeftModelForCausalLM.from_pretrained(report.folder)
    assert all(one.any() for name, one in model.named_parameters() if "lora_B" in name)


def test_it_brings_its_schema_however_it_is_named(report, tenon_home, tmp_path, capsys):
    (tenon_home / "models.yaml").write_text(json.dumps({"models": {"toy": {"source": str(report.folder)}}}))
    for llm in (report, str(report.folder), "toy", load_llm("toy")):
        assert extract(TEXT, llm=llm).value == VALUE
    assert [row.value for row in extract_many([TEXT], llm="toy")] == [VALUE]
    (table := tmp_path / "t.csv").write_text(f"text\n{TEXT}\n")
    assert extract_command([str(table), "--model", "toy"]) == 0
    assert json.loads(capsys.readouterr().out)["value"] == VALUE


def test_a_model_class_with_the_same_fields_gives_typed_values(report):
    class Thing(BaseModel):
        kind: Literal["green", "red"]
        name: Verbatim | None

    assert extract(TEXT, Thing, llm=report).value == Thing(**VALUE)


def test_another_schema_or_prompt_is_refused(report, monkeypatch):
    with pytest.raises(SchemaError, match=r'it has /kind \("green" or "red"\) where this one has /city'):
        extract(TEXT, "city", llm=report)
    with pytest.raises(UsageError, match="has learnt its prompt"):
        StructuredOutputWorkflow(llm=report, instructions="Be brief.")
    monkeypatch.setenv("TENON_MODEL", str(report.folder))
    with pytest.raises(SchemaError, match="another schema"):
        extract(TEXT, "city")


def test_the_base_may_move_but_not_change(report, base, tokenizer, tmp_path, tenon_home):
    moved, other = shutil.copytree(base, tmp_path / "moved"), shutil.copytree(base, tmp_path / "other")
    model = make_model("qwen2", tokenizer)
    torch.nn.init.normal_(model.model.layers[1].mlp.up_proj.weight)
    model.save_pretrained(other)
    entries = {one.name: {"source": str(report.folder), "base": str(one)} for one in (moved, other)}
    (tenon_home / "models.yaml").write_text(json.dumps({"models": entries}))
    assert extract(TEXT, llm="moved").value == VALUE
    with pytest.raises(ModelLoadError, match="was trained on the base model"):
        extract(TEXT, llm="other")


@pytest.mark.parametrize("name", ["adapter_model.safetensors", "tagger.crf", "tenon.json"])
def test_a_damaged_file_is_named(copied, name):
    (copied / name).write_bytes((copied / name).read_bytes()[:200])
    with pytest.raises(ModelLoadError, match=f"{name} is .*damaged"):
        extract(TEXT, llm=copied)


def test_a_newer_format_is_refused(copied):
    (copied / "tenon.json").write_text('{"version": 4}')
    with pytest.raises(ModelLoadError, match="Upgrade Tenon"):
        extract(TEXT, llm=copied)


def test_confidence_is_calibrated(copied):
    manifest = json.loads((copied / "tenon.json").read_text())
    (copied / "tenon.json").write_text(json.dumps(manifest | {"calibration": {"slope": 1e-6, "offset": 0}}))
    assert list(extract(TEXT, llm=copied).confidence.values()) == pytest.approx([0.5, 0.5], abs=1e-3)


def test_training_and_using_an_adapter_leave_the_base_as_it_was(base, tmp_path):
    before = extract(TEXT, SCHEMA, llm=base)
    first = extract(TEXT, llm=learn(EXAMPLES[:12], SCHEMA, llm=base, out=tmp_path / "a", epochs=1))
    after = extract(TEXT, SCHEMA, llm=base)
    assert (after.value, after.confidence) == (before.value, pytest.approx(before.confidence, abs=1e-5))
    # Trained again into the same folder, it is the new adapter that answers.
    again = learn(EXAMPLES[:12], SCHEMA, llm=base, out=tmp_path / "a", epochs=4, overwrite=True)
    assert extract(TEXT, llm=again).confidence != first.confidence


def test_a_run_with_an_adapter_replays(report):
    with recording():
        result = extract(TEXT, llm=report.folder)
    open_store().flush()
    assert review_command(["replay", result.run_id]) == 0
