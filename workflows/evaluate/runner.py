"""Running every configuration on every set."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from workflows.core.errors import InputError, UsageError
from workflows.core.settings import default_model
from workflows.evaluate.evaluation import Evaluation
from workflows.evaluate.kinds import SetKind, sets_in
from workflows.evaluate.scorer import EvalConfig, Figures, Record, Score
from workflows.extract.learnt import own_schema


@dataclass(frozen=True)
class LabelledSet:
    name: str
    source: Any
    """Its folder. For extraction it can also be whatever `learn` takes."""
    kind: SetKind
    cases: Sequence[Any]


@dataclass(frozen=True)
class EvalResult:
    """One configuration on all the sets of one kind."""

    kind: SetKind
    config: EvalConfig
    scores: dict[str, Score]

    @property
    def label(self) -> str:
        return self.config.label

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


def read_sets(paths: Sequence[Path], configs: Sequence[EvalConfig], limit: int | None) -> list[LabelledSet]:
    has_schema = any(one is not None for one in (configs[0].schema, configs[0].learnt_schema, configs[0].workflow))
    found = {inner.resolve(): (inner, kind) for path in paths for inner, kind in sets_in(path, has_schema)}
    names = [path.name for path in found]
    return [
        read_one(path.name if names.count(path.name) == 1 else os.fspath(source), source, kind, configs, limit)
        for path, (source, kind) in found.items()
    ]


def read_one(name: str, source: Any, kind: SetKind, configs: Sequence[EvalConfig], limit: int | None) -> LabelledSet:
    try:
        cases = [kind.scorer.read(source, replace(config, limit=limit)) for config in configs][-1][:limit]
    except InputError as error:
        raise UsageError(str(error)) from None
    if not cases:
        raise UsageError(f"{source if isinstance(source, Path) else f'The {name}'} has no cases.")
    return LabelledSet(name, source, kind, cases)


async def run_configs(
    sets: Sequence[LabelledSet], configs: Sequence[EvalConfig], on_case: Callable[[Record], None]
) -> list[EvalResult]:
    """The first configuration is the baseline of the others."""

    def note(one: LabelledSet, config: EvalConfig, record: Record) -> None:
        on_case({"set": one.name, "model": config.model, "prompts": config.prompts, **record})

    results: dict[tuple[SetKind, int], EvalResult] = {}
    for number, config in enumerate(configs):
        for one in sets:
            result = results.setdefault((one.kind, number), EvalResult(one.kind, config, {}))
            noting = replace(config, on_case=partial(note, one, config))
            score = result.scores[one.name] = await one.kind.scorer.run(one.source, one.cases, noting)
            if number and isinstance(score.details, Evaluation):
                score.details.baseline = results[one.kind, 0].scores[one.name].details
    return list(results.values())


def labelled_configs(configs: Sequence[EvalConfig]) -> list[EvalConfig]:
    """A learnt model lends its schema to the others. It takes no prompt, so beside another model it is given none."""
    schemas = [own_schema(config.model) for config in configs]
    takes_prompts = None in schemas or any(one.options.get("escalate_to") is not None for one in configs)
    kept: list[EvalConfig] = []
    for config, own in zip(configs, schemas, strict=True):
        if own is not None and takes_prompts and config.options.get("escalate_to") is None:
            if any(one.model is config.model for one in kept):
                continue
            config = replace(config, prompts=None, examples=False, options=config.options | {"instructions": None})
        kept.append(replace(config, learnt_schema=next(filter(None, schemas), None)))
    labels = [" + ".join(filter(None, parts)) for parts in zip(*_differences(kept), strict=True)] or [""] * len(kept)
    if len(set(labels)) < len(labels):  # Models that are objects can have the same name.
        labels = ["baseline", *labels[1:]]
    return [replace(config, label=label) for config, label in zip(kept, labels, strict=True)]


def _differences(configs: Sequence[EvalConfig]) -> list[list[str]]:
    """For each setting in which the configurations differ, the words for each one's."""
    has_prompts = any(config.prompts for config in configs)
    settings = [
        [_name_of(config.model) for config in configs],
        [os.fspath(config.prompts or "built-in" * has_prompts) for config in configs],
        ["examples" * (config.examples is not False) for config in configs],
        ["" if (one := config.options.get("escalate_to")) is None else _name_of(one) for config in configs],
    ]
    return [words for words in settings if len(set(words)) > 1]


def _name_of(llm: Any) -> str:
    if llm is None or isinstance(llm, str | os.PathLike):
        return default_model() if llm is None else str(os.fspath(llm))
    return str(getattr(getattr(llm, "metadata", None), "model_name", type(llm).__name__))
