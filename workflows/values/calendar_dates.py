"""Dates that name their month: 2014年4月19日, "the 19th day of April, 2014", 03/04/2021, "March 5"."""
# ruff: noqa: SIM905

import calendar
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date
from functools import cache

from workflows.values.conventions import Conventions
from workflows.values.numerals import CARDINAL, HAN_NUMERAL, ORDINAL, whole_number
from workflows.values.patterns import GAP, any_of, compiled

OVERDUE_DAYS = 60
"""A deadline with no year that lies at most this far in the past is overdue, not next year's."""
_NEAR_DAYS = 92
"""Any other date with no year is settled only if it lies this close to the day that it is counted from."""
_OTHER_LANGUAGES = ("de", "nl", "fr", "es", "it", "pt")

_MONTHS = "january february march april may june july august september october november december".split()
MONTH = rf"(?<![a-z]){any_of([*_MONTHS, *(name[:3] for name in _MONTHS), 'sept', 'febr'])}(?![a-z])"
DAY = rf"(?:(?<!\d)[0-3]?\d(?!\d)(?: ?(?:st|nd|rd|th)\b)?|\b(?:{ORDINAL}|{CARDINAL}))"
HAN_SMALL = r"(?:\d\d?(?!\d)|[一二三四五六七八九十廿卅]{1,3}+)"
TIME = (
    r"(?<![\d:.,])(?:[0-2]?\d:[0-5]\d(?::[0-5]\d(?:\.\d{1,9})?)?(?!\d)(?: ?[ap]\.?m\b\.?)?"
    r"|[01]?\d(?:\.[0-5]\d)? ?(?:[ap]\.?m\b\.?|o'clock)|[0-2]?\d[点时][0-5]?\d分(?:\d\d?秒)?)"
)
YEARS_AWAY = {"今": 0, "本": 0, "明": 1, "后": 2, "去": -1, "前": -2, "this": 0, "next": 1, "last": -1}

_YEAR = r"[12]\d{3}(?!\d)"
_ANY_YEAR = rf"(?:{_YEAR}|[一二][零O一二三四五六七八九]{{3}})"
_SPOKEN_YEAR = rf"(?:nineteen|twenty)[- ](?:hundred(?: and)? |oh )?{CARDINAL}|two thousand(?:(?: and)? {CARDINAL})?"
_SEP = rf"\.? ?[-/,]?{GAP}"
# Two digits are a year only where they can be nothing else: not in "April 19, 20 people came".
_THEN_YEAR = (
    rf"(?:{_SEP}(?:(?:of|in){GAP})?(?P<y>{_YEAR}(?![.,]\d)|{_SPOKEN_YEAR})|,? (?:of )?(?P<away>this|next|last) year"
    rf"|(?:,? ?'| of |(?<![\d,])\.?[-/]|,? ?(?=\d\d(?:\Z|[\n\t|)]|[.,;](?!\d))))(?P<yy>\d\d)(?![\d:%]))?"
)
# The year before each era's first. Japanese forms shorten an era to its initial.
_ERAS = {
    "民国": 1911,
    "明治": 1867,
    "大正": 1911,
    "昭和": 1925,
    "平成": 1988,
    "令和": 2018,
    "s": 1925,
    "h": 1988,
    "r": 2018,
}
_ERA = rf"(?:中华(?=民国))?(?P<era>{any_of(name for name in _ERAS if not name.isascii())}|\b(?-i:[SHR])(?=\d))"
_TAIWAN_YEAR = r"(?P<roc>1[0-2]\d)"
_HAN_YEAR = (
    rf"(?:{_ERA}{GAP}(?P<of_era>\d{{1,3}}|[元零一二三四五六七八九十百廿卅]{{1,5}})|(?P<y>{_ANY_YEAR})|{_TAIWAN_YEAR}"
    r"|(?P<yy>\d\d|[零一二三四五六七八九]{2})|(?P<away>[今本明后去前]))"
)
_HOLIDAYS = {
    name: day
    for day, names in {
        (1, 1): "new year's day,new years day,元旦",
        (2, 14): "valentine's day,valentines day,情人节",
        (5, 1): "五一劳动节,五一节,劳动节",
        (6, 1): "儿童节",
        (10, 1): "国庆节",
        (10, 31): "halloween",
        (12, 24): "christmas eve,平安夜",
        (12, 25): "christmas,christmas day,圣诞节",
        (12, 31): "new year's eve,new years eve",
    }.items()
    for name in names.split(",")
}

