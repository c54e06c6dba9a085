"""The numbers of a text, told apart from the pieces of dates, identifiers and ordinary words."""

import re
from collections.abc import Iterator
from decimal import Context, Decimal, localcontext
from itertools import zip_longest

from workflows.values.amounts import CLOSE, Amount, amount_at
from workflows.values.calendar_dates import without_dates
from workflows.values.conventions import UNKNOWN, Conventions
from workflows.values.mention import NumberMention
from workflows.values.numerals import FIGURE, HAN_NUMERAL, NUMERAL_START, figure_value
from workflows.values.patterns import HAN, compiled, normalize, one_line, with_brackets
from workflows.values.units import CURRENCY_AFTER

_EXACT = Context(prec=200)  # The caller's own decimal context must not round a value.

_RUN = compiled(r"(?<!\d)\d+(?:[.,]\d+)+")
_SPACED = compiled(r"(?<![\d.,])[1-9]\d{0,2}(?: \d{3}){1,6}(?!\d)")
_RANGE = compiled(rf"(?<![\d.,'/-])(?!\d{{3}}-\d{{4}}\b|0\d)({FIGURE})-(?!0\d)({FIGURE})(?![-/\d])")
_RANGE_WORD = compiled(r" ?(?:[-~至到]|to|and|or) ?")

_STUCK_LEFT = compiled(
    r"(?<=[\d_^])|(?<=[a-z])(?<!\bx)|(?<=[a-z\d][-/])|(?<=\d[.,:'])|(?:(?<=[几数周])|(?<=星期|礼拜))(?!\d)"
)
_STUCK_RIGHT = compiled(r"[\w^⁰¹²³⁴-⁹]|(?<=\d)(?:[-/.,:']\d|[-.](?-i:[A-Z]{1,3})\b|@)")
_LEADING_ZERO = compiled(r"0\d\d")
_HAN_BESIDE = compiled(rf"(?<={HAN})|.{HAN}")
_WORD = compiled(rf"{FIGURE}|{HAN_NUMERAL}+|[a-z]+|.")

_OPENED = compiled(r"\( ?\Z")
_BOOKED = compiled(r"\d[\d.,']{2}|[$€£¥] ?\d")
_CELL_END = compiled(rf" ?(?:{CURRENCY_AFTER} ?)?(?:[\n\t|]|  |\Z|(?!\d{{3}}-)[-($€£¥]*\d)")

_DETACHED_SIGN = compiled(r"(?:(?P<cell>[|\t:] *)|\S  +)- \Z")

_HEDGES = compiled(
    r"(?:(?:about|around|approx(?:imately|\.)?|roughly|nearly|almost|some|over|under|up to|at (?:least|most)|only"
    r"|(?:not? )?(?:more|less) than|exactly|the|an?|no\.|[~≈#x×]|大?约为?|大概|将?近|不?超过?|逾|不[低少高多]于"
    r"|不足|至[少多]|最[高低多少]|共计?|[合总累]计|第|每股) ?)*"
)
# Words after a number that would change its value, if they were dropped as a unit.
_CHANGES_VALUE = compiled(
    rf"\d|[¼-¾⅐-⅞⁰¹²³⁴-⁹^]|{HAN_NUMERAL}|[半几兆]|^ ?[成折点打]|^ -$|\b(?:(?:m|b|tr|quadr)il(?!es?\b|li[glms])"
    r"|hundred|thousand|tausend|duizend|tsd|(?:grand|gross|score|cr|doz\w*)\b"
    r"|(?:credit|debit|minus|less|negative)\b|half|point \w|squared|cubed|[a-z]{3,}(?<!mon)(?<!leng)ths?\b)"
)


def read_number(words: str, conventions: Conventions = UNKNOWN) -> tuple[Decimal, ...]:
    """Each number that `words` can mean, the likeliest first: none if they are refused, two if they are ambiguous.

    The words must be one number, though a currency or a unit may stand beside it.
    """
    text = re.sub(r"^- ", "-", one_line(words))
    with localcontext(_EXACT):
        amounts = list(_amounts(_prepared(text, space_groups=True), conventions, alone=True))
    if len(amounts) != 1:
        return ()
    before, after = text[: amounts[0].start], text[amounts[0].end :]
    harmless = len(after) <= 30 and len(after.split()) <= 4 and not _CHANGES_VALUE.search(after)
    return tuple(amounts[0].readings) if harmless and _HEDGES.fullmatch(before) else ()


def find_numbers(text: str, conventions: Conventions = UNKNOWN) -> list[NumberMention]:
    """Every number in `text`, in order. The pieces of dates, times and identifiers are not numbers."""
    plain = _prepared(normalize(text), conventions.space_groups)
    with localcontext(_EXACT):
        amounts = list(_amounts(plain, conventions, alone=False))
    return [
        _mention(text, plain, amount)
        for amount, following in zip_longest(amounts, amounts[1:])
        if not (following and _borrows_scale(plain, amount, following))
    ]


