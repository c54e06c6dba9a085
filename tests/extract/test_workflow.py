import asyncio
import inspect
import json
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import numpy as np
import pytest
from pydantic import BaseModel, Field, field_validator

from tests.extract.scripts import constrained, scored
from workflows.errors import WorkflowTimeoutError
from workflows.extract import (
    ExtractionError,
    ExtractionOptions,
    FieldError,
    InputError,
    PartialValueEvent,
    Span,
    StructuredOutputWorkflow,
    UsageError,
    aextract,
    extract,
)
from workflows.extract.result import restored_result
from workflows.llm import ScriptedLLM, generate
from workflows.llm.backend import Reply
from workflows.llm.registry import DeferredBackend
from workflows.parse import ReplyError
from workflows.schemas import ExtractedLocations, TicketInfo, Verbatim
from workflows.shape.kinds import shape_of

TEXT = "我目前在四川省成都市读大学，我的家乡在湖南省岳阳市。"
REGIONS = {"regions": [{"province": "四川省", "city": "成都市"}, {"province": "湖南省", "city": "岳阳市"}]}
GOOD = json.dumps(REGIONS, ensure_ascii=False)


class Person(BaseModel):
    """Someone who wrote in."""

    name: Verbatim | None = Field(description="Their full name")
    age: int

    @field_validator("age")
    @classmethod
    def grown_up(cls, age):
        if age < 18:
            raise ValueError("must be 18 or more")
        return age


async def test_the_first_example_as_it_stands(capsys):
    handler = StructuredOutputWorkflow(llm=ScriptedLLM([GOOD]), timeout=120, verbose=True).run(context=TEXT)
    result = await handler
    assert result.value == ExtractedLocations(**REGIONS)
    assert json.loads(str(result)) == REGIONS
    assert result.sources["/regions/0/city"] == Span(7, 10, "成都市")
    assert (result.attempts, result.was_fixed, result.needs_review) == (1, False, False)
    assert set(result.confidence.values()) == {None}
    assert await handler.ctx.store.get("attempts") == 1
    assert restored_result(result.model_dump(mode="json"), shape_of(ExtractedLocations)).value == result.value


def test_the_prompt_follows_the_language_and_carries_descriptions():
    llm = ScriptedLLM(lambda _: '{"name": null, "age": 30}')
    extract("I am {age} 30 {{ x }}", Person, llm=llm, instructions="Be exact.")
    extract("我今年三十岁", Person, llm=llm)
    english, chinese = (request.messages for request in llm.requests)
    assert all(words in english[0].content for words in ("Someone who wrote in.", "Their full name", "Be exact."))
    assert english[-1].content == "I am {age} 30 {{ x }}"
    assert "文本" in chinese[0].content
    assert "文本" not in english[0].content


def test_a_retry_is_shown_the_errors_and_decodes_only_what_failed():
    llm = constrained([scored({"name": "Ada", "age": 3}, name=0.7), scored({"name": "Ada", "age": 36}, age=0.6)])
    result = extract("Ada, 36, has 3 cats", Person, llm=llm)
    retry = llm.requests[1]
    assert retry.messages[-2].content == '{"name": "Ada", "age": 3}'
    assert "/age: must be 18 or more" in retry.messages[-1].content
    assert (retry.keep, retry.reject, retry.sampling.temperature) == ({"/name": "Ada"}, {"/age": [3]}, 0)
    assert (result.attempts, result.was_fixed) == (2, True)
    assert result.confidence == {"/name": 0.7, "/age": 0.6}
    assert [reason.pointer for reason in result.review_reasons] == ["/age"]


def test_an_invented_quote_is_never_returned():
    replies = ['{"name": "Eve", "age": 3}', "no JSON", '{"name": "Eve", "age": 30}']
    with pytest.raises(ExtractionError, match=r"3 attempts\. The best was attempt 3.*not in the text") as caught:
        extract("Ada, 30", Person, llm=ScriptedLLM(replies), max_attempts=3)
    assert [attempt.text for attempt in caught.value.attempts] == replies
    assert [len(attempt.errors) for attempt in caught.value.attempts] == [2, 1, 1]


async def test_max_attempts_is_a_class_attribute_and_a_repeating_model_is_sampled():
    class Brief(StructuredOutputWorkflow):
        max_attempts = 3

    llm = ScriptedLLM(lambda _: "no")
    with pytest.raises(ExtractionError):
        await Brief(llm=llm).run(text=TEXT)
    assert StructuredOutputWorkflow.max_attempts == 5
    assert [request.sampling.temperature for request in llm.requests] == [0, 0, 0.7]


