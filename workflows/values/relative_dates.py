"""Dates that are counted from another day: "next Friday", 三天后, "the end of the month". Weeks begin on Monday."""
# ruff: noqa: SIM905

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import date, timedelta

from workflows.values.calendar_dates import DAY, HAN_SMALL, MONTH, YEARS_AWAY, existing_days, in_month, month_number
from workflows.values.numerals import CARDINAL, HAN_NUMERAL, whole_number
from workflows.values.patterns import any_of, compiled

_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()
_SHORT_WEEKDAYS = "mon tue tues wed weds thu thur thurs fri sat sun".split()
WEEKDAY = rf"\b{any_of(_WEEKDAYS + _SHORT_WEEKDAYS)}\b"
HAN_WEEKDAY = "(?:周|星期|礼拜)(?:[一二三四五六日天]|[1-7](?![\\d天次]))"

_DAYS_AWAY = {
    word: days
    for days, words in {
        -3: "大前天",
        -2: "前天 前日",
        -1: "yesterday 昨天 昨日 昨晚",
        0: "today tonight 今天 今日 今晚 今早 当天 本日",
        1: "tomorrow tmr tmrw 明天 明日 明早 明晚",
        2: "后天 后日",
        3: "大后天",
    }.items()
    for word in words.split()
}
_DAYS_IN = {"day": 1, "week": 7, "fortnight": 14, "天": 1, "日": 1, "周": 7, "星期": 7, "礼拜": 7}
_MONTHS_IN = {"month": 1, "year": 12, "月": 1, "年": 12}

_COUNT = rf"(?:\d{{1,3}}|{CARDINAL}|an?|the)(?: \(\d{{1,3}}\))?"
_LENGTH = rf"\b{_COUNT}[- ]?(?:calendar )?(?:day|week|fortnight|month|year)s?\b"
_DURATION = rf"(?<![.,])(?:{_LENGTH}(?:,? (?:and )?{_LENGTH}){{0,3}})"
_HAN_DURATION = (
    rf"(?<![\d.月])(?<!{HAN_NUMERAL})(?:(?:\d{{1,3}}|{HAN_NUMERAL}{{1,5}}) ?(?:[天日周年]|个?星期|个?礼拜|个月)|半年)"
)
_TERM = compiled(rf"(.+?)(?: \(\d+\))?[- ]?(?:calendar )?个?({any_of([*_DAYS_IN, *_MONTHS_IN])})s?,?(?: and)? ?")
_WHICH = "this|next|last|previous|following|current"
_HAN_WHICH = "本|这|下下?|上上?"


def _wrapping(form: str) -> re.Pattern[str]:
    """A pattern in which each space between two words may be a line break."""
    return compiled(re.sub(r"(?<!\[-) (?![?{])", r"\\s{1,8}", form))


_OFFSET = _wrapping(rf"(?:({WEEKDAY}),? )?({_DURATION}) (after|following|from|before|prior to) (?:the )?\Z")


def weekday_number(name: str) -> int:
    if name.isascii():
        return [weekday[:3] for weekday in _WEEKDAYS].index(name[:3].lower())
    return int(name[-1]) - 1 if name[-1].isdigit() else min("一二三四五六日天".index(name[-1]), 6)


def _steps(which: str) -> int:
    """How many weeks or months away "next", 下下 or "last" is."""
    return len(re.findall("下|next|following", which)) - len(re.findall("上|last|previous", which))


def _shifted(on: date, duration: str, sign: int = 1) -> list[date]:
    for words, unit in _TERM.findall(duration.replace("半年", "6个月")):
        count = 1 if words in ("a", "an", "the") else whole_number(words)
        if count is None:
            return []
        last = in_month(on, sign * count * _MONTHS_IN.get(unit, 0))
        on = last.replace(day=min(on.day, last.day)) + timedelta(sign * count * _DAYS_IN.get(unit, 0))
    return [on]


def _in_week(on: date, which: str, name: str) -> list[date]:
    """Next Wednesday is next week's. A bare "Wednesday" is the one to come or the one that has passed."""
    ahead = weekday_number(name) - on.weekday()
    coming, past = on + timedelta(ahead % 7 or 7), on - timedelta(-ahead % 7 or 7)
    if "coming" in which or "past" in which:
        return [past if "past" in which else coming]
    if not which:
        return [coming, past] if ahead else [on, coming, past]
    return [on + timedelta(ahead + 7 * _steps(which))]


