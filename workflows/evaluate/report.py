"""Results as tables, as JSON, and against thresholds."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from workflows.evaluate.runner import EvalResult
from workflows.evaluate.scorer import Figures
from workflows.runs.text import table

FORMAT_VERSION = 1


def as_json(results: Sequence[EvalResult], missed: list[str]) -> dict[str, Any]:
    listed = [
        {
            "kind": result.kind.name,
            "model": result.model,
            "prompts": result.config.prompts,
            "overall": result.overall,
            "sets": {name: {**score.figures, score.parts_name: score.parts} for name, score in result.scores.items()},
        }
        for result in results
    ]
    return {"version": FORMAT_VERSION, "results": listed, "missed": missed}


def as_text(results: Sequence[EvalResult]) -> str:
    """For each kind a table of its sets and, where there is only one set, a table of that set's parts."""
    tables = []
    for kind in dict.fromkeys(result.kind for result in results):
        own = [result for result in results if result.kind == kind]
        first, *others = names = list(own[0].scores)
        rows = [(name, result.label, result.scores[name].figures) for name in names for result in own]
        tables.append(_table("set", rows + [("overall", result.label, result.overall) for result in own if others]))
        parts = [(result.label, result.scores[first].parts) for result in own]
        if not others and (listed := dict.fromkeys(name for _, found in parts for name in found)):
            rows = [(name, label, found.get(name, {})) for name in listed for label, found in parts]
            tables.append(_table(own[0].scores[first].parts_name.removesuffix("s"), rows))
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


def _table(heading: str, rows: list[tuple[str, str, Figures]]) -> str:
    names = list(dict.fromkeys(name for _, _, figures in rows for name in figures))
    lines = [[heading, "with", *names]]
    lines += [[name, label, *(_shown(figures.get(column)) for column in names)] for name, label, figures in rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return table([[*line[: 2 if rows[0][1] else 1], *map(str.rjust, line[2:], widths[2:])] for line in lines])


def _shown(figure: float | None) -> str:
    if figure is None:
        return "-"
    return str(figure) if isinstance(figure, int) else f"{figure:.3f}" if figure < 10 else f"{figure:.0f}"
