import pytest

from workflows.core.errors import UsageError
from workflows.values import Conventions


@pytest.mark.parametrize(
    ("text", "mark"),
    [
        ("1,250", None),
        ("The total is 1,250.", "."),
        ("合计1,250", "."),
        ("Der Betrag ist 1,250", ","),
        ("The total is 1,250 and the tax is 717,97.", ","),
        ("1,250 and € 7,50", ","),
        ("1.250 / 1,234.50", "."),
        ("1,250 / 1.234,50 / 1,234.50", None),
        ("See pages 10,11 for the 1,250 items.", None),
        ("Punkt 1.2 der Rechnung vom 19.04.2014 um 14.30", ","),
    ],
)
def test_the_decimal_mark_comes_from_other_numbers_and_then_from_the_language(text, mark):
    assert Conventions.of(text).decimal_mark == mark


@pytest.mark.parametrize(
    ("text", "order"),
    [
        ("The date is 03/04/2021.", None),
        ("03/04/2021, due 25/04/2021", "dmy"),
        ("03/04/21, due 4/25/21", "mdy"),
        ("03/04/2021, 25/04/2021 and 04/25/2021", None),
        ("Rechnung vom 03.04.2021", "dmy"),
        ("日期是21/03/04", "ymd"),
    ],
)
def test_the_order_of_dates_comes_from_other_dates_and_then_from_the_language(text, order):
    assert Conventions.of(text).date_order == order


@pytest.mark.parametrize(
    ("locale", "mark", "order"),
    [("en-US", ".", "mdy"), ("en_gb", ".", "dmy"), ("de", ",", "dmy"), ("de-CH", ".", "dmy"), ("zh-CN", ".", "ymd")],
)
def test_a_locale_comes_before_the_text(locale, mark, order):
    conventions = Conventions.of("1.234,50 on 25/04/2021", locale)
    assert (conventions.decimal_mark, conventions.date_order) == (mark, order)


def test_english_alone_does_not_say_whether_the_day_comes_first():
    assert Conventions.of("03/04/2021", "en").date_order is None


@pytest.mark.parametrize("locale", ["", "xx-YY", "German", "../en", 5])
def test_an_unknown_locale_is_a_usage_error(locale):
    with pytest.raises(UsageError, match="not a known locale"):
        Conventions.of("", locale)
