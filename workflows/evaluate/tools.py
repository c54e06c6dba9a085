"""A set of single tool calls: cases.jsonl, each line with `messages`, `tools` and the `expected` calls."""

import re
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from pydantic import BaseModel, Field, ValidationError, field_validator

from workflows.core.errors import InputError, ModelError, ReplyError, UsageError
from workflows.core.prompts import Prompts
from workflows.engine.tool_prompt import inline_tools, with_system
from workflows.evaluate.scorer import EvalConfig, Figures, Record, Score, read_cases
from workflows.llm.backend import Message, Reply, Request, ToolSpec, complete
from workflows.llm.registry import backend_for
from workflows.parse.tool_reply import ParsedCall, check_call, read_calls

MAX_TOKENS = 320


class ExpectedCall(BaseModel):
    name: str
    arguments: dict[str, list[Any]] = {}
    """The accepted values of each argument. An empty string among them means that it may be left out."""


class ToolCase(BaseModel):
    id: Any
    kind: str = "all"
    messages: list[Message] = Field(min_length=1)
    tools: list[ToolSpec]
    expected: list[ExpectedCall]

    @field_validator("tools", mode="before")
    @classmethod
    def _unwrap(cls, tools: Any) -> Any:
        wrapped = isinstance(tools, list) and all(isinstance(one, dict) for one in tools)
        return [one.get("function", one) for one in tools] if wrapped else tools


def read(folder: Path, config: EvalConfig) -> list[ToolCase]:
    file, cases = folder / "cases.jsonl", []
    for number, fields in read_cases(file):
        try:
            cases.append(ToolCase.model_validate(fields))
        except ValidationError as error:
            first = error.errors()[0]
            raise UsageError(f"{file}, line {number}: {'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    return cases


async def run(folder: Path, cases: Sequence[ToolCase], config: EvalConfig) -> Score:
    records = await config.each(cases, lambda case: attempt(case, config))
    return score(records, [record["error"] for record in records if record.get("model_failed")])


async def attempt(case: ToolCase, config: EvalConfig) -> Record:
    backend = backend_for(config.model)
    sampling = (await backend.info()).sampling.model_copy(update={"max_tokens": MAX_TOKENS})
    instructions = config.options.get("instructions")
    messages = with_system(case.messages, instructions) if instructions else case.messages
    request = Request(messages, tools=case.tools, sampling=sampling)
    if config.prompts is not None:
        # The tool prompt is chosen inside a backend, so another can only be written into the messages.
        request = Request(inline_tools(messages, case.tools, Prompts(config.prompts)), sampling=sampling)
    try:
        return judge(case, await complete(backend, request))
    except (InputError, ModelError) as error:
        failure = {"right": False, "error": str(error), "model_failed": isinstance(error, ModelError)}
        return judge(case, Reply(text="")) | failure


def judge(case: ToolCase, reply: Reply) -> Record:
    """A reply that is cut off makes no call. One that is not, and holds a call that cannot run, is `invalid`."""
    calls: list[ParsedCall] = []
    error, tried = None, bool(reply.calls) or "<tool_call>" in reply.text
    try:
        if reply.finish == "stop":
            asked = [ParsedCall(call.name, call.arguments) for call in reply.calls] or read_calls(reply.text).calls
            tried = bool(asked)
            calls = [check_call(call.name, call.arguments, case.tools) for call in asked]
    except ReplyError as problem:
        error, tried = str(problem), bool(reply.text.strip())
    return {
        "id": case.id,
        "kind": case.kind,
        "needs_call": bool(case.expected),
        "reply": reply.text,
        "calls": [vars(call) for call in calls],
        "right": _all_paired(calls, case.expected) if case.expected else not tried,
        "invalid": tried and error is not None,
        "cut": reply.finish != "stop",
        "error": error,
        "usage": reply.usage.model_dump(),
        "model": reply.model,
    }


def score(records: list[Record], faults: list[str]) -> Score:
    def share(chosen: list[Record]) -> float | None:
        return fmean(record["right"] for record in chosen) if chosen else None

    def figures(chosen: list[Record]) -> Figures:
        return {
            "cases": len(chosen),
            "right_call": share([record for record in chosen if record["needs_call"]]),
            "right_no_call": share([record for record in chosen if not record["needs_call"]]),
            "invalid": sum(record["invalid"] for record in chosen),
            "cut": sum(record["cut"] for record in chosen),
            "tokens_in": fmean(record["usage"]["prompt_tokens"] for record in chosen),
            "tokens_out": fmean(record["usage"]["completion_tokens"] for record in chosen),
        }

    kinds = dict.fromkeys(record["kind"] for record in records)
    parts = {kind: figures([record for record in records if record["kind"] == kind]) for kind in kinds}
    model = next((record["model"] for record in records if record["model"]), None)
    return Score(figures(records) | {"completion": share(records)}, parts, "kinds", model, faults)


def _all_paired(calls: list[ParsedCall], expected: list[ExpectedCall]) -> bool:
    """Whether calls and expectations pair off, in any order."""
    partner: dict[int, ExpectedCall] = {}

    def place(wanted: ExpectedCall, tried: set[int]) -> bool:
        for index, call in enumerate(calls):
            if index not in tried and call.name == wanted.name and _fits(call.arguments, wanted.arguments):
                tried.add(index)
                if index not in partner or place(partner[index], tried):
                    partner[index] = wanted
                    return True
        return False

    return len(calls) == len(expected) and all(place(wanted, set()) for wanted in expected)


def _fits(arguments: dict[str, Any], accepted: dict[str, Any]) -> bool:
    options = {name: values if isinstance(values, list) else [values] for name, values in accepted.items()}
    return arguments.keys() <= options.keys() and all(
        any(_same(arguments[name], value) for value in values) if name in arguments else "" in values
        for name, values in options.items()
    )


def _same(value: Any, accepted: Any) -> bool:
    if isinstance(value, dict) and isinstance(accepted, dict):
        return _fits(value, accepted)
    if isinstance(value, list) and isinstance(accepted, list):
        return len(value) == len(accepted) and all(map(_same, value, accepted))
    if isinstance(value, str) and isinstance(accepted, str):
        return _loose(value) == _loose(accepted)
    return isinstance(value, bool) == isinstance(accepted, bool) and value == accepted


def _loose(text: str) -> str:
    return re.sub(r"[ ,./\-_*^]", "", text).lower()