# The groups are y (or yy, roc, away, era and of_era), m and d (if none, the last day).
# `a` and `b` are m and d in either order.
_WITH_MONTH = [
    compiled(pattern)
    for pattern in [
        rf"(?<![\d历])(?<!{HAN_NUMERAL})(?:{_HAN_YEAR}{GAP}年的?{GAP})?(?P<m>{HAN_SMALL}){GAP}月{GAP}(?P<d>{HAN_SMALL})"
        rf"(?:{GAP}[日号]|(?![.,]\d|[%万亿千百元股个家人天年月]))",
        rf"{_ERA} ?(?P<of_era>\d{{1,3}})(?P<s>[/.])(?P<m>\d\d?)(?P=s)(?P<d>\d\d?)(?!\.?\d)",
        rf"(?<![\w./-]){_TAIWAN_YEAR}/(?P<m>[01]\d)/(?P<d>[0-3]\d)(?![/.]?\d)",
        rf"(?<![\d.])(?P<y>{_YEAR})(?P<s> ?[-/.\\] ?)(?P<m>\d\d?)(?P=s)(?P<d>\d\d?)(?!\.?\d)",
        rf"(?<![\d.])(?P<y>{_YEAR}){_SEP}(?P<m>{MONTH}){_SEP}(?P<d>{DAY})(?!,? ?\d{{4}})",
        rf"(?<![\d./-])(?P<a>[0-3]?\d)(?P<s> ?[-/.\\] ?)(?P<b>[0-3]?\d)(?P=s)(?P<y>{_YEAR})",
        r"(?<![\w./-])(?!\d\.|\d\d\.\d\.)(?P<a>\d\d?)(?P<s>[-/.])(?P<b>\d\d?)(?P=s)(?P<yy>\d\d)(?![-/.]?\d)",
        # The two ends of 05/05/20-05/08/20.
        r"(?<![\w./-])(?P<a>\d\d?)(?P<s>[/.])(?P<b>\d\d?)(?P=s)(?P<yy>\d\d)(?=-\d\d?(?P=s)\d\d?(?P=s)\d\d)",
        r"(?:(?<=[/.]\d\d-)|(?<=[/.]\d{4}-)|(?<=\d\.-))(?P<a>\d\d?)(?P<s>[/.])(?P<b>\d\d?)(?P=s)"
        rf"(?:(?P<y>{_YEAR})|(?P<yy>\d\d))(?![/.]?\d)",
        rf"\b(?=[adfjmnos])(?P<m>{MONTH})(?P<s>[-/])(?P<d>\d\d?)(?P=s)(?P<yy>\d\d)(?!\d)",
        rf"\b(?:end|last{GAP}day){GAP}of{GAP}(?P<m>{MONTH})\.?,?{GAP}(?P<y>{_YEAR})",
        rf"(?<![\d历])(?<!{HAN_NUMERAL}){_HAN_YEAR} ?年 ?(?P<m>{HAN_SMALL}) ?月[底末]",
        rf"\b(?=[adfjmnos])(?P<m>{MONTH})(?!\.? ?- ?{DAY} {MONTH})"  # Not in "1 Jan - 31 Mar".
        rf"{_SEP}(?:the{GAP})?(?P<d>{DAY})(?![.,:]\d\d?\b|,\d{{3}}\b|%){_THEN_YEAR}",
        rf"(?<![\w.,$])(?=[\defnost])(?P<d>{DAY})(?! ?- ?{MONTH}\.? \d\d?(?!\d))"  # Not in "May 1 - June 30".
        rf"\)?{_SEP}(?:day{GAP})?(?:of{GAP})?(?!(?-i:may|march)\b(?!,? \d))(?P<m>{MONTH}){_THEN_YEAR}",
    ]
]
_OTHER_LANGUAGE = re.compile(
    rf"(?<![\d.,])(?P<d>[0-3]?\d)(?:\.|er|o)?{GAP}(?:de )?(?P<m>[^\W\d_]{{3,10}})\.?{GAP}(?:del? )?(?P<y>{_YEAR})"
)
_COMPACT = compiled(r"(?<![\d.])(?P<y>(?:19|20)\d\d)(?P<m>[01]\d)(?P<d>[0-3]\d)(?!\.?\d)")
_COUNTED_FROM_ON = compiled(r"(?<![\w./])(?P<a>\d\d?)/(?P<b>\d\d?)(?![\w/])")
_HOLIDAY = compiled(
    rf"(?:{_HAN_YEAR}年的?)?(?<![a-z])(?P<holiday>{any_of(_HOLIDAYS)})(?![a-z])(?:,? (?:of )?(?P<y2>{_YEAR}))?"
)
_MONTH_OF_YEAR = compiled(rf"(?<!\d){_ANY_YEAR} ?年 ?{HAN_SMALL} ?月份?|\b(?=[adfjmnos]){MONTH}\.?,?{GAP}{_YEAR}")
_TIME = compiled(TIME)


def month_number(words: str) -> int | None:
    words = words.lower()
    if re.fullmatch(MONTH, words):
        return [name[:3] for name in _MONTHS].index(words[:3]) + 1
    return whole_number(words)


@cache
def _other_months() -> dict[str, int]:
    from babel.dates import get_month_names

    return {
        name.lower().rstrip("."): number
        for language in _OTHER_LANGUAGES
        for names in (get_month_names("wide", locale=language), get_month_names("abbreviated", locale=language))
        for number, name in names.items()
    }


