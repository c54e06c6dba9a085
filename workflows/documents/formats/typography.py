"""Plain characters for what formats keep as styling: raised digits, ticked boxes, list numbers and equations."""

import re
from functools import lru_cache
from typing import Literal, NamedTuple

Script = Literal["super", "sub"]

TICKED, UNTICKED = "☑", "☐"
PAGE_NUMBER = re.compile(r"[-—–] ?\d+ ?[-—–]|第 ?\d+ ?页.{0,3}(共 ?\d+ ?页)?|Page \d+( of \d+)?")

_SCRIPTS = {
    "super": str.maketrans("0123456789+-−=()", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁼⁽⁾"),
    "sub": str.maketrans("0123456789+-−=()", "₀₁₂₃₄₅₆₇₈₉₊₋₋₌₍₎"),
}
_PRIVATE_USE = 0xF000  # Windows stores a symbol font's character either at its code or this far above it.


def _symbol_font(codes: str, seen: str) -> dict[int, str]:
    return {ord(code) + shift: sign for code, sign in zip(codes, seen, strict=True) for shift in (0, _PRIVATE_USE)}


_SYMBOL_FONTS = {
    "wingdings2": _symbol_font("OPQRSTUV£\x98\x99\x9c\x9d\xa2jklmnopqrs", "✗✓☒☑☒☒⊗⊗☐●○◉◉■①②③④⑤⑥⑦⑧⑨⑩"),
    "wingdings": _symbol_font("lmnopqrx¡¤§¨ûüýþ\x9fØàè()*", "●○■☐☐☐☐☒○◉▪☐✗✓☒☑•➢→→☎✆✉"),
    "webdings": _symbol_font("acgr", "✓☐■✗"),
    "zapfdingbats": _symbol_font("345678lmnopqr", "✓✔✕✖✗✘●○■☐☐☐☐"),
    "symbol": _symbol_font(
        "abcdefghiklmnopqrstuwxyzDFGLPQSW£¥®°±³´·¸¹»ÒÓÔÖå", "αβχδεφγηικλμνοπθρστυωξψζΔΦΓΛΠΘΣΩ≤∞→°±≥×•÷≠≈®©™√∑"
    )
    | _symbol_font(*["0123456789 %()+,-./:<=>"] * 2),
}


class Font(NamedTuple):
    name: str | None = None
    script: Script | None = None
    hidden: bool = False
    """Hidden or struck out."""


def as_seen(text: str, font: Font) -> str:
    if font.hidden:
        return ""
    if font.name and (symbols := _symbols_of(font.name)):
        text = text.translate(symbols)
    return text.translate(_SCRIPTS[font.script]) if font.script else text


@lru_cache(256)
def _symbols_of(font: str) -> dict[int, str] | None:
    return _SYMBOL_FONTS.get(re.sub(r"^\w+\+|[ '\"]|-?regular$|mt$", "", font.lower()))


def checkbox(ticked: bool) -> str:
    return TICKED if ticked else UNTICKED


def bullet(character: str, font: str | None) -> str:
    """A bullet is a dash, unless it is a box or a tick, which says something."""
    seen = as_seen(character, Font(font))
    return seen if seen in tuple("☐☑☒□✓✔✗✘") else "-"


_ROMAN = {"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40, "x": 10, "ix": 9}
_ROMAN |= {"v": 5, "iv": 4, "i": 1}
_CHINESE = ("chineseCounting", "japaneseCounting", "taiwaneseCounting", "ideographDigital")
_SERIES = {
    "decimalEnclosedCircle": "①②③④⑤⑥⑦⑧⑨⑩⑪⑫⑬⑭⑮⑯⑰⑱⑲⑳",
    "decimalEnclosedParen": "⑴⑵⑶⑷⑸⑹⑺⑻⑼⑽⑾⑿⒀⒁⒂⒃⒄⒅⒆⒇",
    "decimalEnclosedFullstop": "⒈⒉⒊⒋⒌⒍⒎⒏⒐⒑⒒⒓⒔⒕⒖⒗⒘⒙⒚⒛",
    "ideographEnclosedCircle": "㈠㈡㈢㈣㈤㈥㈦㈧㈨㈩",
    "ideographTraditional": "甲乙丙丁戊己庚辛壬癸",
    "ideographZodiac": "子丑寅卯辰巳午未申酉戌亥",
    "ordinalText": ["First", "Second", "Third", "Fourth", "Fifth", "Sixth", "Seventh", "Eighth", "Ninth", "Tenth"],
    "cardinalText": ["One", "Two", "Three", "Four", "Five", "Six", "Seven", "Eight", "Nine", "Ten"],
}
_FORMAL = {
    "chineseLegalSimplified": str.maketrans("一二三四五六七八九十百千", "壹贰叁肆伍陆柒捌玖拾佰仟"),
    "ideographLegalTraditional": str.maketrans("一二三四五六七八九十百千", "壹貳參肆伍陸柒捌玖拾佰仟"),
}


def list_number(count: int, style: str) -> str:
    """`style` is one of Word's names, such as "lowerRoman". One that is not known gives digits."""
    if style == "none":
        return ""
    if not 0 < count < 10_000:
        return str(count)
    if count <= len(series := _SERIES.get(style.removesuffix("Chinese"), "")):
        return series[count - 1]
    if style.startswith(_CHINESE) or style in _FORMAL:
        places = zip(f"{count:04}", ("千", "百", "十", ""), strict=True)
        text = "".join("零一二三四五六七八九"[int(digit)] + unit * (digit != "0") for digit, unit in places)
        text = re.sub("零+", "零", text).strip("零")
        return text.translate(_FORMAL[style]) if style in _FORMAL else re.sub("^一十", "十", text)
    if style.endswith("Letter"):
        text = chr(ord("a") + (count - 1) % 26) * ((count + 25) // 26)
    elif style.endswith("Roman"):
        text = ""
        for letters, worth in _ROMAN.items():
            times, count = divmod(count, worth)
            text += letters * times
    elif style == "ordinal":
        text = f"{count}{'th' if count % 100 in (11, 12, 13) else {1: 'st', 2: 'nd', 3: 'rd'}.get(count % 10, 'th')}"
    else:
        text = f"{count:02}" if style == "decimalZero" else str(count)
    return text.upper() if style.startswith("upper") else text


def fraction(numerator: str, denominator: str) -> str:
    """In brackets, or 1½ would read 11/2."""
    return f"({_grouped(numerator)}/{_grouped(denominator)})"


def root(radicand: str, degree: str = "") -> str:
    return f"{scripted('', above=degree)}√({radicand})"


def scripted(base: str, below: str = "", above: str = "") -> str:
    for text, script, mark in ((below, "sub", "_"), (above, "super", "^")):
        small = _SCRIPTS[script]
        base += text.translate(small) if all(ord(sign) in small for sign in text) else mark + _grouped(text)
    return base


def _grouped(term: str) -> str:
    return term if re.fullmatch(r"[\w.]*", term) else f"({term})"
