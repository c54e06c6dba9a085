"""Refusing what a user of StructuredOutputWorkflow cannot mean: an unknown keyword, or a step that races another."""

from collections.abc import Container, Iterable, Mapping
from itertools import combinations
from typing import Any

from workflows.core.errors import UsageError
from workflows.decorators import StepConfig, StepFunction
from workflows.extract.options import ExtractionOptions

KEYWORDS = ("schema", *ExtractionOptions.__annotations__)
_STEPS = ("read_input", "generate_json", "validate_json", "correct")


def check_keywords(given: Iterable[str], known: Container[str]) -> None:
    if unknown := [name for name in given if name not in known]:
        raise UsageError(f"There is no keyword {unknown[0]}=. There are text= and the options: {', '.join(KEYWORDS)}.")


def check_start(given: Mapping[str, Any], may_have_own_keywords: bool) -> None:
    """A subclass's steps may read keywords of their own, so those are refused only if the input is missing."""
    if "text" in given and "context" in given:
        raise UsageError("Give run() the input as text= or as context=, not both.")
    has_input = "text" in given or "context" in given
    if not (has_input and may_have_own_keywords):
        check_keywords(given, ("text", "context", "document", *KEYWORDS))


def check_steps(steps: Mapping[str, StepFunction[..., Any]]) -> None:
    """LlamaIndex gives an event to every step that takes it, and the first step to end the run wins."""
    for name in _STEPS:
        if name not in steps:
            raise UsageError(f"{name} is overridden without @step. Put that decorator on it.")
    for first, second in combinations(steps, 2):
        event = _shared_event(steps[first]._step_config, steps[second]._step_config)
        if event is None or (first not in _STEPS and second not in _STEPS):
            continue
        if first in _STEPS and second in _STEPS:
            raise UsageError(
                f"The steps {first} and {second} both take {event}, so they would race. read_input takes StartEvent, "
                "generate_json takes GenerationRequestedEvent, and correct takes ValidationFailedEvent."
            )
        own, added = (first, second) if first in _STEPS else (second, first)
        raise UsageError(
            f"The step {added} takes {event}, as {own} does, so the two would race. To check a value, give a function "
            f"of (value, text) as validators=[check]. To put a step before {own}, let it return an event of your own, "
            f"and override {own} to take that event."
        )


def _shared_event(first: StepConfig, second: StepConfig) -> str | None:
    for event in (*first.accepted_events, *second.accepted_events):
        if _takes(first, event) and _takes(second, event):
            return str(event.__name__)
    return None


def _takes(step: StepConfig, event: type) -> bool:
    if step.accept_event_subclasses:
        return issubclass(event, tuple(step.accepted_events))
    return event in step.accepted_events