def _mention(text: str, plain: str, amount: Amount) -> NumberMention:
    start, end = with_brackets(text, amount.start, amount.end)
    bare = with_brackets(text, amount.bare_start, amount.bare_end) if amount.reads_bare else (start, end)
    return NumberMention(
        start,
        end,
        text[start:end],
        tuple(amount.readings),
        *bare,
        units=tuple(text[slice(*unit)] for unit in amount.units),
        following=plain[amount.bare_end : amount.bare_end + 32],
        is_scaled=amount.scaled,
    )


def _borrows_scale(text: str, low: Amount, high: Amount) -> bool:
    """The 10 of "10-20万" is not ten."""
    is_range = low.end == low.bare_end and _RANGE_WORD.fullmatch(text, low.end, high.start)
    return bool(is_range) and high.scaled and not low.scaled and low.readings[0] * 1000 <= high.readings[0]


def _prepared(text: str, space_groups: bool) -> str:
    """`text`, at the same offsets, without its dates, and with each space, comma and hyphen between digits decided."""
    text = without_dates(text)

    def grouped(found: re.Match[str]) -> str:
        # "2 100.00" is as likely a quantity and a price.
        sure = " 0" in found[0] or re.search("[$€£¥]", text[max(found.start() - 2, 0) : found.start()])
        return found[0].replace(" ", "'") if space_groups or sure else found[0]

    def listed(found: re.Match[str]) -> str:
        is_list = figure_value(found[0]) is None and not re.search(r",\d{3}(?!\d)", found[0])
        return found[0].replace(",", "\t") if is_list else found[0]

    def ranged(found: re.Match[str]) -> str:
        low, high = figure_value(found[1]), figure_value(found[2])
        is_range = low is not None and high is not None and low < high <= (low + 1) * 100
        return found[0].replace("-", "~") if is_range else found[0]

    return _RANGE.sub(ranged, _RUN.sub(listed, _SPACED.sub(grouped, text)))


def _amounts(text: str, conventions: Conventions, alone: bool) -> Iterator[Amount]:
    """The amounts in a prepared text. `alone` says that the text is meant to be one number."""
    at = floor = 0
    while found := NUMERAL_START.search(text, at):
        amount = amount_at(text, found.start(), floor, conventions)
        if amount and _stands_free(text, amount, floor) and (alone or _is_meant(text, amount)):
            _add_brackets(text, amount, floor, alone)
            _add_detached_sign(text, amount, floor)
            yield amount
            at = floor = amount.end
        else:
            word = _WORD.match(text, found.start()) or found
            at = max(word.end(), amount.bare_end if amount else 0)


def _stands_free(text: str, amount: Amount, floor: int) -> bool:
    """Whether the amount is no piece of an identifier or of a longer number."""
    after_unit = floor > 0 and amount.start - floor <= 1 and not text[floor - 1].isdigit()  # "2x5", "5kg/10kg"
    if _STUCK_LEFT.match(text, amount.start) and NUMERAL_START.match(text, amount.start) and not after_unit:
        return False
    if amount.end > amount.bare_end or not text[amount.end - 1].isascii():
        return not text.startswith(("几", "分之"), amount.end)
    return not _STUCK_RIGHT.match(text, amount.end)


def _is_meant(text: str, amount: Amount) -> bool:
    """Whether running text means these words as a number, and not as a code or a part of another word."""
    if amount.units:
        return True
    if amount.everyday:
        return not text[amount.start].isascii() and not _HAN_BESIDE.match(text, amount.start)
    return not _LEADING_ZERO.match(text, amount.start)


def _add_detached_sign(text: str, amount: Amount, floor: int) -> None:
    """A dash that opens a cell is a minus sign. After a wide gap, it may be one or an empty column."""
    if not text.endswith("- ", floor, amount.start) or amount.readings[0] <= 0:
        return
    sign = _DETACHED_SIGN.search(text, max(amount.start - 40, 0), amount.start)
    if not sign or not (amount.money or _BOOKED.match(text, amount.start)):
        return
    unsigned = [] if sign["cell"] else amount.readings
    amount.negate()
    amount.readings += unsigned
    amount.start -= 2
    amount.reads_bare = False


def _add_brackets(text: str, amount: Amount, floor: int, alone: bool) -> None:
    """Accounts put a negative amount in brackets, at the end of a cell. In a sentence, brackets are only an aside."""
    opened = _OPENED.search(text, max(amount.start - 2, floor), amount.start)
    if not opened or not (close := CLOSE.match(text, amount.end)):
        return
    inner, positive = text[amount.start : amount.end], amount.readings[0] > 0
    is_amount = (amount.money or not amount.units) and _BOOKED.search(inner) and not re.fullmatch(r"(19|20)\d\d", inner)
    if positive and is_amount and (alone or (_CELL_END.match(text, close.end()) and not re.search(HAN, inner))):
        amount.negate()
    elif not alone:
        return
    elif positive and re.fullmatch(r"[\d.,]+ ?%?", inner):
        amount.readings += [-reading for reading in amount.readings]
    amount.start, amount.end, amount.reads_bare = opened.start(), close.end(), False
