import pytest
from pydantic import BaseModel

from tests.extract.scripts import constrained, scored
from workflows import schemas
from workflows.core.scores import confidence_samples
from workflows.extract import Adjustment, FieldError, GenerationCompleteEvent, StructuredOutputWorkflow, extract
from workflows.schemas import Verbatim


class Trip(BaseModel):
    city: Verbatim | None
    country: Verbatim | None
    start: Verbatim
    stops: list[Verbatim]


TRIP = {"city": "Lyon", "country": "Lyon", "start": "Lyon", "stops": ["Lyon", "Nice"]}
ECHOING = scored(TRIP, city=0.8, country=0.25, start=0.1, stops_0=0.3, stops_1=0.4)


def test_a_model_with_no_adjustments_keeps_its_answer():
    result = extract("From Lyon to Nice", Trip, llm=constrained([ECHOING]))
    assert (result.value, result.adjustments) == (Trip(**TRIP), [])


def test_a_dropped_echo_is_recorded_and_leaves_the_result_no_surer():
    result = extract("From Lyon to Nice", Trip, llm=constrained([ECHOING], "drop_echoes"), min_confidence=0.35)
    assert result.value == Trip(city="Lyon", country=None, start="Lyon", stops=["Nice"])
    assert result.confidence == {"/city": 0.8, "/country": 0.1875, "/start": 0.033333, "/stops/0": 0.4, "/stops": 0.3}
    assert result.adjustments == [
        Adjustment(pointer="/country", rule="drop_echoes", old="Lyon", old_confidence=0.25),
        Adjustment(pointer="/stops", rule="drop_echoes", old="Lyon", old_confidence=0.3),
    ]
    assert {reason.pointer for reason in result.review_reasons} == {"/country", "/start", "/stops"}


async def test_the_event_holds_what_the_model_wrote():
    handler = StructuredOutputWorkflow(Trip, llm=constrained([ECHOING], "drop_echoes")).run(text="From Lyon to Nice")
    seen, original = [], GenerationCompleteEvent.__init__
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(GenerationCompleteEvent, "__init__", lambda self, **a: (seen.append(a), original(self, **a))[1])
        assert (await handler).value.country is None
    assert [one["generated_text"] for one in seen] == [ECHOING.text]


def test_an_adjustment_is_still_recorded_after_a_retry_of_another_field():
    def from_nice(trip, text):
        if trip.start != "Nice":
            raise FieldError("/start", "is wrong")

    second = scored({"city": "Lyon", "country": None, "start": "Nice", "stops": ["Nice"]})
    result = extract(
        "From Lyon to Nice", Trip, llm=constrained([ECHOING, second], "drop_echoes"), validators=[from_nice]
    )
    assert [one.pointer for one in result.adjustments] == ["/country", "/stops"]
    assert result.confidence["/country"] == 0.1875


MINUTES = {"date": None, "attendees": ["Ann", "Bob"], "decisions": []}


@pytest.mark.parametrize(
    ("text", "schema", "value", "doubts"),
    [
        ("Order 300 is late.", "order:verbatim", {"order": "300"}, {"order": 0.001}),
        ("Subtotal 9.00\nTotal 9.00", "a:verbatim, b:verbatim", {"a": "9.00", "b": "9.00"}, {"b": 0.5}),
        ("At 5 High St, Leeds", "a:verbatim, b:verbatim", {"a": "5 High St, Leeds", "b": "Leeds"}, {"b": 0.5}),
        ("北京市", "a:verbatim, b:verbatim", {"a": "北京市", "b": "北京市"}, {"b": 0.95}),
        (
            "四川的成都和绵阳",
            schemas.ExtractedLocations.model_json_schema(),
            {"regions": [{"province": "四川", "city": "成都"}, {"province": "四川", "city": "绵阳"}]},
            {"regions_1_province": 0.4},
        ),
        (
            "Present: Ann, Bob. She will send the report.",
            schemas.MeetingMinutes.model_json_schema(),
            MINUTES | {"actions": [{"task": "send the report", "owner": "Ann", "deadline": None}]},
            {"attendees_0": 0.5},
        ),
    ],
)
def test_right_answers_survive_every_adjustment(text, schema, value, doubts):
    result = extract(text, schema, llm=constrained([scored(value, **doubts)], "drop_echoes"), min_confidence=0)
    assert (result.value, result.adjustments) == (value, [])


def test_auroc_counts_wrong_nulls_and_missing_items():
    value = {"a": None, "b": None, "c": ["x"], "d": "y", "e": []}
    expected = {"a": "lost", "b": None, "c": ["x", "z"], "d": "other", "e": ["p", "q"]}
    confidence = {"/a": 0.9, "/b": 0.8, "/c/0": 0.7, "/d": 0.2, "/e": 0.1}
    samples = confidence_samples(value, expected, confidence)
    assert sorted(samples) == [(0.1, False), (0.1, False), (0.2, False), (0.7, False), (0.7, True), (0.9, False)]
