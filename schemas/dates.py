"""Dates as minutes write them, in English and Chinese. Words that could mean two days, or no one day, give None.

dateparser is no use here: it reads neither 下周三 nor 月底, and guesses at 03/04/2021.
"""

import calendar
import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from datetime import date, timedelta

OVERDUE_DAYS = 60
"""A day with no year that lies at most this far behind the meeting is overdue, not next year's."""

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()  # noqa: SIM905
_COUNTS = "one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_HAN_DIGITS = str.maketrans("〇零一二两三四五六七八九", "001223456789")


def _names(names: list[str]) -> str:
    """Each name, or its first three letters or more."""
    return rf"(?<![a-z])({'|'.join(name[:size] for name in names for size in range(len(name), 2, -1))})(?![a-z])\.?"


_MONTH, _WEEKDAY, _DAY = _names(_MONTHS), _names(_WEEKDAYS), r"(\d\d?)(?!\d)(?:st|nd|rd|th)?"
_YEAR = r"(?:[-, ]+(\d{4})(?!\d))?"
# Each form with the order of its groups: year, month, day, or ? for a month and a day in either order.
_CALENDAR = [
    (re.compile(rf"(?<!\d){pattern}"), order)
    for pattern, order in [
        (r"(?:(\d{4}) ?年 ?)?(\d\d?) ?月 ?(\d\d?)(?!\d) ?[日号]?", "ymd"),
        (r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?!\d)", "ymd"),
        (r"(20\d\d)(\d\d)(\d\d)(?!\d)", "ymd"),
        (rf"(\d{{4}})[- ]{_MONTH}[- ]{_DAY}", "ymd"),
        (r"(\d\d?)[-/.](\d\d?)[-/.](\d{4})(?!\d)", "??y"),
        (rf"{_MONTH}[- ]?(?:the )?{_DAY}{_YEAR}", "mdy"),
        (rf"{_DAY}[- ]?(?:of )?{_MONTH}{_YEAR}", "dmy"),
        (r"(\d\d?)/(\d\d?)()(?![\d/])", "??y"),
    ]
]
_FILLER = re.compile(
    r"\d\d?(?::\d\d ?(?:[ap]m)?| ?[ap]m| ?[点时](?:半|\d+分?)?)"
    r"|\b(?:by|on|before|until|till|due|no later than|deadline|at|the|latest|eod|cob|end of (?=(?:the )?day)"
    r"|(?<=of )day|(?<=of the )day|morning|afternoon|evening|noon)\b"
    r"|截止(?:日期|时间)?[到至于]?|截至|最[迟晚]|不[晚迟]于|^[在于]|[之以]?前|为止|完成|[上中下]午|[早晚]上|下班|[,:;。()]|\.$"
)
_ASIDE = re.compile(rf"{_WEEKDAY}|\b(?:this|next)\b|[本这下]?个?(?:周|星期|礼拜)[一二三四五六日天]")
_DAYS_AHEAD = {"today": 0, "tonight": 0, "tomorrow": 1, "day after tomorrow": 2}
_DAYS_AHEAD |= {
    "今天": 0,
    "今日": 0,
    "今晚": 0,
    "当天": 0,
    "明天": 1,
    "明日": 1,
    "明早": 1,
    "明晚": 1,
    "后天": 2,
    "大后天": 3,
}


def stated_date(text: str) -> date | None:
    """The one whole date, with its year, that stands in `text`."""
    text = _plain(text)
    found = {_calendar_date(one, order, None) for form, order in _CALENDAR for one in form.finditer(text)} - {None}
    return found.pop() if len(found) == 1 else None


def due_date(deadline: str, held: date | None) -> date | None:
    """The day that `deadline` names, for a meeting on `held`. Without `held`, only a whole date has one."""
    text = _plain(deadline)
    for form, order in _CALENDAR:
        if (found := form.search(text)) and not _bare(_ASIDE.sub(" ", text.replace(found[0], " ", 1))):
            return _calendar_date(found, order, held)
    if held is not None:
        for pattern, resolve in _RELATIVE:
            if found := re.fullmatch(pattern, _bare(text)):
                with suppress(ValueError, OverflowError):
                    due = resolve(held, *found.groups(""))
                    return due if due and due >= held else None
    return None


