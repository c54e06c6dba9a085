"""Periods that state their year, or their month, only once: "May 1 - June 30, 2024" and 2024年5月1日至31日."""

import re
from collections.abc import Iterable, Iterator
from datetime import date

from workflows.values.calendar_dates import HAN_SMALL, MONTH, existing_days, month_number
from workflows.values.numerals import whole_number
from workflows.values.patterns import GAP, compiled

_Dated = tuple[int, int, list[date]]
"""A date's start, end and readings."""

_TO = rf"{GAP}(?:[-~—]{{1,2}}|to|through|thru|until|till|and|bis|起?[至到]){GAP}"
_DAY = r"[0-3]?\d(?:st|nd|rd|th)?"
_MONTH_DAY = rf"(?P<m>{MONTH})\.? ?(?P<d>{_DAY})"
_DAY_MONTH = rf"(?P<d>{_DAY})\.? ?(?:of )?(?P<m>{MONTH})\.?"
_HAN_DAY = rf"(?:(?P<m>{HAN_SMALL}){GAP}月{GAP})?(?P<d>{HAN_SMALL}){GAP}[日号]"
_REACH = 40  # Characters before a date in which its period can start.

_STARTS = [
    compiled(rf"(?<![\w.,/:$-])(?P<end>{form}){_TO}\Z")
    for form in (
        _MONTH_DAY,
        _DAY_MONTH,
        rf"(?P<m>{HAN_SMALL}){GAP}月{GAP}(?P<d>{HAN_SMALL}){GAP}[日号]",
        r"(?P<d>[0-3]?\d)\.(?P<m>[01]?\d)\.?",
        r"(?P<a>[0-3]?\d)/(?P<b>[0-3]?\d)",
        r"(?P<d>[0-3]?\d)\.",
    )
]
_START_BEFORE_NAME = compiled(rf"(?<![\w.,/:$#-])(?P<end>(?P<d>{_DAY})){_TO}\Z")
_DAY_FIRST = compiled(_DAY_MONTH)
_ENDS = [compiled(rf"{_TO}(?P<end>{form})(?!\w|[.,:/]\d|,? ?\d\d)") for form in (_MONTH_DAY, _DAY_MONTH)] + [
    compiled(rf"{_TO}(?P<end>{_HAN_DAY})")
]
_END_AFTER_YEAR = compiled(rf"{_TO}(?P<end>(?P<m>[01]?\d)[./](?P<d>[0-3]?\d))(?![./]?\d|%)")
_YEAR_FIRST = compiled(r"\d{4}[./]")
_WITHIN_MONTH = compiled(rf"(?P<first>{_MONTH_DAY}){_TO}(?P<last>(?P<d2>{_DAY}),? (?P<y>[12]\d{{3}}))(?!\d)")


def period_ends(text: str, dates: Iterable[_Dated]) -> Iterator[_Dated]:
    """The ends of periods in a normalized text that take their year from the other end, which is among `dates`."""
    for start, end, days in dates:
        if not days:
            continue
        forms = [*_STARTS, _START_BEFORE_NAME] if _DAY_FIRST.match(text, start) else _STARTS
        starts = (form.search(text, max(start - _REACH, 0), start) for form in forms)
        if found := next(filter(None, starts), None):
            yield *found.span("end"), _beside(found, days, text[start:end], step=-1)
        forms = [*_ENDS, _END_AFTER_YEAR] if _YEAR_FIRST.match(text, start) else _ENDS
        if found := next(filter(None, (form.match(text, end) for form in forms)), None):
            yield *found.span("end"), _beside(found, days, text[start:end], step=1)
    for found in _WITHIN_MONTH.finditer(text):
        for side, day in (("first", "d"), ("last", "d2")):
            parts = int(found["y"]), month_number(found["m"]), whole_number(found[day])
            yield *found.span(side), existing_days([parts])


def _beside(found: re.Match[str], others: list[date], other_words: str, step: int) -> list[date]:
    """For each reading of the other end, the nearest such day before it (`step` is -1) or after it (1)."""
    parts = found.groupdict()
    days = []
    for other in others:
        if "a" in parts:
            is_day_first = re.match(rf"0?{other.day}\D", other_words)
            month, day = (parts["b"], parts["a"]) if is_day_first else (parts["a"], parts["b"])
        else:
            month, day = parts.get("m"), parts["d"]
        years = (other.year, other.year + step) if month else (other.year,)
        number = month_number(month) if month else other.month
        possible = existing_days((year, number, whole_number(day)) for year in years)
        days += [one for one in possible if (one - other).days * step >= 0][:1]
    return list(dict.fromkeys(days))
