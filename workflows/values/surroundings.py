"""Words outside a number or a date that may change what it means: a table's unit, a range, or a count of days."""

from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property

from workflows.values.numerals import CARDINAL, HAN_NUMERAL
from workflows.values.patterns import GAP, compiled, normalize
from workflows.values.relative_dates import WEEKDAY

_HAN_UNIT = r"(?:人民币|港币|新台币)? ?(?:[十百千]?[万亿]|千) ?(?:[美港欧日]?元|股|吨|人民币|港币)"
_CURRENCY = r"(?:(?:us|hk)?[$€£¥₹]|usd|eur|gbp|rmb|cny|inr|rs\.?|rm|dollars|euros)"
_SCALES = r"(?:thousands|millions|billions|lakhs|lacs|crores)"
_LATIN_UNIT = (
    rf"(?:(?:{_CURRENCY} ?)?(?:{_SCALES}|'000s?|000s)|teur"
    rf"|{_CURRENCY} ?(?:000|thousand|million|billion|crore|lakh|mn|bn|m|k))\b"
)
# A heading holds until the next one. A label holds for its own line and for its column.
_HEADING = compiled(
    rf"单位 ?[:为] ?(?:(?P<han>{_HAN_UNIT})|(?:人民币)?元)"
    rf"|(?:(?:\(|^|(?<=\n)|(?:\b(?:amounts|figures|expressed|stated|presented)|{_CURRENCY}) (?:are )?)(?=in )"
    rf"|\bunits?: ?)(?P<latin>(?:in )?{_LATIN_UNIT})"
)
_LABEL = compiled(
    rf"[(/] ?({_HAN_UNIT}|{_LATIN_UNIT})(?= ?[),|\t\n])|(?<![\w,.])({_CURRENCY} ?'000|(?-i:TEUR))(?![\w,])"
)
_CELL = compiled(r"[|\t]")
_OWN_FIGURE = compiled(r"[ ):|\t]*(?!(?:19|20)\d\d\b)[-($€£¥]*\d")

_COUNT = rf"(?:\d{{1,3}}|{CARDINAL}|\ban?|\bthe)\)?"
_LENGTH = rf"{_COUNT}[-\s]{{0,3}}(?:(?:business|working|calendar)\s)?(?:day|week|month|year)s?'?"
_OFFSET_BEFORE = compiled(
    rf"(?:{_LENGTH}|{WEEKDAY}|\b(?:day|anniversary))\s{{1,8}}"
    rf"(?:after|from|before|following|prior\sto|(?:(?<=s\s)|(?<=ry\s))of)\s{{1,8}}(?:the\s)?\Z"
)
_OFFSET_AFTER = compiled(
    rf"(?:[之以]?[后前]|起)的?第? ?(?:\d{{1,3}}|{HAN_NUMERAL}{{1,4}}) ?个?"
    r"(?:工作|自然|交易)?(?:[天日周年]|(?<=个)月|星期)"
    rf"|的?(?:次日|前一[天日])| (?:\+|plus) ?{_LENGTH}"
)
_SCALE_AFTER = compiled(rf"[)\]】」”\"*_]{{1,8}}{GAP}(?:[万亿]|[mb]illion\b)")
_RANGE = compiled(r"[-~—]| ?(?:[~至到]|to) ?")
_SPACED_RANGE = compiled(r"([$€£¥])[^$€£¥]+ - \1")
_NUMBER_BEFORE = compiled(rf"(?<![\w.,-])(\d[\d.,]*|{CARDINAL}|{HAN_NUMERAL}+)[^\d]{{1,5}}\Z")
_BETWEEN = compiled(r"\bbetween \Z")
_REACH = 60


@dataclass
class Surroundings:
    """Each method takes the offsets of a value in `text`, and gives the words that bear on it, or None."""

    text: str

    def offset(self, start: int, end: int) -> str | None:
        """The "30 days after" of a date."""
        before = _OFFSET_BEFORE.search(self._plain, max(start - _REACH, 0), start)
        found = before or _OFFSET_AFTER.match(self._plain, end)
        return self._words(*found.span()) if found else None

    def scale(self, start: int, end: int) -> str | None:
        """The 万元 or "in thousands" that a heading or a label states for a figure."""
        if after := _SCALE_AFTER.match(self._plain, end):
            return self._words(start, after.end())
        return self._label(start) or self._heading(start)

    def is_range(self, low: tuple[int, int], high_start: int) -> bool:
        """Whether the words between two numbers make them the ends of a range."""
        start, end = low
        if self._plain[end:high_start] == " and ":
            return bool(_BETWEEN.search(self._plain, max(start - _REACH, 0), start))
        if self._plain[end:high_start] == " - ":  # Otherwise it more often parts two columns.
            return bool(_SPACED_RANGE.fullmatch(self._plain, start, high_start + 1))
        joint = _RANGE.match(self._plain, end)
        return joint is not None and joint.end() == high_start

    def number_before(self, start: int) -> tuple[int, int] | None:
        """Where a numeral stands just before `start`, whether or not the reader takes it for a number."""
        found = _NUMBER_BEFORE.search(self._plain, max(start - _REACH, 0), start)
        return found.span(1) if found else None

    def _heading(self, start: int) -> str | None:
        index = bisect_right(self._headings, start, key=lambda one: one[0])
        return self._headings[index - 1][1] if index else None

    def _label(self, start: int) -> str | None:
        """The last label before `start`, of those in its line or above it in the same table."""
        line_start = self._plain.rfind("\n", 0, start) + 1
        column = self._column(start)
        index = bisect_right(self._labels, start, key=lambda one: one[0])
        for at, words in reversed(self._labels[max(index - _REACH, 0) : index]):
            if at >= line_start:
                return words
            if self._plain.find("\n\n", at, start) >= 0:
                return None
            if self._column(at) in (column, None) and not self._has_own_figure(at):
                return words
        return None

    def _column(self, at: int) -> int | None:
        """None in a line that is not a table's row."""
        line_start = self._plain.rfind("\n", 0, at) + 1
        if not _CELL.search(self._plain, line_start, self._line_end(at)):
            return None
        return len(_CELL.findall(self._plain, line_start, at))

    def _has_own_figure(self, at: int) -> bool:
        """Whether the label at `at` is a row's or a field's, as in 注册资本(万元): 500, and not a column's."""
        return bool(_OWN_FIGURE.match(self._plain, at, self._line_end(at)))

    def _line_end(self, at: int) -> int:
        end = self._plain.find("\n", at)
        return len(self._plain) if end < 0 else end

    def _words(self, start: int, end: int) -> str:
        return " ".join(self.text[start:end].split())

    @cached_property
    def _plain(self) -> str:
        return normalize(self.text)

    @cached_property
    def _headings(self) -> list[tuple[int, str | None]]:
        """Where each ends, and its words if it states a scale."""
        return [
            (found.end(), self._words(*found.span(found.lastgroup)) if found.lastgroup else None)
            for found in _HEADING.finditer(self._plain)
        ]

    @cached_property
    def _labels(self) -> list[tuple[int, str]]:
        return [(found.end(), self._words(*found.span(found.lastindex or 0))) for found in _LABEL.finditer(self._plain)]
