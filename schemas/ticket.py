from typing import Literal

from pydantic import BaseModel, Field

from .quoted import Verbatim


class TicketInfo(BaseModel):
    """A customer-support ticket."""

    title: str = Field(min_length=1, max_length=120, description="The problem in one line, in the customer's language")
    category: Literal["shipping", "refund", "quality", "other"] = Field(description="What the problem is about")
    urgency: int = Field(ge=1, le=5, description="1 can wait, 5 needs action at once")
    customer_id: Verbatim | None = Field(default=None, description="The customer's id, if the text gives one")
    action: str = Field(min_length=1, max_length=300, description="What support should do next, in one sentence")
