"""What goes to review with no options given, and how thresholds change that."""

import json
import math

import pytest

from tests.extract.scripts import constrained, scored
from workflows.extract import UsageError, extract, parse_extraction
from workflows.llm import ScriptedLLM
from workflows.llm.backend import Reply

TEXT = "Ada lives in Oslo, and her lamp arrived broken on the first day of spring."
ADA = {"name": "Ada", "city": "Oslo"}


def doubted(llm, fields="name, city", **options):
    return [one.pointer for one in extract(TEXT, fields, llm=llm, **options).review_reasons]


@pytest.mark.parametrize(
    ("options", "pointers"),
    [
        ({}, ["/city"]),
        ({"min_confidence": 0}, []),
        ({"min_confidence": None}, []),
        ({"min_confidence": 0.95}, ["/name", "/city"]),
        ({"min_confidence": {"name": 0.95}}, ["/name", "/city"]),
        ({"min_confidence": {"city": 0}}, []),
        ({"min_confidence": {"*": 0, "name": 0.95}}, ["/name"]),
    ],
)
def test_an_unsure_field_goes_to_review_unless_its_threshold_is_off(options, pointers):
    assert doubted(ScriptedLLM([scored(ADA, name=0.9, city=0.2)]), **options) == pointers


def test_a_workflow_of_ones_own_has_the_same_default():
    assert parse_extraction(scored(ADA, city=0.2), "name, city", source=TEXT).needs_review


def test_a_model_without_probabilities_is_doubted_only_under_a_named_threshold():
    assert doubted(ScriptedLLM([json.dumps(ADA)])) == []
    assert doubted(ScriptedLLM([json.dumps(ADA)]), min_confidence={"city": 0}) == []
    assert doubted(ScriptedLLM([json.dumps(ADA)]), min_confidence={"city": 0.1}) == [""]


def test_a_threshold_for_a_field_that_does_not_exist_is_refused():
    with pytest.raises(UsageError, match='Is it "city"'):
        doubted(ScriptedLLM([]), min_confidence={"citty": 0.5})


def test_a_result_that_would_pass_is_read_again_in_reverse_order():
    fields = "name, city:Oslo|Bern"
    examples = [{"text": "Bo is in Bern.", "expected": {"name": "Bo", "city": "Bern"}}]
    llm = constrained([scored(ADA, city=0.8), scored({"city": "Oslo", "name": "Ada"}, city=0.05)])
    result = extract(TEXT, fields, llm=llm, examples=examples)
    assert [str(one) for one in result.review_reasons] == ["/city: a second reading gives it a confidence of only 0.05"]
    assert (result.needs_review, result.attempts, result.confidence["/city"]) == (True, 1, 0.8)
    system, _, answer, question = (one.content for one in llm.requests[1].messages)
    assert system.index('"Bern"') < system.index('"Oslo"') < system.rindex("name")
    assert (answer, question) == ('{"city": "Bern", "name": "Bo"}', TEXT)
    assert list(llm.requests[1].keep[""].items()) == [("city", "Oslo"), ("name", "Ada")]
    assert result.usage.completion_tokens == 2 * llm.backend.model.count(json.dumps(ADA))


@pytest.mark.parametrize(
    ("city", "options"), [(0.2, {}), (0.999, {}), (0.8, {"min_confidence": 0}), (0.8, {"min_confidence": 0.7})]
)
def test_there_is_no_second_reading_where_it_cannot_change_the_decision(city, options):
    llm = constrained([scored(ADA, city=city)])
    assert bool(doubted(llm, **options)) == (city < 0.5)
    assert len(llm.requests) == 1


def test_what_a_second_reading_doubts_goes_to_the_larger_model():
    small = constrained([scored(ADA, city=0.8), scored(ADA, city=0.05)])
    assert extract(TEXT, "name, city", llm=small, escalate_to=ScriptedLLM([scored(ADA)])).escalated_from


def test_a_cascade_uses_the_default():
    large = ScriptedLLM([scored(ADA)])
    sure = extract(TEXT, "name, city", llm=ScriptedLLM([scored(ADA, city=0.9)]), escalate_to=large)
    unsure = extract(TEXT, "name, city", llm=ScriptedLLM([scored(ADA, city=0.2)]), escalate_to=large)
    assert (sure.escalated_from, unsure.escalated_from, unsure.needs_review) == (None, "scripted", False)


@pytest.mark.parametrize(
    ("value", "is_doubted"),
    [
        ("The customer got a damaged lamp", False),
        ("her lamp arrived broken on the first day of spring.", False),
        ("客户收到的台灯已经损坏", False),
        ("the first day of spring", True),
        ("John Doe", True),
    ],
)
def test_prose_is_not_doubted_for_its_wording_but_a_copy_or_a_name_is(value, is_doubted):
    text = json.dumps({"note": value}, ensure_ascii=False)
    opening = text.index(': "') + 2
    logprobs = [(opening, opening + 1, math.log(0.9)), (opening + 1, len(text) - 1, math.log(0.001))]
    assert bool(doubted(ScriptedLLM([Reply(text=text, logprobs=logprobs)]), "note")) == is_doubted


@pytest.mark.parametrize("word", ["null", "Unknown", "N/A", "not provided in the text.", "未提及"])
def test_a_word_for_null_becomes_null(word):
    llm = ScriptedLLM([scored({"email": word, "tags": ["lamp", word]}, email=0.9)])
    result = extract(TEXT, "email, tags:list", llm=llm)
    assert (result.value, result.needs_review) == ({"email": None, "tags": ["lamp"]}, False)
    assert [(one.rule, one.old) for one in result.adjustments] == [("drop_null_words", word)] * 2
    assert result.confidence["/email"] == 0.9


@pytest.mark.parametrize(
    ("text", "field", "needs_review"),
    [
        ("Cause: unknown", {"type": ["string", "null"]}, False),
        (TEXT, {"type": ["string", "null"], "description": 'The cause, or "unknown"'}, False),
        (TEXT, {"enum": ["fire", "unknown", None]}, False),
        (TEXT, {"type": "string"}, True),
    ],
)
def test_it_stays_where_it_is_a_value_or_the_field_needs_one(text, field, needs_review):
    result = extract(text, {"properties": {"cause": field}}, llm=ScriptedLLM(['{"cause": "unknown"}']))
    assert (result.value, result.needs_review) == ({"cause": "unknown"}, needs_review)
