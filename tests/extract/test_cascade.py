import json

import pytest
from pydantic import BaseModel

from tests.extract.scripts import scored
from workflows.core.errors import ModelError
from workflows.extract import ExtractionError, FieldWarning, UsageError, extract, extract_many
from workflows.llm import ScriptedLLM
from workflows.review import Reviewer, replay
from workflows.runs import last_run, recording
from workflows.schemas import Verbatim

TEXT = "From Rome to Bern."
SURE, UNSURE = scored({"city": "Bern"}, city=0.9), scored({"city": "Rome"}, city=0.2)


class Trip(BaseModel):
    city: Verbatim


def named(name, replies):
    llm = ScriptedLLM(replies)
    llm.backend.model = llm.backend.model.model_copy(update={"name": name})
    return llm


def cascade(small, large, **options):
    return {"llm": named("small", small), "escalate_to": named("large", large), "min_confidence": 0.5, **options}


@pytest.mark.parametrize(
    ("small", "large", "city", "model", "first", "needs_review"),
    [
        ([SURE], [], "Bern", "small", None, False),
        (["no", SURE], [], "Bern", "small", None, False),
        ([UNSURE], [SURE], "Bern", "large", "small", False),
        ([UNSURE], ["no", SURE], "Bern", "large", "small", False),
        ([UNSURE], [UNSURE], "Rome", "large", "small", True),
        (['{"city": "Rome"}'], [SURE], "Bern", "large", "small", False),
        (["no", "no"], [SURE], "Bern", "large", "small", False),
        ([UNSURE], ["no", "no"], "Rome", "small", "small", True),
    ],
)
def test_who_answers(small, large, city, model, first, needs_review):
    with recording():
        result = extract(TEXT, Trip, **cascade(small, large, max_attempts=2))
    assert (result.value, result.model, result.escalated_from) == (Trip(city=city), model, first)
    assert result.needs_review == needs_review
    assert len(list(Reviewer().items())) == needs_review
    assert result.usage.prompt_tokens == sum(call.usage.prompt_tokens for call in last_run().model_calls())


def test_the_larger_model_does_not_see_the_first_answer():
    options = cascade([UNSURE], [SURE])
    extract(TEXT, Trip, **options)
    assert options["escalate_to"].requests[0].messages == options["llm"].requests[0].messages


def test_a_warning_goes_to_a_person_and_not_to_the_larger_model():
    def warn(value, text):
        raise FieldWarning("/city", "is far away")

    result = extract(TEXT, Trip, **cascade([SURE], [], validators=warn))
    assert (result.model, result.needs_review) == ("small", True)


def test_both_models_can_fail():
    with pytest.raises(ExtractionError) as raised:
        extract(TEXT, Trip, **cascade(["no"], ["no"], max_attempts=1))
    assert (raised.value.model, raised.value.escalated_from) == ("large", "small")


def test_misuse_shows_before_any_text_is_doubtful():
    with pytest.raises(UsageError, match='no model "nobody"'):
        extract(TEXT, Trip, **cascade([SURE], []) | {"escalate_to": "nobody"})


def test_a_batch_gives_the_share_and_tries_again_where_the_larger_model_was_down(tmp_path):
    def small(messages):
        return UNSURE if "?" in messages[-1].content else SURE

    texts, checkpoint = [TEXT, TEXT + "?", TEXT, TEXT], tmp_path / "job"
    assert extract_many(texts, Trip, checkpoint=checkpoint, **cascade(small, [ModelError("down")]))[1].error == "down"
    batch = extract_many(texts, Trip, checkpoint=checkpoint, **cascade(small, [SURE]))
    assert "4 ok, 0 for review, 0 failed; 1 (25%) went to the larger model" in repr(batch)
    assert list(batch.to_pandas().tenon_model) == ["small", "large", "small", "small"]
    assert "large" in batch.save(tmp_path / "out.csv").read_text().splitlines()[2]


def test_a_cascade_is_replayed(tenon_home, monkeypatch):
    (tenon_home / "models.yaml").write_text(json.dumps({"models": {"large": {"source": "some/model"}}}))
    large = named("large", [SURE])
    with recording(), monkeypatch.context() as patch:
        patch.setattr("workflows.llm.registry.named_backend", lambda name: large.backend)
        result = extract(TEXT, Trip, **cascade([UNSURE], []) | {"escalate_to": "large"})
    (tenon_home / "models.yaml").unlink()
    assert replay(result.run_id, schema=Trip).departures == []
