import re
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from workflows.ask.index.clause import DocumentVersion
from workflows.ask.ingest.build import read_clauses
from workflows.ask.ingest.dates import day_asked_about
from workflows.ask.ingest.lines import lines_of
from workflows.ask.ingest.numerals import to_int
from workflows.ask.ingest.passages import sentences, whole_sentences
from workflows.ask.ingest.split import clauses_of, sections_of
from workflows.documents.document import Document

EDITION = DocumentVersion(document="a", title="a", policy="a")


@pytest.fixture
def read(tmp_path):
    def read(text, name="a.txt"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return read_clauses(tmp_path / name, name, [])[:2]

    return read


def test_articles_keep_their_items_and_title_path(read):
    edition, clauses = read(
        "考勤办法\n目 录\n第一章 总则\n第二章 请假\n第一章 总　则\n第一条 下列情形算迟到：\n1. 晚于九点；\n"
        "2. 未打卡。\n第二章 请假\n第一节 事假\n第二条事假须提前申请。\n第二条之一 可以补办。\n"
    )
    assert edition.title == "考勤办法"
    assert [(one.number, one.headings) for one in clauses] == [
        ("第一条", ["第一章 总则"]),
        ("第二条", ["第二章 请假", "第一节 事假"]),
        ("第二条之一", ["第二章 请假", "第一节 事假"]),
    ]
    assert clauses[0].text.endswith("2. 未打卡。")


def test_a_wrapped_cross_reference_opens_no_article(read):
    _, clauses = read(
        "第一条 员工违反本办法有关保密和竞业限制的规定的，依照本办法\n第二条规定的程序处理。\n第二条 先警告。\n"
    )
    assert [one.number for one in clauses] == ["第一条", "第二条"]
    assert "规定的程序" in clauses[0].text


@pytest.mark.parametrize(
    ("text", "name", "labels"),
    [
        (
            "1. Scope\nAll staff.\n2. Leave\n2.1 Leave accrues at\n1.5 days a month.\n2.2 It lapses.\n",
            "a.txt",
            ["1", "2.1", "2.2"],
        ),
        ("1. Scope\nIt covers:\n1. staff\n2. interns\n2. Leave\nTen days.\n", "a.txt", ["1", "2"]),
        ("一、适用范围\n全体员工。\n二、流程\n1. 申请。\n2. 审批。\n", "a.txt", ["一", "二"]),
        (
            "Article 1 Scope\nAll staff.\nArticle 2 Leave\nSee\nArticle 1 of the Act.\n",
            "a.txt",
            ["Article 1", "Article 2"],
        ),
        ("# P\n## Steps\n1. Ask.\n2. Wait.\n## Pay\nMonthly.\n", "a.md", ["Steps", "Pay"]),
        ("# P\n### 第一条 目的\n为了规范。\n\n**第二条** 适用全员。\n", "a.md", ["第一条", "第二条"]),
        ("<h1>P</h1><h2>Pay</h2><p>Monthly.<h2>Leave</h2><p>Ten days.<script>x</script>", "a.html", ["Pay", "Leave"]),
        ("第⼀条 ⼈员。\n第⼆条 ⼯资。\n", "a.txt", ["第一条", "第二条"]),
        ("No pets in the office", "a.txt", [""]),
    ],
)
def test_kinds_of_structure(read, text, name, labels):
    assert [one.label for one in read(text, name)[1]] == labels


def test_a_clause_runs_over_a_page_without_its_furniture():
    pages = [
        "某公司\n第一条 员工出差前应当填写申请单并且取得部门负责人的书\n- 1 -\n",
        "某公司\n面批准。\n第二条 可乘高铁。\n- 2 -",
    ]
    first, second = clauses_of(sections_of(lines_of(Document("".join(pages), (0, len(pages[0]))))), EDITION)
    assert first.text.endswith("的书面批准。")
    assert (first.page, first.text[first.page_starts[0] :], second.page) == (1, "面批准。", 2)
    assert second.text == "第二条 可乘高铁。"


@pytest.mark.parametrize(
    ("text", "name", "version", "effective"),
    [
        ("Leave Policy\nVersion 1.10\nEffective date: March 1, 2024\n1. Ten days.", "a.txt", "1.10", date(2024, 3, 1)),
        ("---\nversion: 1.10\nEffective Date: 2024/3/1\n---\nTen days.", "a.md", "1.10", date(2024, 3, 1)),
        ("第一条 十天。\n第二条 本办法自二〇二四年三月一日起施行。", "休假_v3.txt", "v3", date(2024, 3, 1)),
        ("第一条 十天。", "休假_20240301.txt", None, date(2024, 3, 1)),
        ("第一条 2030年1月1日起施行的新税率另行通知。", "a.txt", None, None),
    ],
)
def test_version_and_date(read, text, name, version, effective):
    clause = read(text, name)[1][0]
    assert (clause.version, clause.effective) == (version, effective)


@pytest.mark.parametrize(
    ("question", "day"),
    [
        ("2021年3月的时候年假有几天？", date(2021, 3, 31)),
        ("按2021年的规定呢", date(2021, 12, 31)),
        ("What was the limit as of 5 March 2021?", date(2021, 3, 5)),
        ("What was the hotel limit in 2021?", date(2021, 12, 31)),
        ("我2015年入职，有几天年假？", None),
        ("I joined in 2015. How much leave do I have?", None),
        ("as of 2021-02-30", None),
    ],
)
def test_the_day_asked_about(question, day):
    assert day_asked_about(question) == day


@pytest.mark.parametrize(
    ("name", "count"),
    [("劳动争议调解仲裁法_20071229.docx", 54), ("劳动合同法.pdf", 98), ("劳动合同法实施条例.pdf", 38)],
)
def test_real_files_split_into_their_articles(shared, name, count):
    folder = shared / "data/policy"
    clauses = read_clauses(folder / "files" / f"中华人民共和国{name}", name, [])[1]
    assert [to_int(one.number[1:-1]) for one in clauses] == list(range(1, count + 1))
    if name.endswith(".pdf"):
        clean = read_clauses(folder / "docs" / name.replace(".pdf", ".md"), name, [])[1]
        assert [re.sub(r"\W", "", one.text) for one in clauses] == [re.sub(r"\W", "", one.text) for one in clean]


PIECES = [
    "第一条",
    "第2条 ",
    "第三章",
    "1.",
    "2.1 ",
    "一、",
    "\n",
    "\n",
    " ",
    "。",
    "：",
    "假",
    "Pay. ",
    "- ",
    "---",
    "<!--",
    "-->",
]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join), st.data())
def test_any_text_splits_and_any_span_widens(text, data):
    for clause in clauses_of(sections_of(lines_of(Document(text))), EDITION):
        kept = "".join(clause.text[start:end] for start, end in sentences(clause.text))
        assert kept.split() and "".join(kept.split()) == "".join(clause.text.split())
        at = data.draw(st.sampled_from([at for at, character in enumerate(clause.text) if character.strip()]))
        start, end = whole_sentences(clause.text, at, at + 1)
        assert start <= at < end


def test_an_html_table_in_markdown_is_quoted_as_its_rows(read):
    table = "<table>\n<tr><th>City</th><th>Limit</th></tr>\n\n<tr>\n<td>A &amp; B</td>\n<td>200</td></tr>\n</table>"
    hotels, markup = read(f"# Travel\n## Hotels\nSee below.\n{table}\n## Markup\n```\n{table}\n```\n", "a.md")[1]
    assert hotels.text.splitlines()[-2:] == ["City | Limit", "A & B | 200"]
    assert "<td>200</td>" in markup.text
