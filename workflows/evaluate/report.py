"""Results as tables, as JSON, and against thresholds."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from workflows.evaluate.evaluation import Evaluation, details_of, summary_of
from workflows.evaluate.runner import EvalResult
from workflows.evaluate.scorer import Score, figures_table

FORMAT_VERSION = 1


def as_json(results: Sequence[EvalResult], missed: list[str]) -> dict[str, Any]:
    listed = [
        {
            "kind": result.kind.name,
            "model": result.model,
            "prompts": result.config.prompts,
            "overall": result.overall,
            "sets": {name: _set_json(score) for name, score in result.scores.items()},
        }
        for result in results
    ]
    return {"version": FORMAT_VERSION, "results": listed, "missed": missed}


def as_text(results: Sequence[EvalResult]) -> str:
    """For each kind a table of its sets, any summaries and, where there is only one set, a table of its parts."""
    tables = []
    for kind in dict.fromkeys(result.kind for result in results):
        own = [result for result in results if result.kind == kind]
        first, *others = names = list(own[0].scores)
        rows = [(name, result.label, result.scores[name].figures) for name in names for result in own]
        tables.append(
            figures_table("set", rows + [("overall", result.label, result.overall) for result in own if others])
        )
        for name, evaluations in evaluations_of(own).items():
            titles = (", ".join(filter(None, [name * bool(others), result.label])) for result in own)
            tables += map(summary_of, evaluations, titles)
        parts = [(result.label, result.scores[first].parts) for result in own]
        if not others and (listed := dict.fromkeys(name for _, found in parts for name in found)):
            rows = [(name, label, found.get(name, {})) for name in listed for label, found in parts]
            tables.append(figures_table(own[0].scores[first].parts_name.removesuffix("s"), rows))
    return "\n\n".join(tables)


def missed_thresholds(results: Sequence[EvalResult], thresholds: Mapping[str, float]) -> Iterator[str]:
    """Each configuration's overall figures are held to each flag. A figure that could not be measured misses."""
    for flag, bound in thresholds.items():
        side, _, name = flag.removeprefix("--").replace("-", "_").partition("_")
        measured = [(result.label, result.overall[name]) for result in results if name in result.overall]
        for label, figure in measured or [("", None)]:
            who = f"{label}: " if label else ""
            if figure is None:
                yield f"{who}{name} could not be measured, so it misses {flag} {bound:g}."
            elif figure < bound if side == "min" else figure > bound:
                yield f"{who}{name} is {figure:.4g}, which misses {flag} {bound:g}."


def evaluations_of(results: Sequence[EvalResult]) -> dict[str, list[Evaluation]]:
    """For each extraction set, one for each configuration."""
    found: dict[str, list[Evaluation]] = {}
    for result in results:
        for name, score in result.scores.items():
            if isinstance(score.details, Evaluation):
                found.setdefault(name, []).append(score.details)
    return found


def _set_json(score: Score) -> dict[str, Any]:
    details = details_of(score.details) if isinstance(score.details, Evaluation) else {}
    return {**score.figures, score.parts_name: score.parts, **details}
