"""Dates in policies and questions."""

import calendar
import re
from collections.abc import Callable, Iterable
from datetime import date

from workflows.values import find_dates, read_date
from workflows.values.calendar_dates import HAN_SMALL, MONTH, month_number
from workflows.values.numerals import whole_number
from workflows.values.patterns import normalize

DAY = r"\d{4}-\d\d-\d\d"
"""A date in a text that `with_iso_dates` has given."""

_YEAR = r"(?:(?<!\d)(?:19|20)\d\d(?!\d)|[一二][零一二三四五六七八九]{3})"
_PERIOD = rf"({DAY}|{_YEAR} ?年(?: ?{HAN_SMALL} ?月份?)?|{MONTH}\.? {_YEAR}|{_YEAR})"

# "I joined in 2015; how much leave do I have?" is about today, so a date counts only with words that point at it.
_ASKED = [
    rf"{_PERIOD}(?:时|的时候|当时|那时|那天|那会|版|的(?:规定|政策|制度|标准|办法))",
    rf"^(?:请问,?)?(?:在|截至|截止到?){_PERIOD},",
    rf"^{_PERIOD},(?!我)",
    rf"\b(?:as of|as at|back in) {_PERIOD}",
    rf"^(?:on|in) {_PERIOD}, (?!i\b|we\b)",
    rf"^(?:what|how \w+(?: \w+){{0,3}}) (?:was|were|did)\b[^.?]* (?:on|in) {_PERIOD}\??$",
]


Choice = Callable[[Iterable[date]], date]


def with_iso_dates(text: str, choose: Choice | None = None) -> str:
    """`text` with its whole dates written as 2025-03-31. One with two readings stays as it is, without `choose`."""
    pieces, at = [], 0
    for mention in find_dates(text):
        if len(mention.readings) == 1 or choose:
            pieces += [text[at : mention.start], (choose or min)(mention.readings).isoformat()]
            at = mention.end
    return "".join([*pieces, text[at:]])


def day_asked_about(question: str) -> date | None:
    text = " ".join(normalize(with_iso_dates(question)).replace("，", ",").lower().split())
    return next((_last_day(match[1]) for pattern in _ASKED if (match := re.search(pattern, text))), None)


def _last_day(period: str) -> date | None:
    """A day, or the last day of a month or a year."""
    if re.fullmatch(DAY, period):
        return next(iter(read_date(period)), None)
    year = whole_number(re.findall(_YEAR, period)[0]) or 0
    named = re.search(rf"{MONTH}|{HAN_SMALL}(?= ?月)", period)
    month = month_number(named[0]) if named else 12
    return date(year, month, calendar.monthrange(year, month)[1]) if month and month <= 12 else None
