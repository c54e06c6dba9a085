"""What a notebook shows, with and without the <style> that an untrusted one removes."""

import re

import pytest
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from playwright.sync_api import expect

from tests.draw.runs import Ticket, dumps, extraction_run
from tests.draw.samples import HOSTILE
from workflows.extract import ExtractionError, StructuredOutputWorkflow, extract, extract_many
from workflows.llm import ScriptedLLM

TEXT = f"😀成都市 {HOSTILE}"


def llm(urgency):
    return ScriptedLLM(lambda messages: dumps({"city": "成都市", "note": HOSTILE, "urgency": urgency}))


def failure():
    with pytest.raises(ExtractionError) as raised:
        extract(TEXT, Ticket, llm=llm(9), max_attempts=2)
    return raised.value


@pytest.fixture(params=["trusted", "untrusted"])
def cell(request, visit, tmp_path):
    def cell(thing):
        html = thing._repr_html_()
        assert not re.search("<(script|iframe|svg)", html)
        if request.param == "untrusted":
            html = re.sub("<style>.*?</style>", "", html, flags=re.DOTALL)
        (tmp_path / "cell.html").write_text(f'<!doctype html><meta charset="utf-8">{html}', encoding="utf-8")
        return visit(tmp_path / "cell.html")

    return cell


def test_a_result(cell):
    marks = cell(extract(TEXT, Ticket, llm=llm(2))).locator("mark")
    expect(marks).to_have_text(["成都市", HOSTILE])
    expect(marks.first).to_have_css("background-color", "rgba(90, 140, 240, 0.2)")


def test_an_error(cell):
    expect(cell(failure()).locator(".attempt .errors")).to_contain_text(["/urgency", "/urgency"])


def test_a_batch_shows_failures_first_and_only_a_few_rows(cell):
    page = cell(extract_many([TEXT] * 12 + [""], Ticket, llm=llm(1)))
    expect(page.locator("p").first).to_contain_text("13 rows 12 valid 1 failed")
    expect(page.locator("summary")).to_have_count(10)
    page.locator("summary").first.click()
    expect(page.locator(".errors:visible")).to_contain_text("empty")


@pytest.mark.parametrize("make", [StructuredOutputWorkflow, extraction_run])
def test_a_workflow_and_a_run_have_a_diagram(cell, make):
    page = cell(make())
    assert page.locator("img").evaluate("image => image.naturalWidth") > 200
    expect(page.locator("body")).to_contain_text("generate_json")


def test_a_raised_error_shows_its_attempts():
    InteractiveShell.instance()
    try:
        with capture_output() as captured:
            lines = failure()._render_traceback_()
    finally:
        InteractiveShell.clear_instance()
    assert lines[0].startswith("ExtractionError: No valid result after 2 attempts")
    assert all("Attempt 2" in captured.outputs[0].data[kind] for kind in ("text/html", "text/plain"))
