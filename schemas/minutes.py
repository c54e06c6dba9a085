import datetime
from typing import Annotated, Self

from pydantic import BaseModel, BeforeValidator, Field, ValidationInfo, model_validator
from pydantic.json_schema import SkipJsonSchema

from .dates import due_date, stated_date
from .verbatim import Verbatim


class ActionItem(BaseModel):
    task: str = Field(min_length=1, max_length=300, description="要做的事 (what is to be done)")
    owner: Verbatim | None = Field(description="负责人 (who is to do it)")
    deadline: Verbatim | None = Field(description="期限，照原文 (by when, in the text's words)")
    # Hidden from the model, and whatever is given for it is dropped: MeetingMinutes works it out from `deadline`.
    due: SkipJsonSchema[Annotated[datetime.date | None, BeforeValidator(lambda _: None)]] = None


class MeetingMinutes(BaseModel):
    """会议纪要 (the minutes of a meeting)"""

    date: Verbatim | None = Field(description="会议日期，照原文 (the meeting's date, in the text's words)")
    attendees: list[Verbatim] = Field(description="参会人姓名 (the name of each person present)")
    decisions: list[Annotated[str, Field(min_length=1, max_length=300)]] = Field(description="决议 (what was decided)")
    actions: list[ActionItem] = Field(description="待办事项 (what someone is to do after the meeting)")

    @model_validator(mode="after")
    def _resolve_deadlines(self, info: ValidationInfo) -> Self:
        """Count from the minutes' own date, else from the validation context's "on". Never from today."""
        given = info.context.get("on") if isinstance(info.context, dict) else None
        held = stated_date(self.date or "") or stated_date(str(given or ""))
        self.actions = [
            action.model_copy(update={"due": due_date(action.deadline or "", held)}) for action in self.actions
        ]
        return self
