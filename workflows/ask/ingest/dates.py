"""Dates as policies and questions write them. Forms that can be read two ways, such as 01/02/2024, are not read."""

import calendar
import re
import unicodedata
from datetime import date

from workflows.ask.ingest.numerals import to_int

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = rf"\b(?:{'|'.join(_MONTHS)})[a-z]{{0,6}}\.?"
_YEAR = r"(?:(?<!\d)(?:19|20)\d\d(?!\d)|[一二][〇○零一二三四五六七八九]{3})"
_SMALL = r"(?:\d{1,2}|[一二三四五六七八九十]{1,3})"
_NTH = r"\d{1,2}(?:st|nd|rd|th)?"

DAY = (
    rf"(?:{_YEAR} ?年 ?{_SMALL} ?月 ?{_SMALL} ?[日号]|{_YEAR}[-/.]\d\d?[-/.]\d\d?(?!\d)"
    rf"|{_MONTH} {_NTH},? {_YEAR}|\b{_NTH} (?:of )?{_MONTH},? {_YEAR})"
)
_PERIOD = rf"({DAY}|{_YEAR} ?年(?: ?{_SMALL} ?月份?)?|{_MONTH} {_YEAR}|{_YEAR})"

# "I joined in 2015; how much leave do I have?" is about today, so a date counts only with words that point at it.
_ASKED = [
    rf"{_PERIOD}(?:时|的时候|当时|那时|那天|那会|版|的(?:规定|政策|制度|标准|办法))",
    rf"^(?:请问,?)?(?:在|截至|截止到?){_PERIOD},",
    rf"^{_PERIOD},(?!我)",
    rf"\b(?:as of|as at|back in) {_PERIOD}",
    rf"^(?:on|in) {_PERIOD}, (?!i\b|we\b)",
    rf"^(?:what|how \w+(?: \w+){{0,3}}) (?:was|were|did)\b[^.?]* (?:on|in) {_PERIOD}\??$",
]


def to_date(text: str) -> date | None:
    """A day, or the last day of a month or a year."""
    text = unicodedata.normalize("NFKC", text).lower()
    if name := re.search(_MONTH, text):
        numbers = [int(number) for number in re.findall(r"\d+", text)]
        parts = [*numbers[-1:], _MONTHS.index(name[0][:3]) + 1, *numbers[:-1]]
    else:
        parts = [to_int(number) for number in re.findall(r"\d+|[〇○零一二三四五六七八九十]+", text)]
    try:
        year, month = [*parts, 12][:2]
        return date(year, month, parts[2] if len(parts) > 2 else calendar.monthrange(year, month)[1])
    except ValueError:
        return None


def day_asked_about(question: str) -> date | None:
    text = " ".join(unicodedata.normalize("NFKC", question).lower().split())
    return next((to_date(match[1]) for pattern in _ASKED if (match := re.search(pattern, text))), None)
