"""What can be asked, by whom, and about which day."""

from datetime import date, datetime

from pydantic import BaseModel, ValidationError

from workflows.agent.user import User
from workflows.core.errors import InputError, UsageError

MAX_QUESTION_CHARACTERS = 2000


def checked_question(question: object) -> str:
    if not isinstance(question, str):
        raise InputError(f"The question must be text, not a {type(question).__name__}.")
    if not question.strip():
        raise InputError("The question is empty.")
    if len(question) > MAX_QUESTION_CHARACTERS:
        raise InputError(f"The question has {len(question):,} characters; the limit is {MAX_QUESTION_CHARACTERS:,}.")
    return question.strip().encode(errors="replace").decode()


class Asker(BaseModel):
    user: User | None
    on: date | None

    @property
    def roles(self) -> list[str]:
        return list(self.user.roles) if self.user else []


def checked_asker(user: object, on: object) -> Asker:
    try:
        return Asker.model_validate({"user": user, "on": on.date() if isinstance(on, datetime) else on})
    except ValidationError as error:
        first = error.errors()[0]
        raise UsageError(f"{first['loc'][0]}: {first['msg']}.") from None
