"""From what was recorded, the workflow that ran and the event that began it."""

import copy
import inspect
from typing import Any

from workflows import Workflow
from workflows.batch.own.workflow import make_workflow
from workflows.core.errors import InputError, UsageError
from workflows.extract.prompting.examples import read_examples
from workflows.extract.workflow import StructuredOutputWorkflow
from workflows.runs.run_record import RunRecord
from workflows.shape.kinds import ready_made_or, shape_of


def schema_in(options: dict[str, Any]) -> Any:
    """The recorded schema, or the ready-made class that it came from, whose validators it lacks."""
    if "schema" not in options:
        raise InputError("The item was queued by a workflow that records no schema. Give one with --schema.")
    return ready_made_or(options["schema"])


def extraction_workflow(options: dict[str, Any], changes: dict[str, Any]) -> Any:
    arguments = options | changes if "schema" in changes else options | changes | {"schema": schema_in(options)}
    if "schema" in changes and "examples" not in changes:
        arguments["examples"] = _that_fit(arguments.get("examples"), changes["schema"])
    return StructuredOutputWorkflow(**arguments)


def _that_fit(examples: Any, schema: Any) -> Any:
    """Examples of the old schema would be refused with the new one."""

    def fits(example: Any) -> bool:
        try:
            return bool(read_examples([example], shape_of(schema)))
        except UsageError:
            return False

    return list(filter(fits, examples)) if isinstance(examples, list) else examples


def rebuild(run: RunRecord, given: Any, changes: dict[str, Any]) -> tuple[Workflow, dict[str, Any]]:
    """The workflow, and its start event's fields. `given` is a workflow, its class, a function for one, or None.

    A workflow that is given is copied, so that the caller's own keeps its model, its recording and its attributes.
    """
    kind = given or _built_in(run)
    start = dict(run.input.data if run.input else {})
    if issubclass(kind if isinstance(kind, type) else type(kind), StructuredOutputWorkflow):
        for code in ("llm", "validators"):
            start.pop(code, None)  # The record has only their names.
        if kind is StructuredOutputWorkflow:
            options = {name: start.pop(name, value) for name, value in run.options.items()}
            return extraction_workflow(options, changes), start
    if changes and isinstance(kind, Workflow):
        raise UsageError(f"{min(changes)} cannot be changed in a workflow that has already been made.")
    takes = inspect.signature(kind).parameters if callable(kind) else ()
    arguments = {name: value for name, value in run.options.items() if name in takes} | changes
    return copy.copy(make_workflow(kind, arguments)), start


def _built_in(run: RunRecord) -> Any:
    """Only Tenon's own code is imported on a record's word."""
    if run.workflow == "support":
        from workflows.support.assistant import support_agent

        return support_agent
    if run.module == StructuredOutputWorkflow.__module__:
        return StructuredOutputWorkflow
    if run.module == "workflows.ask.workflow":
        from workflows.ask.workflow import AskWorkflow

        return AskWorkflow
    raise UsageError(f"A record does not hold the code of {run.workflow}. Name it, as --workflow FILE.py:name.")