def test_a_cut_reply_is_a_failure_even_if_it_parses():
    result = extract(TEXT, llm=ScriptedLLM([Reply(text='{"regions": []}', finish="length"), GOOD]))
    assert (result.attempts, len(result.value.regions)) == (2, 2)


def test_the_callers_validators_take_part():
    async def two(value, text):
        if len(value.regions) < text.count("省"):
            raise FieldError("/regions", "a province is missing")

    llm = ScriptedLLM(['{"regions": []}', GOOD])
    assert extract(TEXT, llm=llm, validators=[two]).attempts == 2
    assert "a province is missing" in llm.requests[1].messages[-1].content
    with pytest.raises(ExtractionError, match="refused by <lambda>"):
        extract(TEXT, llm=ScriptedLLM([GOOD]), validators=lambda value, text: False, max_attempts=1)


@pytest.mark.parametrize("text", ["", " \n\u200b", None, b"bytes", "x" * 5_000_001], ids=lambda one: repr(one)[:9])
def test_unusable_input_fails_before_the_model_is_asked(text):
    with pytest.raises(InputError):
        extract(text, llm=ScriptedLLM([]))


@pytest.mark.parametrize("options", [{"max_attempts": 0}, {"min_confidence": 80}, {"on": "soon"}, {"validators": [1]}])
def test_options_that_cannot_be_meant(options):
    with pytest.raises(UsageError):
        StructuredOutputWorkflow(**options)


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ("name, age:int", {"name": "Ada", "age": 36}),
        ({"type": "array", "items": {"type": "string", "x-verbatim": True}}, ["Ada"]),
        (list[int], [36]),
        (None, {"anything": [1]}),
    ],
)
def test_every_kind_of_schema(schema, value):
    assert extract("Ada, 36", schema, llm=ScriptedLLM([json.dumps(value)])).value == value


def test_offsets_are_characters_and_a_repeated_value_follows_its_neighbour():
    text = "🎉 Paris, Texas; then Paris, France"
    reply = '[{"land": "Texas"}, {"city": "Paris", "land": "France"}]'
    span = extract(text, list[dict[str, str]], llm=ScriptedLLM([reply])).sources["/1/city"]
    assert (span.start, span.ambiguous) == (text.rindex("Paris"), True)


def test_min_confidence_marks_for_review():
    def run(reply):
        return extract("Ada, 36", Person, llm=ScriptedLLM([reply]), min_confidence=0.8)

    person = {"name": "Ada", "age": 36}
    assert not run(scored(person, age=0.9)).needs_review
    assert [reason.pointer for reason in run(scored(person, age=0.5)).review_reasons] == ["/age"]
    assert "unknown" in str(run(json.dumps(person)).review_reasons[0])


def test_a_retry_for_the_whole_value_cannot_repeat_the_same_reply():
    def sure_model(_):
        banned = llm.requests[-1].reject.get("/age", [])
        return scored({"name": "Ada", "age": next(age for age in (36, 40, 50) if age not in banned)}, age=0.6)

    def over_45(person, text):
        if person.age < 45:
            raise ValueError("this is not the person that is meant")

    llm = constrained(sure_model)
    result = extract("Ada, 36, 40 or 50", Person, llm=llm, validators=[over_45], max_attempts=6)
    assert (result.value.age, result.needs_review) == (50, True)


async def test_the_model_can_be_set_on_a_workflow():
    workflow = StructuredOutputWorkflow("age:int", llm=ScriptedLLM([]))
    workflow.llm = ScriptedLLM(['{"age": 3}'])
    assert (await workflow.run(text="3 years")).value == {"age": 3}


def test_the_workflow_takes_every_option():
    assert set(ExtractionOptions.__annotations__) <= set(inspect.signature(StructuredOutputWorkflow).parameters)


def test_an_example_may_be_an_instance_whose_fields_have_validation_aliases():
    class Named(BaseModel):
        name: str = Field(validation_alias="fullName", serialization_alias="out")

    class Team(BaseModel):
        members: list[Named] = Field(validation_alias="people")

    llm = ScriptedLLM(['{"people": [{"fullName": "Tom"}]}'])
    examples = [{"text": "She is Sue.", "expected": Team(people=[Named(fullName="Sue")])}]
    assert extract("He is Tom.", Team, llm=llm, examples=examples).value.members[0].name == "Tom"
    assert llm.requests[0].messages[2].content == '{"people": [{"fullName": "Sue"}]}'


