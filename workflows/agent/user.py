"""Who is asking."""

from pydantic import BaseModel, Field


class User(BaseModel, frozen=True, extra="forbid"):
    """A person who talks to an agent or approves its calls. Your code must authenticate them.

    If a tool has a parameter of this type, Tenon passes the caller, and the model does not see the parameter.
    """

    id: str = Field(min_length=1, max_length=200)
    roles: list[str] = []


ANONYMOUS = User(id="guest")
