"""The doctor, and the choice of a torch build, with a stand-in for nvidia-smi on the PATH."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from tests.engine.tiny import make_model, make_tokenizer
from workflows.cli.doctor import main
from workflows.doctor.nvidia import nvidia_cards, torch_build
from workflows.engine.model import loading

ROOT = Path(__file__).parents[2]


def write_program(file, script):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(f"#!/bin/sh\n{script}\n")
    file.chmod(0o755)


@pytest.fixture
def nvidia_smi(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    return lambda output: write_program(tmp_path / "bin/nvidia-smi", f"echo '{output}'")


@pytest.fixture
def hub(tenon_home, monkeypatch):
    """A hub that lists one model's files, and downloads nothing."""

    def snapshot_download(source, dry_run=False, **_):
        if source == "org/small" and dry_run:
            return [SimpleNamespace(file_size=2**30, will_download=True)]
        raise OSError("403 Forbidden")

    monkeypatch.setattr(loading, "snapshot_download", snapshot_download)
    monkeypatch.delenv("TENON_MODEL", raising=False)
    (tenon_home / "models.yaml").write_text(
        "auto: [qwen2.5-7b, org/locked, small]\nmodels: {small: {source: org/small, dtype: float32, device: cpu}}"
    )


@pytest.mark.parametrize(
    ("output", "build"),
    [
        ("NVIDIA H100 80GB HBM3, 580.65.06, 9.0", "cu130"),
        ("NVIDIA GeForce RTX 4090, 550.54.14, 8.9", "cu126"),
        ("Tesla V100-SXM2-16GB, 580.65.06, 7.0", "cu126"),
        ("Quadro P400, 581.15, 6.1\nNVIDIA GeForce RTX 5090, 581.15, 12.0", "cu130"),
        ("NVIDIA GeForce RTX 5090, 570.86.16, 12.0", None),
        ("Tesla T4, 470.82.01", None),
        ("NVIDIA-SMI has failed because it could not communicate with the NVIDIA driver.", None),
    ],
)
def test_the_build_for_a_driver_and_card(nvidia_smi, output, build):
    nvidia_smi(output)
    assert torch_build(nvidia_cards()) == build


def test_it_says_what_auto_takes_and_why(nvidia_smi, hub, capsys):
    nvidia_smi("")
    assert main([]) == 0
    report = capsys.readouterr().out
    assert "passes over org/locked: cannot be fetched: 403 Forbidden" in report
    assert "takes small, on cpu in float32. Its first use downloads 1.0 GB." in report


def test_no_model_left_is_a_failure(nvidia_smi, hub, tenon_home, capsys):
    (tenon_home / "models.yaml").write_text("auto: [org/locked]")
    assert main([]) == 1
    assert "HF_ENDPOINT" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("output", "cuda", "advice"),
    [
        ("RTX 4090, 550.54.14, 8.9", "13.0", "+cu126 --index-url https://download.pytorch.org/whl/cu126"),
        ("RTX 4090, 581.15, 8.9", None, "built for the CPU only"),
        ("RTX 4090, 581.15, 8.9", "13.0", 'CUDA_VISIBLE_DEVICES is ""'),
        ("Tesla T4, 470.82.01", "13.0", "Update the NVIDIA driver"),
    ],
)
def test_a_card_that_torch_cannot_use(nvidia_smi, hub, monkeypatch, capsys, output, cuda, advice):
    nvidia_smi(output)
    monkeypatch.setattr(torch.version, "cuda", cuda)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert main([]) == 1
    assert advice in capsys.readouterr().out


@pytest.mark.parametrize(
    ("output", "torch_arguments", "last_argument"),
    [
        ("", "torch==2.13.0", "clone"),
        ("RTX 4090, 580.65.06, 8.9", "torch==2.13.0", "bitsandbytes"),
        (
            "RTX 4090, 550.54.14, 8.9",
            "torch==2.13.0 --index-url https://download.pytorch.org/whl/cu126",
            "bitsandbytes",
        ),
    ],
)
def test_the_scripts_install_the_build_that_the_driver_supports(
    nvidia_smi, tmp_path, output, torch_arguments, last_argument
):
    nvidia_smi(output)
    clone = tmp_path / "clone"
    for name in ("scripts/environment.sh", "workflows/doctor/nvidia.py", "pyproject.toml", "constraints.txt"):
        (clone / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, clone / name)
    # A Python that has no torch, and whose pip only prints its arguments.
    write_program(
        clone / ".venv/bin/python", f'case $1 in -I) {sys.executable} "$@";; -c) exit 1;; *) echo "$@";; esac'
    )
    script = f"set -euo pipefail; source {clone}/scripts/environment.sh; ensure"
    *_, first, second = subprocess.run(
        ["bash", "-c", script], capture_output=True, check=True, text=True
    ).stderr.splitlines()
    assert first.endswith(torch_arguments) and second.endswith(last_argument)


@pytest.mark.model
def test_the_check_loads_a_model_and_times_it(hub, nvidia_smi, tmp_path, capsys):
    nvidia_smi("")
    tokenizer = make_tokenizer()
    tokenizer.save_pretrained(tmp_path / "tiny")
    make_model("qwen2", tokenizer).save_pretrained(tmp_path / "tiny")
    assert main(["--check", str(tmp_path / "tiny")]) == 0
    output = capsys.readouterr().out
    assert "The fast path is not used: it needs an NVIDIA GPU." in output
    assert re.search(r"The plain path reads [1-9][\d,]* tokens a second, and writes [1-9]", output)
