"""The kinds of labelled set. To add one: a module that fits `Scorer`, a line in KINDS, and its THRESHOLDS."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol, cast

from workflows.core.errors import UsageError
from workflows.documents.jsonl import read_jsonl_with_errors
from workflows.evaluate.scorer import EvalConfig, Score


class Scorer(Protocol):
    """A module. It may also have `pool(scores) -> Figures`, for figures of several sets that are not means."""

    def read(self, folder: Path, config: EvalConfig) -> Sequence[Any]:
        """Every case. All sets are read before any is run, so that a broken one is found at once."""

    async def run(self, folder: Path, cases: Sequence[Any], config: EvalConfig) -> Score:
        """Score the cases, running them through `config.each`."""


@dataclass(frozen=True)
class SetKind:
    name: str
    holds: str
    """What its folder holds, for a message."""
    recognise: Callable[[Path], bool]
    module: str

    @property
    def scorer(self) -> Scorer:
        return cast(Scorer, import_module(self.module))


def has(*names: str) -> Callable[[Path], bool]:
    return lambda folder: all((folder / name).is_file() for name in names)


def _has_tools(folder: Path) -> bool:
    if not has("cases.jsonl")(folder):
        return False
    first = next(read_jsonl_with_errors(folder / "cases.jsonl"), (0, None))[1]
    return isinstance(first, dict) and "tools" in [key.strip().lower() for key in first]


EXTRACTION = SetKind(
    "extraction", "schema.json and cases.jsonl", has("schema.json", "cases.jsonl"), "workflows.evaluate.extraction"
)
# The first that recognises a folder takes it.
KINDS = [
    EXTRACTION,
    SetKind("scenarios", "scenarios.yaml", has("scenarios.yaml"), "workflows.evaluate.scenarios"),
    SetKind("tools", 'cases.jsonl whose lines have "tools"', _has_tools, "workflows.evaluate.tools"),
    SetKind("policy", "docs/ and questions.jsonl", has("questions.jsonl"), "workflows.evaluate.policy"),
]

# Each flag is --min-FIGURE, a fraction, or --max-FIGURE, a count.
THRESHOLDS = {
    "--min-f1": "F1",
    "--min-row-accuracy": "the share of cases in which every field is right",
    "--min-valid": "the share of cases with a valid result",
    "--min-auroc": "the confidence's AUROC",
    "--min-completion": "the share of scenarios or tool cases that pass",
    "--min-recall": "recall (for a policy set, of the gold clauses in the top 5)",
    "--min-cited": "the share of questions whose answer quotes a gold clause",
    "--min-declined": "the share of questions that are declined without their gold documents",
    "--max-invalid": "the number of replies with an invalid tool call",
    "--max-invented": "the number of invented values",
}


def sets_in(folder: Path, has_schema: bool = False) -> list[tuple[Path, SetKind]]:
    """`folder` if it is a set, or else the sets directly inside it. A file or a folder of tables is for extraction."""
    if not folder.exists():
        raise UsageError(f"There is no {'file' if folder.suffix else 'folder'} {folder}.")
    if not folder.is_dir():
        return [(folder, EXTRACTION)]
    found = _recognised([folder]) or _recognised(sorted(inner for inner in folder.iterdir() if inner.is_dir()))
    if has_schema and not found:
        return [(folder, EXTRACTION)]
    if not found:
        expected = "; or ".join(f"{kind.holds} ({kind.name})" for kind in KINDS)
        raise UsageError(f"{folder} holds no labelled set. A set's folder has {expected}.")
    return found


def _recognised(folders: list[Path]) -> list[tuple[Path, SetKind]]:
    kinds = [next((kind for kind in KINDS if kind.recognise(folder)), None) for folder in folders]
    return [(folder, kind) for folder, kind in zip(folders, kinds, strict=True) if kind is not None]
