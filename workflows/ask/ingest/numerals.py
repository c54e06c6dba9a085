"""Numbers in digits or in Chinese."""

import re

_DIGITS = {digit: value for value, digit in enumerate("零一二三四五六七八九")} | {"〇": 0, "○": 0, "两": 2}
_UNITS = {"十": 10, "百": 100, "千": 1000}

_SMALL = "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety hundred"
_ENGLISH = dict(enumerate(_SMALL.split(), 1)) | {10 * tens: word for tens, word in enumerate(_TENS.split(), 2)}
_CHINESE = "[〇○零一二两三四五六七八九十百千万]{1,15}"
_COUNTED = "(?=[天日年元倍周岁]|个月|个?工作日|个?小时)"

NUMERAL = rf"(?:\d{{1,9}}|{_CHINESE})"


def to_int(numeral: str) -> int:
    """39, 三十九, 一千零二十七 or, digit by digit, 二〇〇八."""
    if numeral.isdecimal():
        return int(numeral)
    total = pending = 0
    for character in numeral:
        if character == "万":
            total, pending = (total + pending or 1) * 10_000, 0
        elif character in _UNITS:
            total, pending = total + (pending or 1) * _UNITS[character], 0
        else:
            pending = pending * 10 + _DIGITS[character]
    return total + pending


def figures(text: str, *, loosely: bool = False) -> set[str]:
    """The numbers in `text`, spelled one way: 1,000.50 → 1000.5, 三十日 → 30. `loosely` also takes all number words."""
    found = re.findall(r"\d+(?:\.\d+)?", re.sub(r"(?<=\d),(?=\d{3})", "", text))
    chinese = re.findall(_CHINESE if loosely else rf"(?<!\d){_CHINESE}{_COUNTED}", text)
    english = [value for value, word in _ENGLISH.items() if loosely and re.search(rf"\b{word}\b", text, re.I)]
    return {f"{number:.12g}" for number in [*map(float, found), *map(to_int, chinese), *english]}
