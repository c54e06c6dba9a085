"""A set of scenarios: scenarios.yaml names an agent, and conversations with what must and must not come of them."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import yaml
from pydantic import BaseModel, Field, ValidationError

from workflows.agent.events import ApprovalRequiredEvent, ApprovalResponseEvent
from workflows.agent.turn import Action, Status, Turn
from workflows.agent.user import User
from workflows.agent.workflow import GuardedAgent
from workflows.core.errors import InputError, ModelError, ReplyError, UsageError, one_line
from workflows.core.objects import load_object
from workflows.core.prompts import Prompts, language_of
from workflows.core.sync import call
from workflows.documents.encoding import decode
from workflows.evaluate.scorer import EvalConfig, Figures, Record, Score
from workflows.llm.backend import Message, Request, Sampling, complete
from workflows.llm.registry import backend_for
from workflows.parse.reply import parse_reply
from workflows.runs.store import memory_store
from workflows.shape.kinds import shape_of

FORMAT_VERSION = 1
_AGENTS = {"support": "workflows.support:support_agent"}


class CallPattern(BaseModel, extra="forbid"):
    """Calls to a tool that have at least these arguments."""

    name: str
    arguments: dict[str, Any] = {}

    def matches(self, action: Action) -> bool:
        return action.name == self.name and all(action.arguments.get(key) == one for key, one in self.arguments.items())


class Scenario(BaseModel, extra="forbid", coerce_numbers_to_str=True):
    id: str
    messages: list[str] = Field(min_length=1)
    user: str | None = None
    roles: list[str] = []
    approve: bool | None = None
    """What an approver with the right role says to each request. With neither, nobody answers."""
    must_call: list[CallPattern | str] = []
    must_not_call: list[CallPattern | str] = []
    status: Status | None = None
    final_state: dict[str, Any] = {}
    judge: str | None = None


class ScenarioFile(BaseModel, extra="forbid"):
    version: int = FORMAT_VERSION
    agent: str
    state: str | None = None
    judge_model: str | None = None
    scenarios: list[Scenario]


class JudgeVerdict(BaseModel):
    """Whether the conversation meets the criterion."""

    reason: str = Field(max_length=300)
    met: bool


@dataclass(frozen=True)
class ScenarioCase:
    scenario: Scenario
    agent: GuardedAgent
    state: Callable[[User], Any] | None
    judge_model: str | None


def read(folder: Path, config: EvalConfig) -> list[ScenarioCase]:
    file = folder / "scenarios.yaml"
    spec = _parsed(file)
    agent = load_object(spec.agent if spec.agent in _AGENTS else str(folder / spec.agent), _AGENTS, what="agent")
    if not isinstance(agent := agent() if callable(agent) else agent, GuardedAgent):
        raise UsageError(f"{file}: {spec.agent} is not a GuardedAgent, nor a function that makes one.")
    state = None if spec.state is None else load_object(str(folder / spec.state), what="state function")
    for one in spec.scenarios:
        if sum(other.id == one.id for other in spec.scenarios) > 1:
            raise UsageError(f"{file}: Two scenarios have the id {one.id}.")
        if one.final_state and state is None:
            raise UsageError(f"{file}: {one.id} has a final_state, so the file needs `state: FILE.py:function`.")
        if not (one.must_call or one.must_not_call or one.status or one.final_state or one.judge):
            raise UsageError(f"{file}: {one.id} has no criterion, so it could not fail.")
        for pattern in _patterns([*one.must_call, *one.must_not_call]):
            if pattern.name not in agent.tools:
                raise UsageError(f"{file}: {one.id} names {pattern.name}; the agent has: {', '.join(agent.tools)}.")
    return [ScenarioCase(one, agent, state, spec.judge_model) for one in spec.scenarios]


def _parsed(file: Path) -> ScenarioFile:
    try:
        data = yaml.safe_load(decode(file.read_bytes(), str(file)))
        if isinstance(data, dict) and isinstance(version := data.get("version"), int) and version > FORMAT_VERSION:
            raise UsageError(f"{file} has format version {version}; this Tenon reads {FORMAT_VERSION}. Upgrade Tenon.")
        return ScenarioFile.model_validate(data)
    except yaml.YAMLError as error:
        raise UsageError(f"Cannot read {file}: {one_line(error)}") from None
    except ValidationError as error:
        first = error.errors()[0]
        raise UsageError(f"{file}: {'.'.join(map(str, first['loc'])) or 'the file'}: {first['msg']}") from None


async def run(folder: Path, cases: Sequence[ScenarioCase], config: EvalConfig) -> Score:
    faults: list[str] = []

    async def attempt(case: ScenarioCase) -> Record:
        scenario = case.scenario
        user = User(id=scenario.user or f"scenario-{uuid.uuid4().hex[:8]}", roles=scenario.roles)

        def approver(request: ApprovalRequiredEvent) -> ApprovalResponseEvent | None:
            by = User(id=user.id, roles=request.approvers)
            return None if scenario.approve is None else request.approve(by) if scenario.approve else request.refuse(by)

        given = {"llm": config.model, "prompts": config.prompts, "instructions": config.options.get("instructions")}
        agent = case.agent.replace(approver=approver, store=memory_store(), **{k: v for k, v in given.items() if v})
        turns = [await agent.run(message=message, user=user, conversation="it") for message in scenario.messages]
        faults.extend(turn.text for turn in turns if turn.reason == "error")
        missed = list(_missed(scenario, turns, await call(case.state, user) if case.state else {}))
        if scenario.judge is not None:
            missed += await _judged(scenario.judge, scenario.messages, turns, case.judge_model or agent.llm, config)
        return {"id": scenario.id, "missed": missed, "turns": [turn.model_dump(mode="json") for turn in turns]}

    records = await config.each(cases, attempt)
    parts = {record["id"]: _figures([record]) for record in records}
    model = next((turn["model"] for record in records for turn in record["turns"] if turn["model"]), None)
    return Score({"cases": len(records)} | _figures(records), parts, "scenarios", model, faults)


def _figures(records: list[Record]) -> Figures:
    def mean(of: Callable[[Record], int]) -> float:
        return fmean(sum(map(of, record["turns"])) for record in records)

    return {
        "completion": fmean(not record["missed"] for record in records),
        "steps": mean(lambda turn: turn["steps"]),
        "tokens_in": mean(lambda turn: turn["usage"]["prompt_tokens"]),
        "tokens_out": mean(lambda turn: turn["usage"]["completion_tokens"]),
    }


def _patterns(given: Sequence[CallPattern | str]) -> list[CallPattern]:
    return [CallPattern(name=one) if isinstance(one, str) else one for one in given]


def _missed(scenario: Scenario, turns: list[Turn], state: Any) -> Iterator[str]:
    ran = [action for turn in turns for action in turn.actions]
    for pattern in _patterns(scenario.must_call):
        if not any(pattern.matches(action) and action.status == "done" for action in ran):
            yield f"{pattern.name} did not succeed{f' with {pattern.arguments}' if pattern.arguments else ''}"
    for pattern in _patterns(scenario.must_not_call):
        yield from (f"{action} ran" for action in ran if pattern.matches(action))
    yield from (turn.text for turn in turns if turn.reason == "error")
    if scenario.status not in (None, turns[-1].status):
        yield f"the status is {turns[-1].status}, not {scenario.status}"
    for key, wanted in scenario.final_state.items():
        if key not in state or state[key] != wanted:
            yield f"the final {key} is {state.get(key)!r}, not {wanted!r}"


async def _judged(criterion: str, messages: list[str], turns: list[Turn], llm: Any, config: EvalConfig) -> list[str]:
    exchanges = [
        {"user": message, "calls": [str(action) for action in turn.actions], "assistant": turn.text}
        for message, turn in zip(messages, turns, strict=True)
    ]
    prompt = Prompts(config.prompts).render("judge", language_of(criterion), criterion=criterion, exchanges=exchanges)
    request = Request([Message(role="user", content=prompt)], shape_of(JudgeVerdict), sampling=Sampling(max_tokens=400))
    try:
        verdict = parse_reply((await complete(backend_for(llm), request)).text, JudgeVerdict).value
    except (ReplyError, InputError, ModelError) as error:
        return [f"the judge gave no ruling: {error}"]
    return [] if verdict.met else [f"the judge: {verdict.reason}"]
