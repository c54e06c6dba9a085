import re

from playwright.sync_api import expect

from tests.documents.samples import text_page, write_pdf
from tests.draw.runs import dumps
from tests.draw.samples import HOSTILE, extraction
from workflows.batch.row import BatchRow
from workflows.batch.tables.report import draw_batch
from workflows.extract import FieldWarning, extract_many
from workflows.llm import ScriptedLLM


def tickets(count):
    for number in range(count):
        score = (number * 7919 % count) / count
        record = extraction(f"😀 订单 A{number} 还没到", [score], order=f"A{number}")
        yield BatchRow(**record | {"id": f"T{number}", "needs_review": score < 0.1})
    yield BatchRow(id="blank", value=None, error="The text is empty.")
    yield BatchRow(**extraction("no score", [None], word="score"), id="remote")


def test_ten_thousand_rows_sort_filter_page_and_open(visit, tmp_path):
    page = visit(draw_batch(tickets(10_000), tmp_path / "batch.html"))
    rows, shown = page.locator("#rows > tr"), page.locator("#shown")
    expect(shown).to_have_text("1–100 of 10,002")
    expect(rows).to_have_count(100)
    expect(rows.nth(0)).to_contain_text("The text is empty.")
    expect(rows.nth(1).locator(".meter")).to_have_text("0%")

    page.get_by_role("button", name="Next").click()
    expect(shown).to_have_text("101–200 of 10,002")
    page.get_by_role("button", name="Confidence").dblclick()
    expect(rows.first.locator(".meter")).to_have_text("99%")

    page.get_by_role("button", name="To review").click()
    expect(shown).to_have_text("1–100 of 1,000")
    expect(rows.first.locator(".meter")).to_have_text("9%")

    page.locator('[data-status=""]').click()
    page.get_by_label("Search").fill("订单 ａ4321")
    expect(rows).to_have_count(1)
    rows.first.press("Enter")
    expect(page.locator("mark")).to_have_text("A4321")
    rows.first.click()
    expect(page.locator("mark")).to_have_count(0)


def test_markup_in_any_string_stays_text(visit, tmp_path):
    record = extraction(f"😀{HOSTILE} \ud83d", [0.5], **{HOSTILE: HOSTILE})
    record["sources"] = {"/" + HOSTILE.replace("/", "~1"): span for span in record["sources"].values()}
    reasons = [{"pointer": HOSTILE, "message": HOSTILE}]
    conflicts = [{"pointer": HOSTILE, "chosen": HOSTILE, "others": [HOSTILE]}]
    record |= {"id": HOSTILE, "model": HOSTILE, "run_id": HOSTILE, "review_reasons": reasons, "conflicts": conflicts}
    page = visit(
        draw_batch(
            [BatchRow(**record), BatchRow(id=HOSTILE, value=None, text=HOSTILE, error=HOSTILE)], tmp_path / "batch.html"
        )
    )
    for row in page.locator("#rows > [tabindex]").all():
        expect(row.locator("td").first).to_have_text(HOSTILE)
        row.click()
    expect(page.locator("mark")).to_have_text(HOSTILE)
    expect(page.locator(".errors").first).to_have_text(HOSTILE)


def test_a_failed_row_shows_its_attempts(visit, tmp_path):
    batch = extract_many([HOSTILE], "age:int", llm=ScriptedLLM([HOSTILE, '{"age": "old"}']), max_attempts=2)
    page = visit(draw_batch(batch, tmp_path / "batch.html"))
    page.locator("#rows > tr").click()
    expect(page.locator(".attempt .code").first).to_have_text(HOSTILE)
    expect(page.locator(".attempt .errors").last).to_contain_text("/age")
    assert [attempt.text for attempt in batch[0].rejected] == [HOSTILE, '{"age": "old"}']


def test_a_report_without_probabilities_on_a_phone_in_chinese(visit, tmp_path):
    def doubt(value, text):
        if "odd" in text:
            raise FieldWarning("/age", "looks implausible")

    file = tmp_path / f"{'合同' * 20}-final.pdf"
    write_pdf(file, text_page("A cover"), text_page("Bo is 7"))
    replies = [dumps({"age": age}) for age in (5, "old", 6, 99, 7)]
    inputs = ["5", "6", "an odd 99", file]
    batch = extract_many(inputs, "age:int", llm=ScriptedLLM(replies), validators=doubt, concurrency=1)
    page = visit(draw_batch(batch, tmp_path / "batch.html"))
    page.set_viewport_size({"width": 360, "height": 700})
    rows = page.locator("#rows > [tabindex]")
    expect(rows.locator(".pill")).to_have_text(["Review", "Valid", "Fixed", "Valid"])
    name = rows.last.locator("td").first
    expect(name).to_contain_text(file.name)
    assert name.evaluate("cell => cell.scrollWidth <= cell.clientWidth")
    rows.last.click()
    expect(page.locator(".source .page")).to_have_text("p. 2")

    page.locator("#language").click()
    for words, status in (("implausible", "待复核"), (batch[1].faults[0].message, "已修复")):
        page.get_by_label("搜索").press("ControlOrMeta+a")
        page.keyboard.type(words)
        expect(rows.locator(".pill")).to_have_text([status])
    rows.press("Enter")
    expect(page.locator(".faults")).to_contain_text(re.compile(r"修复了什么\s+/age"))
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_an_empty_batch(visit, tmp_path):
    expect(visit(draw_batch([], tmp_path / "batch.html")).locator("#shown")).to_have_text("No rows")
