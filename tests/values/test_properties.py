# ruff: noqa: SIM905
import random
from datetime import date, timedelta
from decimal import Decimal

import pytest
from babel.dates import format_date
from babel.numbers import format_currency

from workflows.values import Conventions, find_dates, find_numbers, read_date, read_number

SMALL = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen".split()
SMALL += ["sixteen", "seventeen", "eighteen", "nineteen"]
TENS = ["", "", "twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
PIECES = [
    *"0123456789零一二两三五十百千万亿点半又分之负元角股年月日周个前后下底,，.-/:()$€%'½² \n\tmkeİ",
    " ",
    " ",
    " ",
]
PIECES += "12 2024 000 one twenty hundred million and a half third point USD cents years May next Friday ago of".split()
PIECES += [
    "百分之",
    "in ",
    "days ",
    "after ",
    "today",
    "(3)",
    "end of ",
    "month",
    "块",
    "毛",
    "整",
    "dollars",
    "cr",
    "b",
]


def english(number):
    for scale, name in [(10**9, "billion"), (10**6, "million"), (1000, "thousand"), (100, "hundred")]:
        if number >= scale:
            high, low = divmod(number, scale)
            return f"{english(high)} {name}" + (f" {'and ' * (low < 100)}{english(low)}" if low else "")
    return SMALL[number] if number < 20 else TENS[number // 10] + (f"-{SMALL[number % 10]}" if number % 10 else "")


def chinese(number, digits, scales):
    for scale, name in zip([10**8, 10**4, 1000, 100, 10], scales, strict=True):
        if number >= scale:
            high, low = divmod(number, scale)
            rest = "零" * (low < scale // 10) + chinese(low, digits, scales) if low else ""
            return chinese(high, digits, scales) + name + rest
    return digits[number]


def test_a_number_that_is_spelled_out_reads_as_itself():
    chance = random.Random(0)
    for _ in range(400):
        number = int("".join(chance.choices("00000123456789", k=chance.randint(1, 12))))
        plain = chinese(number, "零一二三四五六七八九", "亿万千百十")
        capital = chinese(number, "零壹贰叁肆伍陆柒捌玖", "億萬仟佰拾")
        for words in (f"{english(number)} dollars", f"{plain}股", f"{capital}元整"):
            assert read_number(words) == (number,), words
            assert [one.text for one in find_numbers(f"共计 {words}。")] == [words]


@pytest.mark.parametrize("locale", ["en_US", "en_GB", "en_IN", "de_DE", "de_CH", "fr_FR", "nl_NL", "es_ES", "zh_CN"])
def test_what_a_locale_writes_reads_as_itself(locale):
    chance, conventions = random.Random(locale), Conventions.of("", locale)
    for _ in range(40):
        amount = Decimal(chance.randint(-(10**6), 10 ** chance.randint(1, 11))).scaleb(-2)
        words = format_currency(amount, chance.choice(["EUR", "USD", "GBP"]), locale=locale).replace("$US", "$")
        assert read_number(words, conventions) == (amount,), words
        day = date(1970, 1, 1) + timedelta(chance.randrange(25_000))
        for length in ("short", "medium", "long"):
            assert read_date(words := format_date(day, length, locale), conventions) == (day,), words


def test_any_text_gives_ordered_mentions_that_read_the_same_alone():
    chance = random.Random(0)
    for _ in range(2500):
        text = "".join(chance.choices(PIECES, k=chance.randint(1, 12)))
        conventions = Conventions.of(text, on=date(2024, 2, 27))
        for find, read in ((find_numbers, read_number), (find_dates, read_date)):
            read(text, conventions)
            end = 0
            for mention in find(text, conventions):
                assert end <= mention.start < mention.end, text
                assert read(text[mention.start : mention.end], conventions) == mention.readings, text
                end = mention.end
        for number in find_numbers(text, conventions):
            assert read_number(text[number.bare_start : number.bare_end], conventions) == number.readings, text


@pytest.mark.parametrize("piece", ["1", "1.", "1'", "一", "万", " ", "\n", "("])
def test_a_long_run_is_no_number_and_no_date(piece):
    text = f"1{piece * 50_000}1"
    conventions = Conventions.of(text, on=date(2024, 2, 27))
    assert find_dates(text, conventions) == []
    assert all(len(one.text) < 10 for one in find_numbers(text, conventions))
