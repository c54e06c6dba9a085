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
