"""A learnt model's folder is made beside its place, and moved there when it is whole."""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from workflows.core.errors import UsageError
from workflows.engine.learnt import FIELDS, HEADS, MANIFEST, PEFT_CONFIG, TAGGER, WEIGHTS, Manifest
from workflows.learn.dataset import Dataset

LABELS = "model-labelled.jsonl"
_MODEL_FILES = (PEFT_CONFIG, WEIGHTS, TAGGER, HEADS, FIELDS)
_OURS = {MANIFEST, LABELS, *_MODEL_FILES}


def check_out(out: Path, overwrite: bool) -> None:
    """Nothing but an earlier learnt model is ever replaced."""
    if not out.parent.is_dir():
        raise UsageError(f"Cannot write {out}: there is no folder {out.parent}.")
    if not os.access(out.parent, os.W_OK):
        raise UsageError(f"Cannot write {out}: you may not write in {out.parent}.")
    if not out.exists() or (out.is_dir() and not any(out.iterdir())):
        return
    if not (out / MANIFEST).is_file():
        raise UsageError(f"{out} already exists, and is not a learnt model. Name another folder.")
    if not overwrite:
        raise UsageError(f"{out} already exists. Name another folder, or replace it with --overwrite.")
    if others := sorted({file.name for file in out.iterdir()} - _OURS - {".DS_Store"}):
        raise UsageError(f"{out} holds {others[0]}, which is not the model's. Move it, or name another folder.")


def new_draft(out: Path) -> Path:
    return Path(tempfile.mkdtemp(prefix=f".{out.name}.partial-", dir=out.parent))


@contextmanager
def discarded_on_error(draft: str | Path) -> Iterator[Path]:
    try:
        yield Path(draft)
    except BaseException:
        shutil.rmtree(draft, ignore_errors=True)
        raise


def write_labels(draft: Path, examples: Dataset) -> None:
    if labelled := [one.model_dump(include={"text", "expected", "labelled_by"}) for one in examples if one.labelled_by]:
        lines = "".join(json.dumps(one, ensure_ascii=False) + "\n" for one in labelled)
        (draft / LABELS).write_text(lines, "utf-8", "backslashreplace")


def write_manifest(draft: Path, manifest: Manifest) -> None:
    """Write the manifest, with the digest of each file that a model is made from."""
    (draft / "README.md").unlink(missing_ok=True)  # peft's is a form to fill in.
    present = [name for name in _MODEL_FILES if (draft / name).is_file()]
    files = {name: hashlib.sha256((draft / name).read_bytes()).hexdigest() for name in present}
    (draft / MANIFEST).write_text(manifest.model_copy(update={"files": files}).model_dump_json(indent=2), "utf-8")


def publish(draft: Path, out: Path, overwrite: bool) -> None:
    for file in draft.iterdir():
        with file.open("rb+") as written:
            os.fsync(written.fileno())
    try:
        check_out(out, overwrite)
    except UsageError as error:
        raise UsageError(f"{error} The new model is in {draft}.") from None
    earlier = out.rename(draft.with_name(draft.name.replace(".partial-", ".replaced-"))) if out.exists() else None
    draft.rename(out)
    if earlier is not None:
        shutil.rmtree(earlier)
