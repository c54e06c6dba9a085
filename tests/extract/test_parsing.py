import math
import runpy
from datetime import date
from pathlib import Path

import pytest

from workflows.extract import extract, parse_extraction
from workflows.llm import Reply, ScriptedLLM, generate
from workflows.parse import ReplyError

TEXT = "😀 订单 A-7 坏了，退款 1.250 元。"
FIELDS = "order:verbatim, total:quoted[float], note"


def scored(text, **probabilities):
    """A reply in which each named word has this probability."""
    spans = [(text.index(word), word, one) for word, one in probabilities.items()]
    return Reply(text=text, logprobs=[(at, at + len(word), math.log(one)) for at, word, one in spans], model="scripted")


REPLY = scored('{"note": "mail ada", "order": "A-7", "total": "1.250"}', mail=0.5, **{"A-7": 0.9, "1.250": 0.2})


def test_it_gives_what_extract_gives():
    own = parse_extraction(REPLY, FIELDS, source=TEXT, min_confidence=0.4, context={"locale": "de"})
    assert own.value["total"] == 1250 and own.sources["/order"].start == 5
    assert own.confidence == {"/note": 0.5, "/order": 0.9, "/total": 0.2}
    assert [reason.pointer for reason in own.review_reasons] == ["/total"]
    whole = extract(TEXT, FIELDS, llm=ScriptedLLM([REPLY]), min_confidence=0.4, locale="de")
    assert own.model_dump(exclude={"run_id", "usage"}) == whole.model_dump(exclude={"run_id", "usage"})


def test_only_an_edited_field_loses_its_confidence():
    result = parse_extraction(REPLY, FIELDS, source=TEXT, edited=REPLY.text.replace("ada", "[a longer name]"))
    assert result.confidence == {"/note": None, "/order": 0.9, "/total": 0.2}
    assert "ada" not in result.model_dump_json()


def test_a_plain_string_has_sources_and_an_unknown_confidence():
    result = parse_extraction("Sure: {'order': 'A-7'}", "order:verbatim", source=TEXT, min_confidence=0.5)
    assert (result.sources["/order"].text, result.confidence) == ("A-7", {"/order": None})
    assert result.needs_review and result.was_fixed


@pytest.mark.parametrize(
    ("reply", "why"), [('{"order": "B-1"}', "not in the text"), (Reply(text="{}", finish="length"), "cut off")]
)
def test_an_invented_quote_and_a_cut_reply_are_refused(reply, why):
    with pytest.raises(ReplyError, match=why):
        parse_extraction(reply, "order:verbatim", source=TEXT)


async def test_relative_dates_are_counted_from_the_context():
    llm, context, text = ScriptedLLM(['{"due": "tomorrow"}']), {"on": date(2025, 3, 14)}, "Pay tomorrow."
    reply = await generate(text, "due:quoted[date]", llm=llm, context=context)
    assert llm.requests[0].context == context
    assert parse_extraction(reply, "due:quoted[date]", source=text, context=context).value == {"due": "2025-03-15"}


async def test_the_example_workflow():
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples/own_workflow.py"))
    form = '{{"problem": "broken, tell ada@example.com", "order_id": "{}"}}'
    llm = ScriptedLLM([scored(form.format(id), broken=0.5, **{id: 0.8}) for id in ("B-1", "A-7")])
    result = await example["ComplaintWorkflow"](llm).run(text="Order A-7 is broken")
    assert result.value.model_dump() == {"order_id": "A-7", "problem": "broken, tell [email]"}
    assert result.confidence == {"/order_id": 0.8, "/problem": None}
    assert result.sources["/order_id"].start == 6
    assert "not in the text" in llm.requests[1].messages[-1].content
