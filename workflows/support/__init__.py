"""A ready-made customer-support assistant, and the tickets that it stores."""

from typing import TYPE_CHECKING

from workflows.core.lazy import lazy_names

if TYPE_CHECKING:
    from workflows.support.assistant import support_agent
    from workflows.support.tickets import Ticket, Tickets
else:
    __getattr__ = lazy_names(__name__, {"Ticket": ".tickets", "Tickets": ".tickets", "support_agent": ".assistant"})

__all__ = ["Ticket", "Tickets", "support_agent"]
