"""`support`, or `FILE.py:agent` → the agent."""

from typing import TYPE_CHECKING, Any

from workflows.core.errors import UsageError
from workflows.core.objects import load_object

if TYPE_CHECKING:
    from workflows.agent.workflow import GuardedAgent

NAMES = {"support": "workflows.support:support_agent"}


def load_agent(argument: str, model: str | None, **options: Any) -> "GuardedAgent":
    """A function that makes one is called with `options`. `model` replaces the agent's own."""
    from workflows.agent.workflow import GuardedAgent

    found = load_object(argument, NAMES, what="agent")
    try:
        agent = found(**options) if callable(found) else found
    except TypeError as error:
        raise UsageError(f"{argument} must make a GuardedAgent when called with no arguments: {error}.") from None
    if not isinstance(agent, GuardedAgent):
        raise UsageError(f"{argument} is a {type(agent).__name__}, not a GuardedAgent.")
    return agent.replace(llm=model) if model else agent
