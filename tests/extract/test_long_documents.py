import itertools
import json
import random
import re

import pytest
from pydantic import BaseModel

from tests.extract.scripts import scored
from workflows.extract import ExtractionError, FieldError, extract
from workflows.extract.chunks.splitting import split
from workflows.llm import ScriptedLLM
from workflows.llm.backend import Reply
from workflows.schemas import Verbatim

FILLER = "The parties agree to the terms that follow. " * 4


class Contract(BaseModel):
    buyer: Verbatim
    items: list[Verbatim]


def document(count, **buyers):
    return "\n\n".join(f"{FILLER}Item{index} is sold. {buyers.get(f'at{index}', '')}" for index in range(count))


def reader(messages):
    text = messages[1].content
    buyer = re.search(r"Buyer\w+", text)
    sure = 0.9 if buyer and buyer[0] == "BuyerB" else 0.5 if buyer else 1
    return scored({"buyer": buyer and buyer[0], "items": re.findall(r"Item\d+", text)}, buyer=sure)


def read(text, script=reader, **options):
    llm = ScriptedLLM(script, context_window=1200)
    return extract(text, Contract, llm=llm, **options), llm


def test_lists_join_once_and_offsets_refer_to_the_whole_text():
    text = document(60, at31="BuyerA")
    result, llm = read(text)
    assert len(llm.requests) > 4
    assert result.value == Contract(buyer="BuyerA", items=[f"Item{index}" for index in range(60)])
    assert all(text[span.start : span.end] == span.text for span in result.sources.values())
    assert result.sources["/items/5"].start == text.index("Item5 ")
    assert not result.needs_review


def test_the_more_confident_value_wins_and_the_conflict_is_reported():
    result, _ = read(document(60, at2="BuyerA", at55="BuyerB"))
    assert (result.value.buyer, result.confidence["/buyer"]) == ("BuyerB", 0.9)
    assert [(one.pointer, one.others) for one in result.conflicts] == [("/buyer", ["BuyerA"])]
    assert result.needs_review


def test_a_part_that_keeps_failing_fails_the_document_and_only_it_is_asked_again():
    asked = []

    def script(messages):
        asked.append("Item0 " in messages[1].content)
        return "nonsense" if asked[-1] else reader(messages)

    with pytest.raises(ExtractionError, match=r"part 1 of \d+"):
        read(document(60, at31="BuyerA"), script, max_attempts=3)
    assert asked.count(True) == 3
    assert asked[-2:] == [True, True]


def test_the_whole_is_validated():
    with pytest.raises(ExtractionError, match="/buyer"):
        read(document(60), max_attempts=2)

    def not_b(value, text):
        if value.buyer == "BuyerB":
            raise FieldError("/buyer", "is the seller")

    def script(messages):
        return reader(messages) if len(messages) == 2 else json.dumps({"buyer": None, "items": []})

    result, _ = read(document(60, at2="BuyerA", at55="BuyerB"), script, validators=[not_b])
    assert (result.value.buyer, result.attempts) == ("BuyerA", 2)


@pytest.mark.parametrize("seed", range(20))
def test_parts_cover_any_text_within_the_limit(seed):
    chance = random.Random(seed)
    pieces = ["word ", "句子。", "\n", "\n\n", "# Title\n", "x" * 90, "第三条"]
    text = "".join(chance.choices(pieces, [chance.random() for _ in pieces], k=600)) + "end"
    parts = split(text, 80, len)
    assert all(part.end - part.start <= 80 for part in parts)
    assert all(not text[one.end : other.start].strip() for one, other in itertools.pairwise(parts))
    assert (text[: parts[0].start].strip(), parts[-1].end) == ("", len(text))
    assert sum(part.end - part.start for part in parts) < 1.2 * len(text)


def test_a_label_that_no_part_gave_must_be_chosen_on_the_retry():
    schema = {"type": "object", "properties": {"kind": {"enum": ["sale", "lease"]}}, "required": ["kind"]}
    llm = ScriptedLLM(lambda asked: json.dumps({"kind": "sale" if len(asked) > 2 else None}), context_window=1200)
    assert extract(document(40), schema, llm=llm).value == {"kind": "sale"}
    assert llm.requests[-1].reject == {"/kind": [None]}


def test_a_list_too_long_for_one_reply_is_read_in_parts():
    def script(messages):
        reply = json.dumps({"buyer": "Item0", "items": re.findall(r"Item\d+", messages[1].content)})
        reply = reply if "Item0 " in messages[1].content else reply.replace('"Item0"', "null")
        return reply if len(reply) <= 600 else Reply(text=reply[:600], finish="length")

    result = extract("\n".join(f"Item{index} is sold" for index in range(150)), Contract, llm=ScriptedLLM(script))
    assert (result.value.items, result.attempts) == ([f"Item{index}" for index in range(150)], 1)


def test_a_model_that_loops_in_a_list_is_not_given_smaller_parts():
    llm = ScriptedLLM(lambda _: Reply(text='{"buyer": "The", "items": [' + '"The", ' * 50, finish="length"))
    with pytest.raises(ExtractionError, match="cut off"):
        extract(document(10), Contract, llm=llm, max_attempts=2)
    assert len(llm.requests) == 2


@pytest.mark.parametrize("header", ["| part | kg |\n|---|---|\n", "part | kg\n", "part\tkg\n"])
def test_every_part_of_a_table_is_shown_with_its_header(header):
    row = header.splitlines()[0].replace("part", "P{}").replace("kg", "7") + "\n"
    text = "A list.\n\n" + header + "".join(map(row.format, range(400))) + "\n" + FILLER * 30
    llm = ScriptedLLM(lambda _: '{"n": []}', context_window=1200)
    extract(text, "n:list[int]", llm=llm)
    shown = [request.messages[-1].content for request in llm.requests]
    assert len(shown) > 4
    assert [one.count(header) for one in shown] == [int(bool(re.search(r"P\d", one))) for one in shown]


