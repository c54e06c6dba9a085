"""An adapter's weights, merged into a copy of its base model that no one else uses."""

import hashlib
from pathlib import Path
from typing import Any

from safetensors import safe_open

from workflows.core.errors import ModelLoadError, one_line
from workflows.engine.learnt import PEFT_CONFIG, WEIGHTS, LearntModel


def digest_of(folder: Path) -> str:
    """From the first numbers of every tensor, however the files are split."""
    starts = {}
    for shard in folder.glob("*.safetensors"):
        with safe_open(shard, "pt") as tensors:
            for name in tensors.keys():  # noqa: SIM118 (It cannot be iterated.)
                piece = tensors.get_slice(name)
                first = piece[:1] if len(piece.get_shape()) > 1 else tensors.get_tensor(name)
                starts[name] = first.flatten()[:64].float().numpy().tobytes()
    return hashlib.sha256(b"".join(name.encode() + starts[name] for name in sorted(starts))).hexdigest()[:16]


def check(adapter: LearntModel, base: str, folder: Path) -> None:
    """Before the base's weights are read, which takes a while."""
    for name in (PEFT_CONFIG, WEIGHTS):
        adapter.checked(name)
    if (own := adapter.manifest.base) is not None and digest_of(folder) != own.digest:
        raise ModelLoadError(own.mismatch(adapter.folder, base))


def merged(model: Any, adapter: LearntModel) -> Any:
    from peft import PeftModel

    try:
        return PeftModel.from_pretrained(model, adapter.folder).merge_and_unload()
    except Exception as error:
        raise ModelLoadError(f"The adapter {adapter.folder} cannot be loaded: {one_line(error)}") from error
