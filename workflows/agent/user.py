"""Who is asking."""

from pydantic import BaseModel, Field


class User(BaseModel, frozen=True, extra="forbid"):
    """The caller, as the calling code vouches for them. A tool's parameter of this type is filled in, unseen."""

    id: str = Field(min_length=1, max_length=200)
    roles: list[str] = []


ANONYMOUS = User(id="guest")