def _plain(text: str) -> str:
    """In lower case, with numbers in digits. The 三 of 周三 is a name, not a number."""
    text = " ".join(unicodedata.normalize("NFKC", text[:200]).lower().split())
    text = re.sub(rf"\b({'|'.join(_COUNTS)})\b", lambda word: str(_COUNTS.index(word[0]) + 1), text)
    return re.sub("(?<![周期拜])[〇零一二两三四五六七八九十]+", lambda numeral: _han_number(numeral[0]), text)


def _han_number(numeral: str) -> str:
    tens, ten, ones = numeral.translate(_HAN_DIGITS).partition("十")
    if ten:
        return (tens or "1") + (ones or "0")
    return numeral if len(numeral) == 2 else tens  # 两三天 is "two or three days".


def _bare(text: str) -> str:
    return " ".join(_FILLER.sub(" ", text).split())


def _index(word: str, names: list[str]) -> int:
    return [name[:3] for name in names].index(word[:3])


def _calendar_date(found: re.Match[str], order: str, held: date | None) -> date | None:
    parts = dict(zip(order, found.groups(""), strict=True))
    if "?" in parts:
        low, high = sorted(map(int, found.groups()[:2]))
        if low != high and high <= 12:
            return None
        parts |= {"m": str(low), "d": str(high)}
    month = int(parts["m"]) if parts["m"].isdecimal() else _index(parts["m"], _MONTHS) + 1
    for year in [int(parts["y"])] if parts["y"] else range(held.year - 1, held.year + 2) if held else ():
        with suppress(ValueError):
            day = date(year, month, int(parts["d"]))
            if parts["y"] or (held and -OVERDUE_DAYS <= (day - held).days < 366 - OVERDUE_DAYS):
                return day
    return None


def _weekday(held: date, which: str, name: str) -> date | None:
    """Weeks begin on Monday. "Next Wednesday" is next week's; a bare "Wednesday" is the first to come."""
    number = _index(name, _WEEKDAYS) if name.isascii() else min("一二三四五六日天".index(name), 6)
    ahead = number - held.weekday()
    if which in ("", "coming", "this coming"):
        return held + timedelta(ahead % 7) if ahead else None
    return held + timedelta(ahead + 7 * _steps(which))


def _steps(which: str) -> int:
    return which.count("下") + which.count("next")


def _in_month(held: date, months: int, day: int | None) -> date:
    """A day of a later month, or its last."""
    year, month = divmod(held.year * 12 + held.month - 1 + months, 12)
    return date(year, month + 1, calendar.monthrange(year, month + 1)[1] if day is None else day)


def _after(held: date, count: str, unit: str) -> date:
    number = int(count) if count.isdecimal() else 1
    if unit in ("month", "个月"):
        last = _in_month(held, number, None)
        return last.replace(day=min(held.day, last.day))
    return held + timedelta(number * (1 if unit in ("day", "天", "日") else 7))


def _end_of(held: date, month: str) -> date:
    number = int(month) if month.isdecimal() else _index(month, _MONTHS) + 1
    return _in_month(held, (date(2000, number, 1).month - held.month) % 12, None)


_RELATIVE: list[tuple[str, Callable[..., date | None]]] = [
    (f"({'|'.join(_DAYS_AHEAD)})内?", lambda held, word: held + timedelta(_DAYS_AHEAD[word])),
    (rf"(?:(this|next|coming|this coming|this week|next week) )?{_WEEKDAY}", _weekday),
    (rf"{_WEEKDAY} (?:of )?(this|next) week", lambda held, name, which: _weekday(held, which, name)),
    ("(本|这|下下?)?个?(?:周|星期|礼拜)([一二三四五六日天])", _weekday),
    (r"(?:in|within) (\d+|a) (day|week|month)s?", _after),
    (r"(\d+|a) (day|week|month)s? (?:from now|from today|later)", _after),
    (r"(\d+) ?(天|日|周|个?星期|个?礼拜|个月)[之以]?[内后]", _after),
    (r"end of (this |next )?month", lambda held, which: _in_month(held, _steps(which), None)),
    ("(本|这|下下?)?个?月?月[底末]", lambda held, which: _in_month(held, _steps(which), None)),
    (r"(本|这|下下?)个?月 ?(\d\d?) ?[日号]", lambda held, which, day: _in_month(held, _steps(which), int(day))),
    (rf"end of {_MONTH}", _end_of),
    (r"(\d\d?) ?月[底末]", _end_of),
    ("end of (?:this )?year|eoy|今?年?年[底末]", lambda held: date(held.year, 12, 31)),
]
