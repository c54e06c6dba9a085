"""The user's own code: the lookup that fetches the asker's facts, and the rules. Neither can fail a run."""

import inspect
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

from workflows.agent.tools.execution import call_detached, run_tool
from workflows.agent.tools.tool import Tool, permits, tool
from workflows.agent.user import ANONYMOUS, User
from workflows.ask.state import AskState, Case
from workflows.core.errors import UsageError, one_line
from workflows.core.prompts import Prompts
from workflows.runs.actions import perform

Rule: TypeAlias = Callable[[Case], Any]
"""Returns what the asker should be told, as a sentence or a list of them, or None. It may be async."""

_OFFERED = ("question", "domain")


def lookup_tool(lookup: Tool | Callable[..., Any]) -> Tool:
    """A plain function takes the user first. It, or a tool, may also take `question` and `domain`."""
    if isinstance(lookup, Tool):
        if lookup.risk != "read":
            raise UsageError(f'The lookup {lookup.name} runs with no approval, so it must have risk="read".')
        if extra := set(lookup.signature.shape.json_schema.get("required", ())) - set(_OFFERED):
            raise UsageError(f"The lookup {lookup.name} can take user, question and domain, but not {min(extra)}.")
        return lookup
    if not callable(lookup):
        raise UsageError(f"lookup must be a function or a tool, not a {type(lookup).__name__}.")
    wanted = inspect.signature(lookup).parameters

    def fetch(user: User, question: str, domain: str) -> Any:
        return lookup(
            user, **{key: value for key, value in (("question", question), ("domain", domain)) if key in wanted}
        )

    return tool(fetch, risk="read", name=name if (name := _name(lookup)).isidentifier() else "lookup")


async def fetch_facts(lookup: Tool, state: AskState, prompts: Prompts) -> None:
    user = state.user
    offered = {"question": state.question, "domain": state.domain or ""}
    arguments = {
        key: offered[key] for key in _OFFERED if key in lookup.signature.shape.json_schema.get("properties", {})
    }

    async def fetch() -> dict[str, Any]:
        if user is None or user.id == ANONYMOUS.id:
            return {"problem": "no user was named"}
        if not permits(lookup, user):
            return {"problem": "the user may not use it"}
        outcome = await run_tool(lookup, arguments, user, "")
        if outcome.status != "done":
            return {"problem": f"{outcome.cause}: {outcome.detail}"}
        return {"problem": "it found nothing"} if outcome.result is None else {"facts": outcome.result}

    result = await perform(lookup.name, arguments, fetch, repeatable=True)
    if "problem" in result:
        state.unchecked.append(prompts.render("ask_no_facts", state.language, name=lookup.name).strip())
    else:
        state.facts = result["facts"] if isinstance(result["facts"], dict) else {lookup.name: result["facts"]}
    state.note("fetch_facts", "consulted", lookup.name, **result)


async def cross_check(rules: Sequence[Rule], state: AskState, prompts: Prompts) -> None:
    for rule in rules:
        result = await perform(f"rule {_name(rule)}", None, partial(_apply, rule, state.for_rules()), repeatable=True)
        if "problem" in result:
            state.unchecked.append(prompts.render("ask_no_rule", state.language, name=_name(rule)).strip())
        state.findings += result.get("findings", [])
        state.note("cross_check", "consulted", _name(rule), **result)


async def _apply(rule: Rule, case: Case) -> dict[str, Any]:
    try:
        found = await call_detached(partial(rule, case), inspect.iscoroutinefunction(rule))
    except Exception as error:
        return {"problem": f"{type(error).__name__}: {one_line(error)}"}
    findings = [] if found is None else found if isinstance(found, list | tuple) else [found]
    if not all(isinstance(finding, str) for finding in findings):
        return {"problem": f"it returned a {type(found).__name__}, not a sentence or None"}
    return {"findings": list(filter(None, findings))}


def _name(function: Any) -> str:
    inner = getattr(function, "func", function)
    return str(getattr(inner, "__name__", type(inner).__name__))
