"""An index as an agent's tool."""

import os
from typing import Any

from workflows.agent.tools.errors import ToolError
from workflows.agent.tools.tool import Tool, tool
from workflows.agent.user import User
from workflows.ask.api import run_question
from workflows.ask.index.index import Index
from workflows.ask.workflow import AskWorkflow
from workflows.core.errors import InputError

_CITED = {"text", "document", "number", "page", "version", "effective"}


def policy_tool(index: Index | str | os.PathLike[str] | None = None, *, timeout: float = 300, **options: Any) -> Tool:
    """The tool `ask_policy`, which gives quotes for the agent to word. See AskWorkflow for `options`.

    It searches as the agent's user, and its results are never cached, since they differ by user and by day.
    """
    workflow = AskWorkflow(index, **{"quotes_only": True, **options})
    workflow.index._corpus()  # A missing index is refused now, not in a conversation.

    async def ask_policy(question: str, user: User) -> dict[str, Any]:
        try:
            answer = await run_question(workflow, question, user)
        except InputError as error:
            raise ToolError(str(error)) from None
        quotes = [
            {**quote.model_dump(mode="json", include=_CITED, exclude_none=True), "number": quote.label}
            for quote in answer.quotes
        ]
        said = answer.text.removeprefix("\n".join(quote.text for quote in answer.quotes)).strip()
        return {"answered": answer.answered, "quotes": quotes} | ({"note": said} if said else {})

    description = workflow.prompts.render("ask_tool", "en").strip()
    return tool(ask_policy, risk="read", description=description, timeout=timeout, tries=1)
