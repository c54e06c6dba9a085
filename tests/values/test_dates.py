from datetime import date

import pytest

from workflows.values import Conventions, find_dates, read_date

TUESDAY = date(2024, 2, 27)


def read(words, **conventions):
    return " ".join(map(str, read_date(words, Conventions(**conventions))))


def test_whole_dates():
    phrases = ["2014-04-19", "2014/4/19", "2014.04.19", "20140419", "19.04.2014", "4/19/2014", "19/04/14", "19APR2014"]
    phrases += ["April 19, 2014", "Apr. 19th 2014", "19-Apr-14", "April 19, '14", "the 19th day of\nApril, 2014"]
    phrases += ["nineteenth of April, two thousand and fourteen", "Saturday, 19 April 2014 at 3:30 pm", "2014-Apr-19"]
    phrases += [
        "2014年4月19日",
        "二〇一四年四月十九日",
        "贰零壹肆年肆月壹拾玖日",
        "２０１４ 年 ４ ⽉ １９ ⽇（周六）",
        "一四年四月十九号",
    ]
    phrases += ["民国103年4月19日", "2014-04-19T23:30:00+08:00", "as of April 19, 2014", "自2014年4月19日起"]
    phrases += ["19. April 2014", "19 avril 2014", "19 de abril de 2014", "April 19,2014", "19 Apr 14", "Apr-19-14"]
    assert {words: read(words) for words in phrases} == dict.fromkeys(phrases, "2014-04-19")


def test_what_is_not_one_day_is_refused():
    phrases = ["", "2014", "April 2014", "2014年4月", "2023-02-29", "13/13/2014", "___ day of April, 2014", "next week"]
    phrases += [
        "after 5 March 2024",
        "1 or 2 March 2024",
        "March 1-5, 2024",
        "农历2015年十月一日",
        "1.2.10",
        "两三天后",
    ]
    phrases += ["2024-03-05 to 2024-03-06", "3 business days from today", "Friday or Monday", "2024年3月底前后"]
    assert {words: read(words, on=TUESDAY) for words in phrases} == dict.fromkeys(phrases, "")


@pytest.mark.parametrize(
    ("words", "order", "readings"),
    [
        ("03/04/2021", None, "2021-03-04 2021-04-03"),
        ("03/04/2021", "ymd", "2021-03-04 2021-04-03"),
        ("03/04/2021", "dmy", "2021-04-03"),
        ("03/04/2021", "mdy", "2021-03-04"),
        ("25/04/2021", "mdy", "2021-04-25"),
        ("04/04/2021", None, "2021-04-04"),
        ("Saturday 03/04/2021", None, "2021-04-03"),
        ("12-11-10", "ymd", "2012-11-10"),
        ("5/13/55", None, "1955-05-13 2055-05-13"),
    ],
)
def test_the_order_of_day_and_month(words, order, readings):
    assert read(words, date_order=order) == readings


@pytest.mark.parametrize(
    ("readings", "phrases"),
    [
        ("2024-02-25", ["the day before yesterday", "前天", "two days ago", "两天前", "last Sunday", "上周日"]),
        (
            "2024-03-05",
            ["March 5", "3月5日", "in a week", "a week from today", "next Tuesday", "the 5th of next month"],
        ),
        ("2024-03-05", ["Tuesday the 5th", "six days after tomorrow", "今年3月5日", "March 5 this year", "7日后"]),
        ("2023-02-27", ["a year ago", "一年前", "去年2月27日"]),
        ("2024-08-27", ["半年后", "in six (6) months"]),
        ("2024-01-31", ["end of last month", "上月底", "30 days after January 1, 2024", "2024年1月底"]),
        ("2023-12-25", ["Christmas 2023", "去年圣诞节", "December 25"]),
        ("2024-03-01 2024-02-23", ["Friday", "周五"]),
        ("2024-09-01 2023-09-01", ["September 1"]),
    ],
)
def test_relative_dates_are_counted_from_on_and_never_from_today(readings, phrases):
    assert {words: read(words, on=TUESDAY) for words in phrases} == dict.fromkeys(phrases, readings)
    assert {read(words) for words in phrases if "202" not in words} == {""}


def test_a_date_past_the_calendars_end_is_refused():
    assert read("tomorrow", on=date.max) == read("in 999 years", on=date(9990, 1, 1)) == ""


def test_the_dates_of_a_text():
    text = (
        "😀 Made this 19th day of\nApril, 2014, it ends 30 days after 2015年1月2日 or next\nFriday. On May 5, 20 came."
    )
    whole = {"19th day of\nApril, 2014": date(2014, 4, 19), "2015年1月2日": date(2015, 1, 2)}
    assert {one.text: one.readings[0] for one in find_dates(text)} == whole
    mentions = find_dates(text, Conventions(on=TUESDAY))
    assert [text[one.start : one.end] for one in mentions] == [*whole, "next\nFriday", "May 5"]


def test_no_part_of_an_impossible_date_is_a_date():
    assert find_dates("February 29, 2023 and 2023年2月29日", Conventions(on=TUESDAY)) == []


def test_eras_and_filled_forms():
    phrases = ["中華民國113年5月25日", "民国一百一十三年五月二十五日", "113年5月25日", "113/05/25", "令和06年05月25日"]
    phrases += ["R6.5.25", "【2024】年【5】月【25】日", "2024年___5___月___25___日", "（2024）年（5）月（25）日"]
    assert {words: read(words) for words in phrases} == dict.fromkeys(phrases, "2024-05-25")
    assert [read("令和元年5月1日"), read("平成31年4月30日")] == ["2019-05-01", "2019-04-30"]
    assert [one.text for one in find_dates("日期：【2024】年【5】月【25】日")] == ["【2024】年【5】月【25】日"]


@pytest.mark.parametrize(
    ("text", "first", "last"),
    [
        ("May 1 - June 30, 2024", "2024-05-01", "2024-06-30"),
        ("from 1 May to 30 June 2024", "2024-05-01", "2024-06-30"),
        ("Dec 15 – Jan 14, 2025", "2024-12-15", "2025-01-14"),
        ("December 15, 2024 through January 14.", "2024-12-15", "2025-01-14"),
        ("May 1-31, 2024", "2024-05-01", "2024-05-31"),
        ("1 May – 30 June 2024", "2024-05-01", "2024-06-30"),
        ("5月1日至2024年6月30日", "2024-05-01", "2024-06-30"),
        ("2024.05.01-06.30", "2024-05-01", "2024-06-30"),
        ("1-31 May 2024", "2024-05-01", "2024-05-31"),
        ("01.05. - 30.06.2024", "2024-05-01", "2024-06-30"),
        ("01.05.-30.06.2024", "2024-05-01", "2024-06-30"),
        ("5/1 - 6/30/2024", "2024-05-01", "2024-06-30"),
        ("05/15/20-05/18/20", "2020-05-15", "2020-05-18"),
        ("05/15/2020-05/18/2020", "2020-05-15", "2020-05-18"),
        ("自2024年12月15日起至1月14日止", "2024-12-15", "2025-01-14"),
        ("2024年5月1日至31日", "2024-05-01", "2024-05-31"),
    ],
)
@pytest.mark.parametrize("on", [None, date(2030, 5, 20)])
def test_both_ends_of_a_period_are_dates(text, first, last, on):
    assert [" ".join(map(str, one.readings)) for one in find_dates(text, Conventions(on=on))] == [first, last]
    assert read(text) == ""
