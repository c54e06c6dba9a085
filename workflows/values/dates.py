"""Dates in a text, absolute and relative. Nothing is ever counted from today.

dateparser is not used: it reads neither 下周三 nor 月底, and guesses at 03/04/2021.
"""

from datetime import date
from typing import NamedTuple

from workflows.values.calendar_dates import TIME, calendar_dates
from workflows.values.conventions import UNKNOWN, Conventions
from workflows.values.mention import Mention
from workflows.values.numerals import CARDINAL, HAN_NUMERAL
from workflows.values.patterns import compiled, normalize, one_line, with_brackets
from workflows.values.periods import period_ends
from workflows.values.relative_dates import HAN_WEEKDAY, WEEKDAY, relative_dates, weekday_number, with_offset

_WEEKDAY = compiled(rf"{WEEKDAY}|{HAN_WEEKDAY}")
# Words beside a date that leave the day as it is.
_FILLER = compiled(
    rf"t?{TIME}(?:z|[-+]\d\d:?\d\d)?|{CARDINAL} ?(?:[ap]m|o'clock)|(?:\d\d?|{HAN_NUMERAL}+) ?[点时](?:[半整]|\d+分?)?"
    rf"|(?:this |next )?{WEEKDAY}|[本这下]?个?{HAN_WEEKDAY}|\b(?:utc|gmt|[cemp][ds]t|ces?t)\b(?:[-+]\d\d?)?"
    r"|\b(?:by|on|or|before|until|till|due|no later than|deadline|at|the|latest|eod|cob|end of (?:the )?day"
    r"|as of|as at|from|since|starting|dated|effective|in the|morning|afternoon|evening|night|noon|midnight)\b"
    r"|截止(?:日期|时间)?[到至于]?|截至|最[迟晚]|不[晚迟]于|[在于自起止内]|[之以]?前|为止|完成|[上中下]午|[早晚]上|下班|公元"
    r"|[-,，:;。.() ]"
)


class _Candidate(NamedTuple):
    start: int
    end: int
    readings: list[date]


def read_date(words: str, conventions: Conventions = UNKNOWN) -> tuple[date, ...]:
    """Each date that `words` can mean, the likeliest first: none if they are refused, two if they are ambiguous.

    The words must be one day, though a weekday or a time may stand beside it.
    """
    text = one_line(words)
    found = max(_candidates(text, conventions, alone=True), key=_rank, default=None)
    if found is None:
        return ()
    rest = f"{text[: found.start]} {text[found.end :]}"
    weekdays = {weekday_number(name) for name in _WEEKDAY.findall(rest)}
    if _FILLER.sub("", rest) or len(weekdays) > 1 or (weekdays and _WEEKDAY.search(text, found.start, found.end)):
        return ()
    return tuple([day for day in found.readings if day.weekday() in weekdays] or found.readings)


def find_dates(text: str, conventions: Conventions = UNKNOWN) -> list[Mention[date]]:
    """Every date in `text`, in order. A relative date, or one with no year, is found only with `conventions.on`."""
    plain = normalize(text)
    chosen: list[_Candidate] = []
    candidates = _candidates(plain, conventions, alone=False)
    # A period's ends come first, so that they win over the same words with a year counted from `on`.
    candidates[:0] = [_Candidate(*one) for one in period_ends(plain, candidates)]
    for found in sorted(candidates, key=lambda one: (one.start, -one.end)):
        if not chosen or found.start >= chosen[-1].end:
            chosen.append(found)
        elif _rank(found) > _rank(chosen[-1]):
            chosen[-1] = found
    places = [(with_brackets(text, start, end), days) for start, end, days in chosen if days]
    return [Mention(start, end, text[start:end], tuple(days)) for (start, end), days in places]


def _rank(found: _Candidate) -> tuple[int, bool]:
    return found.end - found.start, bool(found.readings)


def _candidates(text: str, conventions: Conventions, alone: bool) -> list[_Candidate]:
    """Words that look like a date. `alone` says that the text is meant to be one date."""
    found = []
    for start, end, days in calendar_dates(text, conventions):
        # In running text, "30 days after 1 March 2024" must leave the date itself to be found.
        start, days = with_offset(text, start, days) if alone else (start, days)
        found.append(_Candidate(start, end, days))
    if on := conventions.on:
        written = {at for one in found for at in range(one.start, one.end)}
        for start, end, days in relative_dates(text, on):
            if written.isdisjoint(range(start, end)) and not (alone and found and _is_aside(text, start, end)):
                start, days = with_offset(text, start, days)
                found.append(_Candidate(start, end, [day for day in days if day >= on or not conventions.deadlines]))
    return found


def _is_aside(text: str, start: int, end: int) -> bool:
    return not _FILLER.sub("", text[start:end])
