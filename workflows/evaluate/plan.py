"""Running every trial on every set."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from workflows.core.errors import InputError, UsageError
from workflows.evaluate.kinds import Kind, sets_in
from workflows.evaluate.trial import Figures, Record, Score, Trial


@dataclass(frozen=True)
class LabelledSet:
    name: str
    folder: Path
    kind: Kind
    cases: Sequence[Any]


@dataclass(frozen=True)
class Result:
    """One trial on all the sets of one kind. `label` tells it from the other trials."""

    kind: Kind
    trial: Trial
    label: str
    scores: dict[str, Score]

    @property
    def model(self) -> str | None:
        return next((score.model for score in self.scores.values() if score.model), self.trial.model)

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


def read_sets(folders: Sequence[Path], trials: Sequence[Trial], limit: int | None) -> list[LabelledSet]:
    found = {inner.resolve(): (inner, kind) for folder in folders for inner, kind in sets_in(folder)}
    names = [path.name for path in found]
    sets = []
    for path, (folder, kind) in found.items():
        try:
            cases = [kind.scorer.read(folder, trial) for trial in trials][-1][:limit]
        except InputError as error:
            raise UsageError(str(error)) from None
        if not cases:
            raise UsageError(f"{folder} has no cases.")
        sets.append(LabelledSet(path.name if names.count(path.name) == 1 else os.fspath(folder), folder, kind, cases))
    return sets


async def run_trials(
    sets: Sequence[LabelledSet], trials: Sequence[Trial], on_case: Callable[[Record], None]
) -> list[Result]:
    def note(one: LabelledSet, trial: Trial, record: Record) -> None:
        on_case({"set": one.name, "model": trial.model, "prompts": trial.prompts, **record})

    results: dict[tuple[Kind, int], Result] = {}
    for number, trial in enumerate(trials):
        for one in sets:
            result = results.setdefault((one.kind, number), Result(one.kind, trial, _label(trial, trials), {}))
            noting = replace(trial, on_case=partial(note, one, trial))
            result.scores[one.name] = await one.kind.scorer.run(one.folder, one.cases, noting)
    return list(results.values())


def _label(trial: Trial, trials: Sequence[Trial]) -> str:
    model = [str(trial.model)] if any(other.model != trial.model for other in trials) else []
    prompts = [trial.prompts or "built-in"] if any(other.prompts != trial.prompts for other in trials) else []
    return " + ".join(model + prompts)