def test_parts_agree_when_their_words_read_as_the_same_value():
    def script(messages):
        found = re.search(r"five years|5 years|6 years", messages[1].content)
        return json.dumps({"term": found and found[0]})

    llm = ScriptedLLM(script, context_window=1200)
    assert not extract(document(60, at2="five years", at55="5 years"), "term:quoted[int]", llm=llm).conflicts
    (conflict,) = extract(document(60, at2="five years", at55="6 years"), "term:quoted[int]", llm=llm).conflicts
    assert (conflict.chosen, conflict.others) == (5, [6])


FIELDS = "price:quoted[int], governing_law:verbatim"
PRICE, LAW = "The price is $900.", "The governing law is that of Utah."


def by_passages(text, **options):
    def script(messages):
        price, law = (re.search(one, messages[-1].content) for one in (r"\$\d+", "Utah|Ohio"))
        return json.dumps({"price": price and price[0], "governing_law": law and law[0]})

    llm = ScriptedLLM(script)
    return extract(text, FIELDS, llm=llm, passages=True, **options), llm


def test_only_the_likely_passages_are_read():
    text = document(60, at20=PRICE, at41=LAW)
    result, llm = by_passages(text)
    assert (result.value, len(llm.requests)) == ({"price": 900, "governing_law": "Utah"}, 1)
    assert result.sources["/price"].start == text.index("$900")
    assert sum(end - start for start, end in result.read) < len(text) / 5
    assert all(text[start:end] in llm.requests[0].messages[-1].content for start, end in result.read)


def test_the_rest_is_read_when_the_passages_do_not_settle_a_field():
    text = document(60, at20=PRICE, at41="Disputes go to Ohio.")
    result, _ = by_passages(text)
    assert (result.value, result.read) == ({"price": 900, "governing_law": "Ohio"}, [(0, len(text))])


@pytest.mark.parametrize("amendment", ["Clause 20 is amended to read $950.", "双方同意将其变更为$950。"])
def test_a_later_amendment_is_still_a_conflict(amendment):
    result, _ = by_passages(document(60, at20=PRICE, at41=LAW, at58=amendment))
    assert [(one.pointer, {one.chosen, *one.others}) for one in result.conflicts] == [("/price", {900, 950})]
    assert result.needs_review


def test_examples_teach_where_a_field_stands_and_are_shown_as_their_passages():
    def sample(at, state):
        return document(40, at3=PRICE, **{f"at{at}": f"Disputes go to the courts of {state}."})

    examples = [
        {"text": sample(10 + at, "Utah"), "expected": {"price": 900, "governing_law": "Utah"}} for at in range(6)
    ]
    result, llm = by_passages(sample(30, "Ohio"), examples=examples)
    assert (result.value["governing_law"], len(llm.requests)) == ("Ohio", 1)
    shown, answer = (one.content for one in llm.requests[0].messages[1:3])
    assert ("$900" in shown, "Utah" in shown, len(shown) < 1000) == (True, True, True)
    assert answer == '{"price": "$900", "governing_law": "Utah"}'


def test_a_list_is_read_whole_unless_examples_show_that_the_passages_hold_it():
    def script(messages):
        return json.dumps({"sites": re.findall("Oslo|Lima", messages[-1].content)})

    text = document(60, at0="Delivery sites: Oslo.", at40="Goods also go to Lima.")
    assert extract(text, "sites:list[verbatim]", llm=ScriptedLLM(script), passages=True).value["sites"][1] == "Lima"
    text = document(60, at0="Delivery sites: Oslo, Lima.")
    examples = [{"text": f"{at}. {text}", "expected": {"sites": ["Oslo", "Lima"]}} for at in range(5)]
    result = extract(text, "sites:list[verbatim]", llm=ScriptedLLM(script), passages=True, examples=examples)
    assert sum(end - start for start, end in result.read) < len(text) / 5


@pytest.mark.parametrize(
    ("kind", "words", "is_exact"),
    [
        ({"enum": ["hardware", "software"]}, ["hardware", "software"], True),
        ({"type": "integer"}, [7, 8], True),
        ({"type": "string"}, ["printer", "database"], True),
        ({"type": "string"}, ["A fault of a device", "A fault of a program"], False),
    ],
)
def test_equal_records_all_survive_the_join(kind, words, is_exact):
    def value_of(text):
        rows = re.findall(r"the (printer|database) was (fixed|left)", text)
        return {"calls": [{"kind": words[a == "database"], "solved": b == "fixed"} for a, b in rows]}

    chance = random.Random(0)
    lines = [f"the {chance.choice(['printer', 'database'])} was {chance.choice(['fixed', 'left'])}" for _ in range(300)]
    text = "".join(f"Next, {line} after a long talk with the front desk.\n" for line in lines)
    record = {"type": "object", "properties": {"kind": kind, "solved": {"type": "boolean"}}}
    schema = {"type": "object", "properties": {"calls": {"type": "array", "items": record}}}
    llm = ScriptedLLM(lambda messages: json.dumps(value_of(messages[1].content)), context_window=2400)
    result = extract(text, schema, llm=llm)
    assert len(llm.requests) > 2
    if is_exact:
        assert result.value == value_of(text)
    else:
        assert len(result.value["calls"]) >= 300
        assert "may stand twice" in str(result.review_reasons)
