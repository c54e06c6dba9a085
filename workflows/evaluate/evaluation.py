"""Evaluation: one model's results on labelled cases, with their figures."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from workflows.core import scores
from workflows.core.records import Usage
from workflows.core.scores import Counts
from workflows.evaluate import page
from workflows.evaluate.intervals import Interval, f1_change_interval, intervals_of
from workflows.evaluate.mistakes import ScoredCase
from workflows.evaluate.scorer import Figures, figures_table
from workflows.learn import thresholds
from workflows.learn.thresholds import JudgedRow, OperatingPoint, ThresholdSuggestion
from workflows.render.environment import stream, write_page

_LEAST_CHANGES = 6  # With fewer, even changes that all go one way can be chance.


@dataclass(frozen=True)
class Comparison:
    """What changed from a baseline. Each pair is one case, before and after."""

    f1_change: float
    interval: Interval
    better: list[tuple[ScoredCase, ScoredCase]] = field(repr=False)
    worse: list[tuple[ScoredCase, ScoredCase]] = field(repr=False)

    @property
    def is_significant(self) -> bool:
        return len(self.better) + len(self.worse) >= _LEAST_CHANGES and self.interval[0] * self.interval[1] > 0


@dataclass(repr=False)
class Evaluation:
    """The result of `evaluate`. It prints as a summary and a table, and `save` writes its page."""

    name: str
    """The model, and how it was prompted where that tells it from the baseline."""
    cases: list[ScoredCase]
    """Each has `id`, `text`, `expected`, the model's `result` or an `error`, `is_right` and `mistakes`."""
    _seconds: float
    _invented: int
    _choices: dict[str, list[Any]]
    _wanted_precision: float | None
    """None for a cascade or a user's workflow, in which another threshold would change the results themselves."""
    _single_fields: Mapping[str, float] = field(default_factory=dict)
    """The fields that have thresholds of their own. The suggested one is for the others."""
    _learnt_threshold: float | None = field(default=None, kw_only=True)
    """A learnt model's default for those others."""
    _waiting: int | None = field(default=None, kw_only=True)
    """For a user's workflow: how many of its runs stopped to ask a person."""
    baseline: "Evaluation | None" = None
    """The model that this one is compared with, on the same cases."""

    @cached_property
    def figures(self) -> Figures:
        """Every figure by its name, such as "f1" or "row_accuracy". One that cannot be measured is None."""
        count, results = len(self.cases), [case.result for case in self.cases]
        usage = sum((result.usage for result in results), Usage())
        shares = {}
        if self._waiting is not None:
            shares["review"] = sum(result.needs_review for result in results) / count
            shares["waiting"] = self._waiting / count
        elif self._wanted_precision is None:
            shares["escalated"] = sum(result.escalated_from is not None for result in results) / count
        return {
            "cases": count,
            "valid": sum(case.error is None for case in self.cases) / count,
            **sum(self._totals, Counts()).figures(),
            "row_accuracy": sum(case.is_right for case in self.cases) / count,
            "invented": self._invented,
            "auroc": scores.auroc(sample for case in self.cases for sample in case.samples),
            **shares,
            "attempts": sum(result.attempts for result in results) / count,
            "tokens_in": usage.prompt_tokens / count,
            "tokens_out": usage.completion_tokens / count,
            "texts_per_second": count / self._seconds,
        }

    @property
    def f1(self) -> float | None:
        """Micro F1 over all values. It is None if no value was expected or found."""
        return self.figures["f1"]

    @property
    def row_accuracy(self) -> float:
        """The share of cases in which every field is right."""
        return self.figures["row_accuracy"] or 0.0

    @cached_property
    def intervals(self) -> dict[str, Interval]:
        """The 95% confidence intervals of "precision", "recall", "f1" and "row_accuracy"."""
        rows = scores.wilson_interval(sum(case.is_right for case in self.cases), len(self.cases))
        return intervals_of(self._totals) | {"row_accuracy": rows}

    @cached_property
    def fields(self) -> dict[str, Figures]:
        """For each field, how many values were expected and found, and their precision, recall and F1."""
        counts = scores.by_field(case.counts for case in self.cases)
        return {name: {"expected": one.expected, "found": one.found, **one.figures()} for name, one in counts.items()}

    @property
    def min_confidence(self) -> float | None:
        """The threshold at which the wanted share of rows is wholly right. None if the cases support none."""
        return self._suggestion.point.min_confidence if self._suggestion and self._suggestion.point else None

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write one HTML page that needs no network, and return its path. It holds the texts of the wrong cases."""
        return write_evaluations({"": [self] if self.baseline is None else [self.baseline, self]}, path)

    def __str__(self) -> str:
        shown = [self] if self.baseline is None else [self.baseline, self]
        names = dict.fromkeys(name for one in shown for name in one.fields)
        rows = [(name, one.name * (len(shown) > 1), one.fields.get(name, {})) for name in names for one in shown]
        return "\n\n".join(
            [*(summary_of(one, one.name) for one in shown), *([figures_table("field", rows)] if rows else [])]
        )

    def __repr__(self) -> str:
        f1 = "-" if self.f1 is None else f"{self.f1:.3f}"
        return f"<Evaluation of {self.name} on {len(self.cases):,} cases: F1 {f1}>"

    @cached_property
    def _totals(self) -> list[Counts]:
        return [case.total for case in self.cases]

    @cached_property
    def _rows(self) -> list[JudgedRow]:
        return [thresholds.judged_row(case.result, case.counts, self._single_fields) for case in self.cases]

    @cached_property
    def _curve(self) -> list[OperatingPoint]:
        return thresholds.review_curve(self._rows)

    @cached_property
    def _suggestion(self) -> ThresholdSuggestion | None:
        if self._wanted_precision is None:
            return None
        return thresholds.suggest_threshold(self._rows, self._wanted_precision)

    @cached_property
    def _comparison(self) -> Comparison | None:
        if self.baseline is None:
            return None
        both = list(zip(self.baseline.cases, self.cases, strict=True))
        return Comparison(
            (self.f1 or 0) - (self.baseline.f1 or 0),
            f1_change_interval(self.baseline._totals, self._totals),
            better=[(old, new) for old, new in both if _errors(new) < _errors(old)],
            worse=[(old, new) for old, new in both if _errors(new) > _errors(old)],
        )


def _errors(case: ScoredCase) -> tuple[int, bool]:
    return case.total.found + case.total.expected - 2 * case.total.right, case.error is not None


def summary_of(evaluation: Evaluation, title: str = "") -> str:
    """What a table of figures does not say: their intervals, the kinds of mistake, a threshold and any change."""
    lines = [
        f"{words} {evaluation.figures[name]:.3f} (95% interval: {interval[0]:.3f} to {interval[1]:.3f})."
        for name, words in (("f1", "F1 is"), ("row_accuracy", "Whole-row accuracy is"))
        if (interval := evaluation.intervals.get(name))
    ]
    if kinds := page.mistake_counts(evaluation.cases, "kind"):
        lines.append(f"Mistakes: {', '.join(f'{count:,} {kind}' for kind, count in kinds.items())}.")
    if (share := evaluation.figures.get("escalated")) is not None:
        lines.append(f"{share:.0%} of the cases went to the larger model.")
    if waiting := evaluation.figures.get("waiting"):
        lines.append(
            f"{evaluation.figures['review']:.0%} of the cases went to a person. In {waiting:.0%} the run stopped to "
            "ask, so their values count as missing."
        )
    if (own := evaluation._learnt_threshold) is not None:
        passing = [row.is_right for row in evaluation._rows if row.confidence is not None and row.confidence >= own]
        lines.append(
            f"At the model's own threshold of {own:g}, {len(passing):,} of {len(evaluation.cases):,} rows pass, "
            f"and {sum(passing):,} of those are right in every field."
        )
    lines += [evaluation._suggestion.message] if evaluation._suggestion else []
    if evaluation.baseline and (change := evaluation._comparison):
        lines.append(
            f"Against {evaluation.baseline.name}, F1 changes by {change.f1_change:+.3f} (95% interval: "
            f"{change.interval[0]:+.3f} to {change.interval[1]:+.3f})"
            + ("." if change.is_significant else ", which may be chance.")
            + f" Cases that are better: {len(change.better):,}; worse: {len(change.worse):,}."
        )
    return "\n  ".join([f"{title}:", *lines]) if title else "\n".join(lines)


def details_of(evaluation: Evaluation) -> dict[str, Any]:
    """The same as JSON data."""
    suggestion, change = evaluation._suggestion, evaluation._comparison
    return {
        "intervals": evaluation.intervals,
        "mistakes": page.mistake_counts(evaluation.cases, "kind"),
        "threshold": suggestion and asdict(suggestion),
        "change": change
        and {
            "f1": change.f1_change,
            "interval": change.interval,
            "is_significant": change.is_significant,
            "better": [case.id for case, _ in change.better],
            "worse": [case.id for case, _ in change.worse],
        },
    }


def write_evaluations(sets: Mapping[str, Sequence[Evaluation]], path: str | os.PathLike[str]) -> Path:
    """One page for each set's evaluations, of which the first is the baseline."""
    views = {
        name: [
            {"evaluation": one, "curve": one._curve, "suggestion": one._suggestion, "change": one._comparison}
            | {"number": number, "confusions": page.confusions(one.cases, one._choices)}
            for number, one in enumerate(evaluations)
        ]
        for name, evaluations in sets.items()
    }
    return write_page(stream("evaluation.html", sets=views, page=page), path)
