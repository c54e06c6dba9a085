"""The numbers of articles, and the figures that an answer may repeat."""

import re

from workflows.values import find_numbers
from workflows.values.numerals import whole_number
from workflows.values.patterns import normalize

_CHINESE = "[〇○零一二两三四五六七八九十百千万]{1,15}"
_COUNTED = "(?=[天日年元倍周岁]|个月|个?工作日|个?小时)"

NUMERAL = rf"(?:\d{{1,9}}|{_CHINESE})"


def to_int(numeral: str) -> int:
    """39, 三十九, 一千零二十七 or, digit by digit, 二〇〇八. What is no number gives 0."""
    return whole_number(normalize(numeral)) or 0


def figures(text: str, *, loosely: bool = False) -> set[str]:
    """The numbers in `text`, spelled one way: 1,000.50 → 1000.5, 三十日 → 30. `loosely` also takes all number words."""
    found = re.findall(r"\d+(?:\.\d+)?", re.sub(r"(?<=\d),(?=\d{3})", "", text))
    chinese = filter(None, map(to_int, re.findall(_CHINESE if loosely else rf"(?<!\d){_CHINESE}{_COUNTED}", text)))
    worded = [reading for mention in find_numbers(text) for reading in mention.readings] if loosely else []
    return {f"{float(number):.12g}" for number in [*found, *chinese, *worded]}
