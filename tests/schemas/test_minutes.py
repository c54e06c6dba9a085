import json
from datetime import date

import pytest

from workflows.extract import extract
from workflows.llm import ScriptedLLM
from workflows.parse import parse_reply
from workflows.schemas import MeetingMinutes

TUESDAY = "2024-02-27"


def minutes(deadline, held=TUESDAY, **extra):
    action = {"task": "Send the plan", "owner": None, "deadline": deadline, **extra}
    return {"date": held, "attendees": [], "decisions": [], "actions": [action]}


def due(deadline, held=TUESDAY, on=None, locale=None):
    day = MeetingMinutes.model_validate(minutes(deadline, held), context={"on": on, "locale": locale}).actions[0].due
    return day and day.isoformat()


@pytest.mark.parametrize(
    ("day", "deadlines"),
    [
        ("2024-02-27", ["today", "by EOD today", "今天下班前", "this Tuesday"]),
        ("2024-02-28", ["Tomorrow morning", "明天下午3点前", "by Wed.", "本周三", "周三"]),
        ("2024-02-29", ["the day after tomorrow", "后天", "by the end of the month", "月底前", "本月底", "Feb 29"]),
        ("2024-03-01", ["by Friday 5pm", "这个星期五之前", "周五", "in three days", "3天内", "三日内"]),
        ("2024-03-03", ["周日", "本周天", "礼拜天"]),
        ("2024-03-04", ["Monday", "next Monday", "下周一"]),
        (
            "2024-03-05",
            ["3月5日", "三月五号前", "３月５日（周二）", "March 5th", "5 Mar", "Tue, March 5, 2024", "下月5号"],
        ),
        ("2024-03-06", ["next Wednesday", "下周三", "下个礼拜三前", "Wednesday of next week", "下周三10点"]),
        ("2024-03-12", ["within 2 weeks", "两周内", "下下周二", "2024/3/12", "二〇二四年三月十二日"]),
        ("2024-03-27", ["in a month", "一个月后", "3/27", "27.03.2024", "三月二十七日"]),
        ("2024-03-31", ["end of next month", "下个月底", "end of March", "3月底"]),
        ("2024-12-31", ["by EOY", "年底前"]),
        ("2024-02-20", ["2月20日"]),
        ("2024-11-05", ["Nov 5"]),
        (None, [None, "ASAP", "next week", "下周", "Tuesday", "this Monday", "3/5", "03/04/2024", "2月30日", "May"]),
        (
            None,
            [
                "after March 5",
                "3月5日之后",
                "Friday or Monday",
                "两三天内",
                "3个工作日内",
                "13月底",
                "in 99999999 days",
            ],
        ),
    ],
)
def test_deadlines(day, deadlines):
    assert {deadline: due(deadline) for deadline in deadlines} == dict.fromkeys(deadlines, day)


def test_a_day_without_a_year_can_be_next_year():
    assert due("1月5日", "2024年12月20日") == "2025-01-05"


@pytest.mark.parametrize(
    "held", ["Tuesday, February 27, 2024 at 14:00", "27-02-2024", "2024-Feb.-27- 14:00 UTC", "20240227"]
)
def test_the_minutes_own_date_comes_first(held):
    assert due("tomorrow", held, on=date(2020, 1, 1)) == "2024-02-28"


@pytest.mark.parametrize("held", [None, "Tuesdays", "03-02-2021", "2月27日", "2024-02-27 and 2024-02-28"])
def test_without_a_known_date_nothing_is_counted_from_today(held):
    assert due("tomorrow", held) is None
    assert due("March 5", held) is None
    assert due("2024-03-05", held) == "2024-03-05"
    assert due("tomorrow", held, on=date(2020, 1, 1)) == "2020-01-02"


def test_a_locale_or_the_minutes_own_date_says_whether_the_day_comes_first():
    assert due("tomorrow", "03-02-2021", locale="en-GB") == "2021-02-04"
    assert due("3/5", "27/02/2024") == "2024-05-03"


def test_the_model_neither_sees_nor_sets_due():
    assert "due" not in MeetingMinutes.model_json_schema()["$defs"]["ActionItem"]["properties"]
    for invented in ("2030-01-01", "soon"):
        assert MeetingMinutes.model_validate(minutes("soon", due=invented)).actions[0].due is None


def test_a_dumped_value_validates_again():
    value = MeetingMinutes.model_validate(minutes("下周三"))
    assert parse_reply(value.model_dump_json(), MeetingMinutes).value == value
    assert value.model_dump(mode="json")["actions"][0]["due"] == "2024-03-06"


@pytest.mark.parametrize(
    ("deadline", "doubted"),
    [
        ("下周三前", False),
        ("ASAP", False),
        ("Beijing Time", True),
        ("https://example.com/1", True),
        ("2024-04-17", True),
    ],
)
def test_a_deadline_that_names_no_time_goes_to_review_but_is_still_valid(deadline, doubted):
    data = {"date": "2024-04-17", "attendees": [], "decisions": []}
    data["actions"] = [{"task": "Send it", "owner": None, "deadline": deadline}]
    result = extract(f"2024-04-17: send it, {deadline}", MeetingMinutes, llm=ScriptedLLM([json.dumps(data)]))
    assert [one.pointer for one in result.review_reasons] == ["/actions/0/deadline"] * doubted
    assert MeetingMinutes.model_validate(data, context={"on": None}) == result.value
