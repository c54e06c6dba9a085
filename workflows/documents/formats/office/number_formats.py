"""A number or a time, as a cell's format shows it."""

import datetime
import operator
import re
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction

_PIECE = re.compile(
    r'"(?P<quoted>[^"]*)"|[\\!](?P<escaped>.)|\[\$(?P<currency>[^]-]*)[^]]*\]|\[[^]]*\]|[_*].'
    r"|(?P<digits>(?:[#0?]+(?:\\? ))?[#0?]+/(?:[1-9]\d*|[#0?]+)|(?:[#0?][#0?,.]*|\.[#0?]+)(?:E[+-]0+)?|General|@)"
    r"|(?P<plain>.)",
    re.IGNORECASE,
)
_SECTION = re.compile(r'(?:^|;)((?:"[^"]*"|\\.|[^;])*)')
_CONDITION = re.compile(r"\[(<=|>=|<>|<|>|=) *(-?\d+(?:\.\d+)?)\]")
_TESTS = {"<=": operator.le, ">=": operator.ge, "<>": operator.ne, "<": operator.lt, ">": operator.gt, "=": operator.eq}
_LITERAL = re.compile(r'"[^"]*"|\\.|[_*].|\[(?![hms]+\])[^]]*\]', re.IGNORECASE)
_TIME_PIECE = re.compile(r'"([^"]*)"|\\(.)|[_*].|(\[[hms]+\]|h+|m+|s+(?:\.0+)?)|\[[^]]*\]|(.)', re.IGNORECASE)
_SECONDS = {"h": 3600, "m": 60, "s": 1}


def number_text(value: float, number_format: str) -> str:
    sections = _SECTION.findall(number_format)
    index = _section_of(value, sections)
    pieces = list(_PIECE.finditer(sections[index]))
    patterns = [piece["digits"] for piece in pieces if piece["digits"]]
    number = Decimal(f"{abs(value):.15g}") * 100 ** sum(piece["plain"] == "%" for piece in pieces)
    if len(patterns) == 1:
        digits = [_digits(number, patterns[0])]
    elif all(re.fullmatch("[#0?]+", pattern) for pattern in patterns):
        digits = _spread(number, patterns)
    else:
        return _in_full(value)
    text = "".join(digits.pop(0) if piece["digits"] else "".join(piece.groups("")) for piece in pieces).strip()
    # A format may mark a negative number by its colour alone.
    if value < 0 and patterns and not (index and re.search(r"[-(−]", text)):
        return f"-{text}"
    return text


def duration_text(value: datetime.timedelta, number_format: str) -> str:
    """The unit in brackets is not carried over into the next: 37:30 for [h]:mm."""
    section = _SECTION.findall(number_format)[0]
    decimals = len("".join(re.findall(r"s\.(0+)", section.lower())[:1]))
    seconds = round(abs(value.total_seconds()), decimals)
    text = "-" * (value < datetime.timedelta())
    for quoted, escaped, unit, plain in _TIME_PIECE.findall(section):
        text += quoted + escaped + plain
        if unit:
            letters = unit.lower().strip("[]").partition(".")[0]
            count = int(seconds // _SECONDS[letters[0]])
            text += str(count if unit.startswith("[") else count % 60).zfill(len(letters))
            if "." in unit:
                text += f"{seconds % 1:.{decimals}f}"[1:]
    return text.strip()


def moment_text(value: datetime.datetime | datetime.time, number_format: str) -> str:
    """Only the parts that the format shows, but in ISO's order, which has one reading."""
    if number_format == "General":
        return str(value).removesuffix(" 00:00:00")
    letters = _LITERAL.sub("", _SECTION.findall(number_format)[0]).lower().replace("am/pm", "")
    parts = []
    if isinstance(value, datetime.datetime) and (re.search("[yd]", letters) or not re.search("[hs]", letters)):
        parts.append(value.date().isoformat()[: 10 if "d" in letters else 7])
    if not parts or (re.search("[hs]", letters) and (value.hour or value.minute or value.second)):
        parts.append(value.strftime("%H:%M:%S" if "s" in letters else "%H:%M"))
    return " ".join(parts)


def _in_full(value: float) -> str:
    return f"{value:.15g}"


def _section_of(value: float, sections: list[str]) -> int:
    conditions = [_CONDITION.search(section) for section in sections[:3]]
    if not any(conditions):
        if value == 0 and len(sections) > 2:
            return 2
        return int(value < 0 and len(sections) > 1)
    for index, condition in enumerate(conditions):
        if not condition or _TESTS[condition[1]](value, float(condition[2])):
            return index
    return 0


def _digits(number: Decimal, pattern: str) -> str:
    if pattern.lower() in ("general", "@"):
        return _in_full(float(number))
    if "/" in pattern:
        return _fraction(number, pattern)
    mantissa, _, exponent = pattern.upper().partition("E")
    power = number.adjusted() if exponent and number else 0
    thousands = len(mantissa) - len(mantissa.rstrip(","))
    whole, _, decimals = mantissa.rstrip(",").partition(".")
    step = Decimal(10) ** -len(decimals)
    rounded = number.scaleb(-power - 3 * thousands).quantize(step, ROUND_HALF_UP, Context(prec=999))
    integer, _, fraction = format(rounded, ",f" if "," in whole else "f").partition(".")
    fraction = fraction.rstrip("0").ljust(decimals.count("0"), "0")
    text = integer.zfill(whole.count("0"))
    if fraction:
        text += f".{fraction}"
    if exponent:
        text += f"E{power:+0{len(exponent)}}"
    return text


def _fraction(number: Decimal, pattern: str) -> str:
    places = pattern.rpartition("/")[2]
    if places.isdigit() and int(places):
        denominator = int(places)
    else:
        denominator = Fraction(number).limit_denominator(10 ** len(places) - 1).denominator
    numerator = round(number * denominator)
    whole, rest = divmod(numerator, denominator)
    if " " not in pattern or (rest and not whole):
        return f"{numerator}/{denominator}"
    return f"{whole} {rest}/{denominator}" if rest else str(whole)


def _spread(number: Decimal, patterns: list[str]) -> list[str]:
    """A whole number over several groups, filled from the right, as in 000-0000-0000."""
    left = f"{number.to_integral_value(ROUND_HALF_UP):f}"
    groups: list[str] = []
    for at, pattern in reversed(list(enumerate(patterns))):
        cut = max(len(left) - len(pattern), 0) if at else 0
        groups.insert(0, left[cut:].zfill(pattern.count("0")))
        left = left[:cut]
    return groups
