from playwright.sync_api import expect

from tests.draw.samples import HOSTILE, extraction
from workflows.draw.batch import draw_batch
from workflows.extract import extract_many
from workflows.llm import ScriptedLLM


def tickets(count):
    for number in range(count):
        score = (number * 7919 % count) / count
        record = extraction(f"😀 订单 A{number} 还没到", [score], order=f"A{number}")
        yield {**record, "id": f"T{number}", "error": None, "needs_review": score < 0.1}
    yield {"id": "blank", "value": None, "sources": None, "confidence": None, "error": "The text is empty."}
    yield {**extraction("no score", [None], word="score"), "id": "remote", "error": None}


def test_ten_thousand_rows_sort_filter_page_and_open(visit, tmp_path):
    page = visit(draw_batch(tickets(10_000), tmp_path / "batch.html"))
    rows, shown = page.locator("#rows > tr"), page.locator("#shown")
    expect(shown).to_have_text("1–100 of 10,002")
    expect(rows).to_have_count(100)
    expect(rows.nth(0)).to_contain_text("The text is empty.")
    expect(rows.nth(1).locator(".meter")).to_have_text("0%")

    page.get_by_role("button", name="Next").click()
    expect(shown).to_have_text("101–200 of 10,002")
    page.get_by_role("button", name="Confidence").click()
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
    page = visit(draw_batch([record, {"id": HOSTILE, "text": HOSTILE, "error": HOSTILE}], tmp_path / "batch.html"))
    for row in page.locator("#rows > [tabindex]").all():
        expect(row.locator("td").first).to_have_text(HOSTILE)
        row.click()
    expect(page.locator("mark")).to_have_text(HOSTILE)
    expect(page.locator(".errors").first).to_have_text(HOSTILE)


def test_a_failed_row_shows_its_attempts(visit, tmp_path):
    batch = extract_many([HOSTILE], "age:int", llm=ScriptedLLM([HOSTILE, '{"age": "old"}']), max_attempts=2)
    page = visit(draw_batch(batch.records(), tmp_path / "batch.html"))
    page.locator("#rows > tr").click()
    expect(page.locator(".attempt .code").first).to_have_text(HOSTILE)
    expect(page.locator(".attempt .errors").last).to_contain_text("/age")
    assert [attempt.text for attempt in batch[0].rejected] == [HOSTILE, '{"age": "old"}']


def test_an_empty_batch(visit, tmp_path):
    expect(visit(draw_batch([], tmp_path / "batch.html")).locator("#shown")).to_have_text("No rows")
