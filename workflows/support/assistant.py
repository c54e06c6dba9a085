"""The support assistant: answer from the caller's own orders, then fill a ticket for a person to confirm."""

import os
from collections.abc import Iterable, Sequence
from typing import Annotated, Any

from pydantic import Field

from workflows.agent.conversation.memory import StoreLike
from workflows.agent.tools.errors import ToolError
from workflows.agent.tools.signature import IdempotencyKey, signature_from
from workflows.agent.tools.tool import Tool, tool
from workflows.agent.user import User
from workflows.agent.workflow import GuardedAgent
from workflows.core.prompts import Language, Prompts
from workflows.runs.errors import StoreError
from workflows.schemas import TicketInfo, Verbatim
from workflows.support.orders import Orders
from workflows.support.tickets import Tickets

_MAX_TOKENS = 600
_OrderId = Annotated[Verbatim | None, Field(description="The order number")]


def support_agent(
    orders: str | os.PathLike[str] | None = None,
    *,
    tickets: StoreLike = None,
    index: Any = None,
    approvers: Sequence[str] | None = None,
    tools: Iterable[Any] = (),
    **options: Any,
) -> GuardedAgent:
    """Make the support assistant, which answers from a customer's orders and drafts tickets.

    `orders` is a SQLite file; without it, sample data is used. Other options go to GuardedAgent.
    The customer confirms each ticket, unless `approvers` names the roles that do. With `index`, a policy index
    or its folder, the assistant also answers from those documents. `tools` adds any others.
    """
    order_book, prompts = Orders(orders), Prompts(options.get("prompts"))
    ticket_book = Tickets(tickets or options.get("store"))

    @tool(risk="read")
    def query_order(user: User, order_id: _OrderId = None) -> list[dict[str, Any]]:
        """Get the status, item and price of an order. With no order_id, list all of the customer's orders."""
        found = order_book.of(user.id, order_id)
        if not found and order_id is not None:
            # Another customer's order gets the same answer as one that does not exist.
            raise ToolError(prompts.render("support_no_order", "en", order_id=order_id).strip())
        return found

    # A ticket's fields are checked by TicketInfo; whose ticket it is, is never the model's or an editor's to say.
    def create_ticket(user: User, key: IdempotencyKey, **fields: Any) -> dict[str, int]:
        """Open a support ticket."""
        try:
            return {"ticket_id": ticket_book.add(TicketInfo(**fields, customer_id=user.id), key).id}
        except StoreError as error:
            raise ToolError(str(error), retry=True) from None

    if index is not None:
        from workflows.ask.tool import policy_tool

        tools = [policy_tool(index, llm=options.get("llm")), *tools]

    def instructions(language: Language) -> str:
        return prompts.render("support", language, has_policies=index is not None).strip()

    fields = {name: (info.annotation, info) for name, info in TicketInfo.model_fields.items() if name != "customer_id"}
    signature = signature_from("create_ticket", fields | {"user": (User, ...), "key": (IdempotencyKey, ...)})
    bare = Tool(create_ticket, signature, "create_ticket", create_ticket.__doc__ or "")
    return GuardedAgent(
        [query_order, *tools],
        **{"instructions": instructions, "workflow_name": "support", "max_tokens": _MAX_TOKENS, **options},
        output=TicketInfo | None,
        output_to=tool(bare, risk="submit", approvers=approvers, idempotent=True),
    )
