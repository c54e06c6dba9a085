"""What settles words that have two readings: a locale, else the rest of the document."""

import re
from collections import Counter
from dataclasses import dataclass
from datetime import date
from typing import Literal, NamedTuple, Self, cast

from workflows.core.errors import UsageError
from workflows.values.patterns import HAN, compiled

DecimalMark = Literal[".", ","]
DateOrder = Literal["dmy", "mdy", "ymd"]

_MAJORITY = 4  # One way of writing settles the others when it is this many times as common.
_LANGUAGE_SAMPLE = 20_000


class _Style(NamedTuple):
    decimal_mark: DecimalMark | None = None
    date_order: DateOrder | None = None
    space_groups: bool = False


_CHINESE = _Style(".", "ymd")
# Common words that no other of these languages has. English is written with the day first and with the month first.
_WORDS = {
    word: style
    for style, words in [
        (_Style("."), "the and of to for with from that this are were is be by at it we you will has have paid"),
        (_Style(",", "dmy"), "der das und ist für mit von nicht wir sie bitte vom zum rechnung betrag datum"),
        (_Style(",", "dmy"), "het een van voor niet zijn wij uw factuur bedrag totaal btw"),
        (_Style(",", "dmy"), "della che sono alla fattura totale importo não uma você são fatura"),
        (_Style(",", "dmy", True), "les est pour avec une nous vous sur dans facture montant tva"),
        # Spanish has both decimal marks, by country.
        (_Style(None, "dmy"), "el los las por factura fecha importe"),
    ]
    for word in words.split()
}
_FIGURE = compiled(r"(?<![\w.,])\d+(?:[.,]\d+)+(?![.,]?\d)")
_MONEY_OR_RATE = compiled(r"[$€£¥%]|\b(?:eur|euros?|usd|gbp|chf)\b")
_MARKED = {
    mark: compiled(rf"\d{{1,3}}(?:[{group}]\d{{3}})+[{mark}]\d+|\d{{1,3}}(?:[{group}]\d{{3}}){{2,}}|\d+[{mark}]\d\d?")
    for mark, group in (".,", ",.")
}
_ACCOUNT = compiled(r"\d[.,]\d\d ?dr\b|\b(?:balance|bal\b)[^\n]{0,40}\d\.\d\d ?cr\b")
_YEAR_LAST = compiled(r"(?<![\w./-])(\d\d?)([-/.])(\d\d?)\2((?:19|20)?\d\d)(?![-/.]?\d)")


@dataclass(frozen=True)
class Conventions:
    """How a document writes numbers and dates. `None` means that it is not known."""

    decimal_mark: DecimalMark | None = None
    date_order: DateOrder | None = None
    space_groups: bool = False
    """Whether a plain space parts the thousands, so that `2 100` in running text is one number."""
    on: date | None = None
    """The day from which relative dates are counted. Without it they are refused."""
    deadlines: bool = False
    """Whether the dates are deadlines, so that "Friday" is the next one and not the last."""
    is_statement: bool = False
    """Whether the document is a statement of account, in which `Cr` after rupees is a credit and not crores."""

    @classmethod
    def of(cls, text: str, locale: str | None = None, on: date | None = None) -> Self:
        """The conventions of `locale`, else those that the numbers, the dates and the language of `text` show."""
        given = _Style() if locale is None else _locale_style(locale)
        language = _language_style(text[:_LANGUAGE_SAMPLE])
        return cls(
            decimal_mark=given.decimal_mark or _decimal_mark(text, language),
            date_order=given.date_order or _date_order(text, language),
            space_groups=(language if locale is None else given).space_groups,
            on=on and date(on.year, on.month, on.day),  # A datetime is a date too.
            is_statement=bool(_ACCOUNT.search(text)),
        )


UNKNOWN = Conventions()


def _locale_style(name: str) -> _Style:
    from babel import Locale, UnknownLocaleError
    from babel.numbers import get_decimal_symbol, get_group_symbol

    try:
        locale = Locale.parse(name.replace("-", "_"))
    except (UnknownLocaleError, ValueError, TypeError, AttributeError):
        raise UsageError(f"{name!r} is not a known locale. Name one like en-US, en-GB, de or zh-CN.") from None
    order = "".join(dict.fromkeys(re.findall("[dmy]", locale.date_formats["short"].pattern.lower())))
    known = order in ("dmy", "mdy", "ymd") and str(locale) != "en"  # English alone does not say which comes first.
    mark: DecimalMark = "," if get_decimal_symbol(locale) == "," else "."
    return _Style(mark, cast(DateOrder, order) if known else None, get_group_symbol(locale).isspace())


def _language_style(text: str) -> _Style:
    votes = Counter(_WORDS[word] for word in re.findall(r"[^\W\d]+", text.lower()) if word in _WORDS)
    votes[_CHINESE] = len(re.findall(HAN, text))
    (first, most), (_, second) = [*votes.most_common(2), (_Style(), 0)][:2]
    return first if most > second else _Style()


def _decimal_mark(text: str, language: _Style) -> DecimalMark | None:
    sure: Counter[str] = Counter()
    unsure: Counter[str] = Counter()
    for found in _FIGURE.finditer(text):
        for mark, pattern in _MARKED.items():
            if pattern.fullmatch(found[0]):
                # 1.2 may be a section, 14.30 a time and 10,11 a list, unless it is an amount.
                short = re.fullmatch(r"\d\d?[.,]\d+", found[0])
                amount = _MONEY_OR_RATE.search(text, max(found.start() - 4, 0), found.end() + 5)
                (unsure if short and not amount else sure)[mark] += 1
    if sure:
        return cast(DecimalMark | None, _majority(sure))
    if language.decimal_mark is None:
        return cast(DecimalMark | None, _majority(unsure))
    return None if set(unsure) == {","} and language == _Style(".") else language.decimal_mark


def _date_order(text: str, language: _Style) -> DateOrder | None:
    votes: Counter[str] = Counter()
    for first, separator, second, year in _YEAR_LAST.findall(text):
        low, high = sorted([int(first), int(second)])
        if 1 <= low <= 12 < high <= 31 and (len(year) == 4 or (separator == "/" and language != _CHINESE)):
            votes["dmy" if high == int(first) else "mdy"] += 1
    if votes:
        return cast(DateOrder, next(iter(votes))) if len(votes) == 1 else None
    return language.date_order


def _majority(votes: Counter[str]) -> str | None:
    return next((way for way, count in votes.items() if count >= _MAJORITY * (votes.total() - count)), None)
