"""Each of the four steps can be overridden alone, and the counter in the Context is the one that is enforced."""

import json

import pytest

from workflows import Context, step
from workflows.documents import Document
from workflows.documents.document import packed_box
from workflows.events import Event, StartEvent, StopEvent
from workflows.extract import (
    ExtractionError,
    ExtractionState,
    FieldError,
    GenerationCompleteEvent,
    GenerationRequestedEvent,
    StructuredOutputWorkflow,
    UsageError,
    ValidationFailedEvent,
)
from workflows.llm import ScriptedLLM
from workflows.runs import last_run, record

GOOD = '{"city": "Oslo"}'


async def test_the_loop():
    workflow = record(StructuredOutputWorkflow("city", llm=ScriptedLLM(["no", GOOD])), store=False)
    handler = workflow.run(text="Oslo")
    assert (await handler).attempts == await handler.ctx.store.get("attempts") == 2
    names = [one.name for one in last_run(workflow).steps]
    assert names == ["read_input", "generate_json", "validate_json", "correct", "generate_json", "validate_json"]


async def test_overriding_generate_json_keeps_the_limit():
    asked = []

    class Stubborn(StructuredOutputWorkflow):
        @step
        async def generate_json(self, ev: GenerationRequestedEvent) -> GenerationCompleteEvent:
            asked.append(ev.last_reply)
            return GenerationCompleteEvent(generated_text="no", source_text=ev.source_text)

    with pytest.raises(ExtractionError, match="after 3 attempts"):
        await Stubborn("city", max_attempts=3).run(text="Oslo")
    assert asked == ["", "no", "no"]


async def test_overriding_validate_json_keeps_the_limit_and_shows_the_model_its_error():
    class Picky(StructuredOutputWorkflow):
        @step
        async def validate_json(self, ev: GenerationCompleteEvent) -> StopEvent | ValidationFailedEvent:
            return ValidationFailedEvent(error_message="Say Bergen.", invalid_text="x", source_text=ev.source_text)

    llm = ScriptedLLM(lambda _: GOOD)
    with pytest.raises(ExtractionError, match="Say Bergen"):
        await Picky("city", llm=llm, max_attempts=2).run(text="Oslo")
    assert ["Say Bergen." in one.messages[-1].content for one in llm.requests] == [False, True]


async def test_overriding_read_input_keeps_the_limit():
    class FromBody(StructuredOutputWorkflow):
        @step
        async def read_input(self, ev: StartEvent) -> GenerationRequestedEvent:
            return GenerationRequestedEvent(source_text=ev.body)

    llm = ScriptedLLM(lambda _: "no")
    with pytest.raises(ExtractionError, match="after 2 attempts"):
        await FromBody("city", llm=llm, max_attempts=2).run(body="Oslo")


async def test_overriding_correct_sets_the_limit_and_what_the_model_is_told():
    class Patient(StructuredOutputWorkflow):
        @step
        async def correct(self, ctx: Context, ev: ValidationFailedEvent) -> GenerationRequestedEvent:
            await ctx.store.set("attempts", await ctx.store.get("attempts") + 1)
            await ctx.store.set("own_key", "kept")
            errors = [FieldError("", "Write JSON.")]
            return GenerationRequestedEvent(source_text=ev.source_text, last_reply=ev.invalid_text, errors=errors)

    llm = ScriptedLLM(["a", "b", "c", GOOD])
    handler = Patient("city", llm=llm, max_attempts=2).run(text="Oslo")
    assert (await handler).attempts == 4
    assert await handler.ctx.store.get("own_key") == "kept"
    assert "Write JSON." in llm.requests[-1].messages[-1].content


class TidiedEvent(GenerationCompleteEvent):
    pass


class Tidying(StructuredOutputWorkflow):
    @step
    async def tidy(self, ctx: Context[ExtractionState], ev: GenerationCompleteEvent) -> TidiedEvent:
        if "last" in ev.source_text:
            await ctx.store.set("attempts", 5)
        return TidiedEvent(generated_text=ev.generated_text.replace("OSLO", "Oslo"), source_text=ev.source_text)

    @step
    async def validate_json(self, ctx: Context[ExtractionState], ev: TidiedEvent) -> StopEvent | ValidationFailedEvent:
        return await super().validate_json(ctx, ev)


async def test_a_step_in_between_and_the_counter_that_it_raises():
    workflow = Tidying("city:verbatim", llm=ScriptedLLM(['{"city": "OSLO"}', "no", GOOD]))
    assert (await workflow.run(text="Oslo")).value == {"city": "Oslo"}
    with pytest.raises(ExtractionError):
        await workflow.run(text="Oslo, for the last time")


def test_a_step_that_would_race_is_refused():
    async def check(ev: GenerationCompleteEvent) -> None:
        raise ValueError

    with pytest.raises(UsageError, match=r"check takes GenerationCompleteEvent, as validate_json does.*validators="):
        step(workflow=StructuredOutputWorkflow)(check)
    assert not StructuredOutputWorkflow._step_functions

    class Listening(StructuredOutputWorkflow):
        @step(accept_event_subclasses=True)
        async def listen(self, ev: Event) -> None: ...

    class Older(StructuredOutputWorkflow):
        @step
        async def generate_json(self, ev: StartEvent | ValidationFailedEvent) -> GenerationCompleteEvent: ...

    class Undecorated(StructuredOutputWorkflow):
        async def correct(self, ctx, ev): ...

    for kind, words in [(Listening, "validators="), (Older, "takes GenerationRequestedEvent"), (Undecorated, "@step")]:
        with pytest.raises(UsageError, match=words):
            kind()


@pytest.mark.parametrize("kind", [StructuredOutputWorkflow, Tidying])
async def test_an_unknown_keyword_is_named(kind):
    with pytest.raises(UsageError, match=r"no keyword passage=.*text="):
        await kind(llm=ScriptedLLM([])).run(passage="Oslo")


async def test_run_takes_a_path_or_a_document_and_its_state_can_be_saved(tmp_path):
    (file := tmp_path / "note.txt").write_text("I live in Oslo.")
    workflow = StructuredOutputWorkflow("city", llm=ScriptedLLM(lambda _: GOOD))
    assert (await workflow.run(context=file)).text == "I live in Oslo."

    document = Document("Hi\nOslo", pages=(0, 3), _boxes=packed_box(0.9, 0.9, 1, 1) * 7)
    handler = workflow.run(text=document)
    assert (await handler).sources["/city"].rectangles[0].page == 2
    restored = Context.from_dict(workflow, json.loads(json.dumps(handler.ctx.to_dict())))
    assert (await restored.store.get("document"))._boxes == document._boxes
