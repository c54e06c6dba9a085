"""Running every configuration on every set."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from workflows.core.errors import InputError, UsageError
from workflows.evaluate.kinds import SetKind, sets_in
from workflows.evaluate.scorer import EvalConfig, Figures, Record, Score


@dataclass(frozen=True)
class LabelledSet:
    name: str
    folder: Path
    kind: SetKind
    cases: Sequence[Any]


@dataclass(frozen=True)
class EvalResult:
    """One configuration on all the sets of one kind. `label` tells it from the other configurations."""

    kind: SetKind
    config: EvalConfig
    label: str
    scores: dict[str, Score]

    @property
    def model(self) -> str | None:
        return next((score.model for score in self.scores.values() if score.model), self.config.model)

    @property
    def overall(self) -> Figures:
        scores = list(self.scores.values())
        if len(scores) == 1:
            return scores[0].figures
        figures: Figures = {}
        for name in dict.fromkeys(name for score in scores for name in score.figures):
            known = [figure for score in scores if (figure := score.figures.get(name)) is not None]
            combine = sum if all(isinstance(figure, int) for figure in known) else fmean
            figures[name] = combine(known) if known else None
        pool = getattr(self.kind.scorer, "pool", None)
        return figures | pool(scores) if pool else figures


def read_sets(folders: Sequence[Path], configs: Sequence[EvalConfig], limit: int | None) -> list[LabelledSet]:
    found = {inner.resolve(): (inner, kind) for folder in folders for inner, kind in sets_in(folder)}
    names = [path.name for path in found]
    sets = []
    for path, (folder, kind) in found.items():
        try:
            cases = [kind.scorer.read(folder, config) for config in configs][-1][:limit]
        except InputError as error:
            raise UsageError(str(error)) from None
        if not cases:
            raise UsageError(f"{folder} has no cases.")
        sets.append(LabelledSet(path.name if names.count(path.name) == 1 else os.fspath(folder), folder, kind, cases))
    return sets


async def run_configs(
    sets: Sequence[LabelledSet], configs: Sequence[EvalConfig], on_case: Callable[[Record], None]
) -> list[EvalResult]:
    def note(one: LabelledSet, config: EvalConfig, record: Record) -> None:
        on_case({"set": one.name, "model": config.model, "prompts": config.prompts, **record})

    results: dict[tuple[SetKind, int], EvalResult] = {}
    for number, config in enumerate(configs):
        for one in sets:
            result = results.setdefault((one.kind, number), EvalResult(one.kind, config, _label(config, configs), {}))
            noting = replace(config, on_case=partial(note, one, config))
            result.scores[one.name] = await one.kind.scorer.run(one.folder, one.cases, noting)
    return list(results.values())


def _label(config: EvalConfig, configs: Sequence[EvalConfig]) -> str:
    model = [str(config.model)] if any(other.model != config.model for other in configs) else []
    prompts = [config.prompts or "built-in"] if any(other.prompts != config.prompts for other in configs) else []
    return " + ".join(model + prompts)
