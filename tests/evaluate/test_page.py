import pytest

from tests.draw.conftest import browser, visit  # noqa: F401
from tests.extract.scripts import scored
from workflows.evaluate import evaluate
from workflows.llm import ScriptedLLM

SCHEMA = {
    "type": "object",
    "properties": {"城市": {"type": ["string", "null"], "x-verbatim": True}, "mood": {"enum": ["calm", "<b>angry"]}},
}
MARKUP = "<img src=x onerror=alert(1)>"
# Each text's label, the baseline's answer and the model's.
ROWS = {
    f"😀 From Rome to Bern. {MARKUP}": (("Bern", "calm"), ("Bern", "calm"), ("Rome", "calm")),
    "我在成都市！": (("成都市", "<b>angry"), ("我", "calm"), ("成都市", "calm")),
    "Oslo": (("Oslo", "calm"), None, ("Oslo", "calm")),
}


def value(row):
    return dict(zip(SCHEMA["properties"], row, strict=True))


def model(column):
    return ScriptedLLM(lambda messages: scored(value(row)) if (row := ROWS[messages[1].content][column]) else "no")


@pytest.fixture
def report(tmp_path):
    cases = [{"text": text, "expected": value(row[0])} for text, row in ROWS.items()]
    return evaluate(cases, SCHEMA, baseline=model(1), llm=model(2), max_attempts=1).save(tmp_path / "report.html")


def test_the_page_shows_mistakes_confusions_and_changes(report, visit):  # noqa: F811
    page = visit(report)
    assert "may be chance" in page.inner_text(".verdict")
    assert page.locator("details:has(.pill.low) .source").all_inner_texts() == [next(iter(ROWS))]
    rows = page.locator(".matrix").first.locator("tbody tr")
    assert [row.locator("> *").all_inner_texts() for row in rows.all()] == [["calm", "2", ""], ["<b>angry", "1", ""]]
    assert page.locator(".chart polyline").count() == 2

    mistakes = page.locator(".mistakes").first
    assert [mistakes.locator(f"mark.{tone}").all_inner_texts() for tone in ("low", "high")] == [["Rome"], ["Bern"]]
    mistakes.locator("label", has_text="mood").click()
    assert mistakes.locator(".case:visible .source").all_inner_texts() == ["我在成都市！"]
    page.keyboard.press("ArrowLeft")
    assert mistakes.locator(".case:visible mark").all_inner_texts() == ["Rome", "Bern"]
    assert page.locator(".mistakes").last.locator(".case:visible").count() == 2