async def test_partial_values_stream():
    handler = StructuredOutputWorkflow(llm=ScriptedLLM([GOOD])).run(text=TEXT)
    values = [event.value async for event in handler.stream_events() if isinstance(event, PartialValueEvent)]
    await handler
    assert len(values) > 3
    assert values[-1] == REGIONS


async def test_run_may_override_the_constructor():
    workflow = StructuredOutputWorkflow(llm=ScriptedLLM(['{"age": 3}', GOOD]))
    assert (await workflow.run(text="3 years", schema="age:int")).value == {"age": 3}
    assert isinstance((await workflow.run(text=TEXT)).value, ExtractedLocations)


async def test_extract_works_inside_a_running_loop_and_in_threads():
    llm = ScriptedLLM(lambda _: GOOD)
    assert str(extract(TEXT, llm=llm)) == GOOD
    with ThreadPoolExecutor(4) as threads:
        assert {str(one) for one in threads.map(lambda text: extract(text, llm=llm), [TEXT] * 8)} == {GOOD}


async def test_cancelling_stops_the_generation():
    began, stopped = asyncio.Event(), asyncio.Event()

    async def forever(_):
        began.set()
        try:
            await asyncio.Event().wait()
        finally:
            stopped.set()

    task = asyncio.create_task(aextract(TEXT, llm=ScriptedLLM(forever)))
    await began.wait()
    task.cancel()
    await asyncio.wait_for(stopped.wait(), 20)
    with pytest.raises(asyncio.CancelledError):
        await task


async def test_the_timeout_counts_work_but_not_loading():
    slow_to_load = DeferredBackend(lambda: (time.sleep(1.5), ScriptedLLM([GOOD]).backend)[1])
    assert str(await aextract(TEXT, llm=slow_to_load, timeout=1)) == GOOD
    with pytest.raises(WorkflowTimeoutError, match="working time"):
        await aextract(TEXT, llm=ScriptedLLM([GOOD], delay=60), timeout=0.05)


async def test_generate_refuses_a_cut_reply_and_unknown_settings():
    with pytest.raises(ReplyError, match="cut off"):
        await generate("x", "name", llm=ScriptedLLM([Reply(text="{}", finish="length")]))
    with pytest.raises(UsageError, match="warmth"):
        await generate("x", llm=ScriptedLLM([]), warmth=1)


@pytest.mark.model
def test_the_real_model(small_model):
    result = extract("Customer C-1042 wants a refund: the kettle arrived broken.", TicketInfo, llm=small_model)
    assert result.model == small_model
    assert all(0 <= one <= 1 for one in result.confidence.values())

    class Order(BaseModel):
        order_id: Verbatim = Field(description="The order's number")

    stated, forced = (extract(text, Order, llm=small_model) for text in ("My order is 77123.", "它下雨了"))
    assert stated.value.order_id == "77123"
    assert forced.value.order_id in "它下雨了"
    assert forced.confidence["/order_id"] < stated.confidence["/order_id"] / 2


def test_an_alias_does_not_hide_a_doubt():
    class Order(BaseModel):
        code: Verbatim = Field(serialization_alias="out")
        day: date = Field(validation_alias="when")

    reply = scored({"code": "77", "when": "2024-03-05T00:00:00"}, code=0.2, when=0.3)
    result = extract("id 77", Order, llm=ScriptedLLM([reply]), min_confidence=0.5)
    assert result.confidence["/out"] == 0.2
    assert {reason.pointer for reason in result.review_reasons} == {"/out", "/when"}


def refuses_by_assert(value, text):
    assert not value, "too many"


@pytest.mark.parametrize("validator", [refuses_by_assert, lambda *_: "too many", lambda *_: np.False_])
def test_other_ways_to_refuse_a_value(validator):
    with pytest.raises(ExtractionError, match=r"too many|refused by"):
        extract(TEXT, llm=ScriptedLLM([GOOD]), validators=[validator], max_attempts=1)


async def test_unknown_keywords_are_refused_and_run_takes_a_timeout():
    with pytest.raises(UsageError, match=r"no keyword model=.*llm"):
        extract(TEXT, model="x")
    workflow = StructuredOutputWorkflow(llm=ScriptedLLM([GOOD], delay=60))
    with pytest.raises(UsageError, match="no keyword shema="):
        await workflow.run(text=TEXT, shema="a")
    with pytest.raises(WorkflowTimeoutError):
        await workflow.run(text=TEXT, timeout=0.05)
