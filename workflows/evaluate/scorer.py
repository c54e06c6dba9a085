"""What a kind of set is given, an EvalConfig, and what it gives back, a Score."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from workflows.batch.inputs import ReadOptions
from workflows.core.sync import CONCURRENCY, map_concurrently
from workflows.documents.jsonl import read_jsonl
from workflows.extract.options import ExtractionOptions
from workflows.runs.text import table

Figures: TypeAlias = dict[str, float | None]
"""By name. An int is a count, which adds up over sets; a float is averaged; None could not be measured."""

Case = TypeVar("Case")
Record: TypeAlias = dict[str, Any]


@dataclass(frozen=True)
class EvalConfig:
    """One model with one folder of prompts, and the command's other settings."""

    model: Any = None
    workflow: Any = None
    """A workflow of the user's own, in place of extraction."""
    prompts: str | None = None
    examples: Any = False
    """What `extract` takes, or True for each set's own."""
    options: ExtractionOptions = field(default_factory=ExtractionOptions)
    """Those that were given. A kind of set takes the ones that it has a use for."""
    schema: Any = None
    """In place of each set's own."""
    learnt_schema: Any = None
    """That of a learnt model, for cases that come with none."""
    reading: ReadOptions = field(default_factory=ReadOptions)
    loose: bool = False
    precision: float = 0.95
    limit: int | None = None
    """Only so many cases will be used, so the files of the others need not be read."""
    label: str = ""
    """What tells it from the other configurations."""
    on_case: Callable[[Record], object] = lambda record: None

    async def each(
        self, cases: Sequence[Case], attempt: Callable[[Case], Awaitable[Record]], at_once: int = CONCURRENCY
    ) -> list[Record]:
        """Each case's record, in order. A record is JSON, and is saved as it comes. An exception stops them all."""

        async def saved(case: Case) -> Record:
            self.on_case(record := await attempt(case))
            return record

        return await map_concurrently(saved, cases, at_once)


@dataclass(frozen=True)
class Score:
    figures: Figures
    parts: dict[str, Figures] = field(default_factory=dict)
    """The figures of each field, or of each kind of case."""
    parts_name: str = "fields"
    model: str | None = None
    """The model that answered."""
    faults: list[str] = field(default_factory=list)
    """For each case that the model's server failed, why. Such figures do not measure the model."""
    details: Any = None
    """Whatever the kind's `pool` needs. For extraction it is the Evaluation."""


def read_cases(file: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each line's number and its fields, with the keys in lower case. `id` defaults to the number."""
    for number, line in read_jsonl(file):
        fields = line.items() if isinstance(line, dict) else ()
        yield number, {"id": number} | {key.strip().lower(): value for key, value in fields}


def figures_table(heading: str, rows: list[tuple[str, str, Figures]]) -> str:
    """Each row has a name, a configuration's label, and figures."""
    names = list(dict.fromkeys(name for _, _, figures in rows for name in figures))
    lines = [[heading, "with", *names]]
    lines += [[name, label, *(_shown(figures.get(column)) for column in names)] for name, label, figures in rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return table([[*line[: 2 if rows[0][1] else 1], *map(str.rjust, line[2:], widths[2:])] for line in lines])


def _shown(figure: float | None) -> str:
    if figure is None:
        return "-"
    return str(figure) if isinstance(figure, int) else f"{figure:.3f}" if figure < 10 else f"{figure:.0f}"
