"""Runs as text for a terminal."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

from workflows.core.pointer import to_json
from workflows.core.trace import StepRecord
from workflows.render.formatting import display_width
from workflows.runs.run_record import RunRecord

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def escape_controls(text: str) -> str:
    """`text` without the control characters by which it could steer a terminal."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def brief(value: Any, limit: int = 200) -> str:
    text = " ".join(escape_controls(value if isinstance(value, str) else to_json(value)).split())
    return text if len(text) <= limit else text[: limit - 1] + "…"


def local_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds).strftime("%Y-%m-%d %H:%M:%S")


def table(rows: Sequence[Sequence[str]]) -> str:
    """Aligned columns, in which a Chinese character takes two cells."""
    widths = [max(map(display_width, column)) for column in zip(*rows, strict=True)]
    padded = (
        [text + " " * (width - display_width(text)) for text, width in zip(row, widths, strict=True)] for row in rows
    )
    return "\n".join("  ".join(row).rstrip() for row in padded)


def run_lines(run: RunRecord, prompts: bool = False) -> Iterator[str]:
    usage = run.usage
    status = f"{run.status} ({run.outcome.reason})" if run.outcome and run.outcome.reason else run.status
    yield f"{run.id}  {run.workflow}  {status}  {local_time(run.started_at)}  {run.seconds:.2f} s"
    yield f"tokens: {usage.prompt_tokens} in ({usage.cached_tokens} cached), {usage.completion_tokens} out"
    if run.user:
        yield f"user: {brief(run.user)}"
    if run.rerun_of:
        yield f"rerun of: {run.rerun_of}"
    if run.resumed_from:
        yield f"resumed from: {run.resumed_from}"
    if run.resumed_as:
        yield f"resumed as: {run.resumed_as}"
    if not run.has_text:
        yield "Only timings were recorded."
    elif run.input:
        yield f"input: {brief({name: value for name, value in run.input.data.items() if value is not None}, 400)}"
    for number, step in enumerate(run.steps, 1):
        outcome = ", ".join(event.name for event in step.outputs) or step.status
        took = "from the record" if step.is_reused else f"{step.seconds:.2f} s"
        yield f"{number:>3}. {step.name}  {took}  {step.input.name} → {outcome}"
        yield from (f"       {line}" for line in _step_lines(step, run.has_text, prompts))
    if run.error:
        yield f"error: {brief(str(run.error), 600)}"
    elif run.has_text and (run.status == "done" or run.result is not None):
        is_extraction = isinstance(run.result, dict) and {"value", "sources"} <= run.result.keys()
        yield f"result: {brief(run.result['value'] if is_extraction else run.result, 2000)}"


def _step_lines(step: StepRecord, has_text: bool, prompts: bool) -> Iterator[str]:
    for call in step.calls:
        for message in call.messages if prompts else ():
            yield f"[{message.role}]"
            yield from (f"  {line}" for line in escape_controls(message.content).splitlines())
        said = brief(str(call.error), 600) if call.error else brief(call.reply or call.tool_calls or "", 2000)
        yield f"{call.model or 'model'}, {call.usage.completion_tokens} tokens{': ' if said else ''}{said}"
        if call.fault:
            yield f"not used: {call.fault.cause} {brief(call.fault.detail)}".rstrip()
    for action in step.actions:
        outcome = brief(str(action.error), 600) if action.error else brief(action.result) if has_text else "done"
        yield f"{brief(action.name)} {brief(action.arguments) if has_text else ''} → {outcome}"
    for inner in step.inner_runs:
        yield f"ran {brief(inner.workflow)} as {inner.id}: {inner.status}"
    for event in step.outputs:
        errors = event.data.get("errors")
        for error in errors if isinstance(errors, list) else ():
            yield f"invalid: {field_error(error)}"
    if step.error:
        yield brief(str(step.error), 600)


def field_error(error: Any) -> str:
    is_field = isinstance(error, dict) and error.keys() == {"pointer", "message"}
    return brief(": ".join(filter(None, [error["pointer"], error["message"]])) if is_field else error)