def _written(text: str) -> Iterator[re.Match[str]]:
    """What is certainly meant as a date, whether or not that day exists."""
    for form in _WITH_MONTH:
        yield from form.finditer(text)
    for found in _OTHER_LANGUAGE.finditer(text):
        if (
            not re.fullmatch(MONTH, found["m"].lower())
            and found["m"].isalpha()
            and found["m"].lower() in _other_months()
        ):
            yield found


def without_dates(text: str) -> str:
    """A normalized text with tabs in place of its dates, its months of a year and its times of day."""
    pieces, at = [], 0
    found = [*_written(text), *_MONTH_OF_YEAR.finditer(text), *_TIME.finditer(text)]
    for start, end in sorted(one.span() for one in found):
        pieces += [text[at:start], "\t" * (end - max(start, at))]
        at = max(at, end)
    return "".join([*pieces, text[at:]])


def calendar_dates(text: str, conventions: Conventions) -> Iterator[tuple[int, int, list[date]]]:
    """The start, the end and the readings of each date in a normalized text. They may overlap."""
    others = [_COMPACT, _HOLIDAY, *([_COUNTED_FROM_ON] if conventions.on else [])]
    for found in [*_written(text), *(found for form in others for found in form.finditer(text))]:
        parts = {name: " ".join(words.lower().split()) for name, words in found.groupdict().items() if words}
        yield *found.span(), _readings(parts, conventions)


def _readings(parts: dict[str, str], conventions: Conventions) -> list[date]:
    years = _years(parts, conventions.on)
    if "holiday" in parts:
        names = {name.replace(" ", ""): day for name, day in _HOLIDAYS.items()}
        return _days(years, *names[parts["holiday"].replace(" ", "")], conventions)
    if "m" in parts:
        month = month_number(parts["m"]) or _other_months().get(parts["m"])
        if "d" not in parts:
            return [in_month(first, 0) for first in _days(years, month, 1, conventions)]
        return _days(years, month, whole_number(re.sub(r"(?<=\d) ", "", parts["d"])), conventions)
    first, second = int(parts["a"]), int(parts["b"])
    ways = {"mdy": _days(years, first, second, conventions), "dmy": _days(years, second, first, conventions)}
    if parts.get("s") == ".":
        ways = dict(reversed(ways.items()))
    if "yy" in parts and len(parts["a"]) == 2:
        usual = conventions.date_order == "ymd" or parts["s"] == "-" or not any(ways.values())
        ways["ymd"] = _days(_centuries(first), second, int(parts["yy"]), conventions) if usual else []
    return ways.get(conventions.date_order or "") or list(dict.fromkeys(day for way in ways.values() for day in way))


def _years(parts: dict[str, str], on: date | None) -> list[int] | None:
    """The years that the words may mean, or None if they name none."""
    if "yy" in parts:
        return _centuries(whole_number(parts["yy"] if parts["yy"].isascii() else "零" + parts["yy"]) or 0)
    if "roc" in parts:
        return [_ERAS["民国"] + int(parts["roc"])]
    if "era" in parts:
        year = whole_number(parts["of_era"].replace("元", "一"))
        return [_ERAS[parts["era"]] + year] if year else []
    if "away" in parts:
        return [on.year + YEARS_AWAY[parts["away"]]] if on else []
    if not (words := parts.get("y") or parts.get("y2")):
        return None
    if spoken := re.fullmatch(r"(nineteen|twenty)[- ](?:hundred(?: and)? |oh )?(.+)", words):
        return [(1900 if spoken[1] == "nineteen" else 2000) + (whole_number(spoken[2]) or 0)]
    return [whole_number(words if words.isascii() else words.replace("o", "零")) or 0]


def _centuries(year: int) -> list[int]:
    """A year of two digits. One in the middle may be a birth or the end of a lease."""
    return [2000 + year] if year < 40 else [1900 + year] if year >= 70 else [1900 + year, 2000 + year]


def in_month(on: date, months: int, day: int | None = None) -> date:
    """A day of the month that is `months` away, or its last."""
    year, month = divmod(on.year * 12 + on.month - 1 + months, 12)
    return date(year, month + 1, calendar.monthrange(year, month + 1)[1] if day is None else day)


def existing_days(days: Iterable[tuple[int, int | None, int | None]]) -> list[date]:
    found = []
    for year, month, day in days:
        with suppress(ValueError, OverflowError):
            found.append(date(year, month or 0, day or 0))
    return found


def _days(years: list[int] | None, month: int | None, day: int | None, conventions: Conventions) -> list[date]:
    on = conventions.on
    if years is not None or on is None:
        return existing_days((year, month, day) for year in years or ())
    days = existing_days((on.year + away, month, day) for away in (0, 1, -1))
    if conventions.deadlines:
        return sorted(one for one in days if -OVERDUE_DAYS <= (one - on).days < 366 - OVERDUE_DAYS)[:1]
    near = [one for one in days if abs((one - on).days) <= _NEAR_DAYS]
    return near or [one for one in days if abs((one - on).days) < 366]