def _from_now(on: date, weekday: str, duration: str, direction: str) -> list[date]:
    days = _shifted(on, duration, -1 if direction in ("ago", "earlier", "before", "prior to", "前") else 1)
    return [_in_week(day, "this", weekday)[0] for day in days] if weekday else days


def _weekday_and_day(on: date, weekday: str, day: str) -> list[date]:
    months = [in_month(on, away) for away in (0, 1, -1)]
    days = existing_days((month.year, month.month, whole_number(day)) for month in months)
    return [one for one in days if one.weekday() == weekday_number(weekday)]


def _end_of_month(on: date, name: str) -> list[date]:
    ahead = (date(2000, month_number(name) or 0, 1).month - on.month) % 12
    return [in_month(on, ahead), *([in_month(on, ahead - 12)] if ahead > 3 else [])]


def _day_of_month(on: date, which: str, day: str) -> list[date]:
    return [in_month(on, _steps(which), whole_number(day) or 0)]


_FORMS: list[tuple[str, Callable[..., list[date]]]] = [
    (rf"(?<![a-z])({any_of(_DAYS_AWAY)})(?![a-z])", lambda on, word: [on + timedelta(_DAYS_AWAY[word])]),
    (
        r"\b(day after tomorrow|day before yesterday)\b",
        lambda on, words: [on + timedelta(2 if "after" in words else -2)],
    ),
    (rf"(?:\b((?:this )?(?:(?:up)?coming|past)|(?:{_WHICH})(?: week(?:'s| on|,)?)?) )?({WEEKDAY})", _in_week),
    (rf"({WEEKDAY}),? (?:of )?(?:the )?({_WHICH}) week\b", lambda on, name, which: _in_week(on, which, name)),
    (rf"(?:({_HAN_WHICH})一?个?(?:(?:周|星期)的)?)?({HAN_WEEKDAY})", _in_week),
    (rf"({WEEKDAY}),? (?:the )?({DAY})(?![:.]\d| ?[ap]\.?m\b)", _weekday_and_day),
    (rf"\b(?:with)?in ({_DURATION})(?! (?:of|after|from|before)\b)(?:'? time)?", _shifted),
    (rf"(?:({WEEKDAY}),? )?({_DURATION}) (ago|earlier|later|from now|hence)\b", _from_now),
    (rf"()({_HAN_DURATION})[之以]?([内后前])", _from_now),
    (rf"\bend of (?:the )?(?:({_WHICH}) )?month\b", lambda on, which: [in_month(on, _steps(which))]),
    (rf"(?:({_HAN_WHICH})个?月?)?月[底末]", lambda on, which: [in_month(on, _steps(which))]),
    (rf"({_HAN_WHICH})个?月的? ?({HAN_SMALL}) ?[日号]", _day_of_month),
    (rf"({DAY}) (?:day )?(?:of )?(?:the )?({_WHICH}) month\b", lambda on, day, which: _day_of_month(on, which, day)),
    (rf"\b({_WHICH}) month,? (?:on )?(?:the )?({DAY})", _day_of_month),
    (rf"\bend of ({MONTH})(?!\.?,? \d)", _end_of_month),
    (rf"(?<![\d年])({HAN_SMALL}) ?月[底末]", _end_of_month),
    (
        r"\bend of (?:the )?(?:(this|next|last) )?year\b|\beoy\b",
        lambda on, which: [date(on.year + _steps(which), 12, 31)],
    ),
    (r"(?<![\d年])(?:([今本明去])年?)?年[底末]", lambda on, which: [date(on.year + YEARS_AWAY.get(which, 0), 12, 31)]),
]
_COMPILED = [(_wrapping(form), days) for form, days in _FORMS]


def _groups(found: re.Match[str]) -> list[str]:
    return [" ".join(words.lower().split()) for words in found.groups("")]


def relative_dates(text: str, on: date) -> Iterator[tuple[int, int, list[date]]]:
    """The start, the end and the readings of each relative date in a normalized text. They may overlap."""
    for form, days in _COMPILED:
        for found in form.finditer(text):
            readings = []
            with suppress(ValueError, OverflowError):  # No such day.
                readings = days(on, *_groups(found))
            yield *found.span(), readings


def with_offset(text: str, start: int, readings: list[date]) -> tuple[int, list[date]]:
    """The start and the readings of the date at `start`, with any "two days after" that stands before it."""
    if found := _OFFSET.search(text, max(start - 80, 0), start):
        with suppress(ValueError, OverflowError):
            return found.start(), [moved for day in readings for moved in _from_now(day, *_groups(found))]
    return start, readings
