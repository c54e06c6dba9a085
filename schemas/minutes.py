import datetime
import re
from collections.abc import Collection
from dataclasses import replace
from typing import Annotated, Self

from pydantic import BaseModel, BeforeValidator, Field, ValidationInfo, model_validator
from pydantic.json_schema import SkipJsonSchema

from workflows.core.errors import FieldWarning, takes_warnings
from workflows.values import Conventions, find_dates, read_date

from .quoted import Verbatim

_TIME_WORD = re.compile(
    r"\d|[日号天周月年季底末前内晚午]|星期|礼拜|尽快|马上|立即|会后|\b(?:\w*day|tomorrow|tonight|week|month|quarter|year|end|next|"
    r"before|after|asap|soon|now|eo[dwmy]|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri)\w*)s?\b",
    re.IGNORECASE,
)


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
        context = info.context if isinstance(info.context, dict) else {}
        conventions = Conventions.of(self.date or "", context.get("locale"))
        held = _stated_day(self.date or "", conventions) or _stated_day(str(context.get("on")), conventions)
        conventions = replace(conventions, on=held, deadlines=True)
        self.actions = [
            action.model_copy(update={"due": _only(read_date(action.deadline or "", conventions))})
            for action in self.actions
        ]
        return self

    @model_validator(mode="after")
    def _check_deadlines(self) -> Self:
        """A small model gives every action a deadline, from whatever words the minutes have."""
        for index, deadline in enumerate(action.deadline for action in self.actions if takes_warnings()):
            if deadline and (deadline == self.date or "://" in deadline or not _TIME_WORD.search(deadline)):
                problem = "is the date of the meeting itself" if deadline == self.date else "does not name a time"
                raise FieldWarning(f"/actions/{index}/deadline", f'"{deadline[:80]}" {problem}.')
        return self


def _stated_day(text: str, conventions: Conventions) -> datetime.date | None:
    return _only({day for mention in find_dates(text, conventions) for day in mention.readings})


def _only(days: Collection[datetime.date]) -> datetime.date | None:
    return next(iter(days)) if len(days) == 1 else None
