import json

import instructor
import openai
import pytest
from pydantic import BaseModel, Field

from workflows.llm import Reply
from workflows.serve.openai.logprobs import token_logprobs

QUOTE = {"type": "string", "x-verbatim": True}
WEATHER = {"type": "function", "function": {"name": "weather", "parameters": {"properties": {"city": QUOTE}}}}
CLOCK = {"type": "function", "function": {"name": "clock"}}


class Bill(BaseModel):
    city: str = Field(json_schema_extra={"x-verbatim": True})
    total: float = Field(json_schema_extra={"x-verbatim": True})


@pytest.fixture(scope="module")
def user(server):
    return server.people(None)[0]


@pytest.fixture(scope="module")
def client(server, user):
    return openai.OpenAI(base_url=f"{server.url}/v1", api_key=user.key, max_retries=0)


def saying(*replies, to="Hi"):
    """A request for these replies. A system message holds them, since no quote may come from there."""
    messages = [{"role": "developer", "content": f"say:{'|'.join(replies)}#"}, {"role": "user", "content": to}]
    return {"model": "tenon", "messages": messages}


def call(name, **arguments):
    return f"<tool_call>{json.dumps({'name': name, 'arguments': arguments})}</tool_call>"


def streamed(client, **request):
    chunks = list(client.chat.completions.create(**request, stream=True))
    return [one.choices[0].delta.content for one in chunks if one.choices and one.choices[0].delta.content], chunks


def test_a_reply_whole_and_streamed(client):
    (model,), text = client.models.list(), "你好。\ndata: <b>x</b>\u2028 and more"
    defaults = {"model": client.models.retrieve(model.id).id, "n": 1, "user": "ada", "audio": None}
    answer = client.chat.completions.create(**saying(text) | defaults)
    assert (answer.choices[0].message.content, answer.choices[0].finish_reason) == (text, "stop")
    assert (answer.model, answer.usage.total_tokens) == ("scripted", 15)
    pieces, chunks = streamed(client, **saying(text), stream_options={"include_usage": True})
    assert "".join(pieces) == text and len(pieces) > 2 and len({one.id for one in chunks}) == 1
    assert (chunks[-2].choices[0].finish_reason, chunks[-1].usage.total_tokens) == ("stop", 15)


def test_no_part_of_a_stop_sequence_is_sent(client):
    assert "".join(streamed(client, **saying("one two END three"), stop=["three", "o END"])[0]) == "one tw"
    assert "".join(streamed(client, **saying("one two EN"), stop="END")[0]) == "one two EN"


def test_an_invented_quote_is_corrected_and_a_quoted_number_converted(client):
    wrong, right = '{"city": "Oslo", "total": 9}', 'Sure: {"city": "成都", "total": "7.3万"}'
    request = saying(wrong, right, to=[{"type": "text", "text": "成都的账单是7.3万元"}])
    answer = client.chat.completions.parse(**request, response_format=Bill)
    assert answer.choices[0].message.parsed == Bill(city="成都", total=73000) and answer.usage.total_tokens == 30
    with client.chat.completions.stream(**request, response_format=Bill) as stream:
        assert stream.get_final_completion().choices[0].message.parsed == Bill(city="成都", total=73000)


def test_an_invalid_or_cut_reply_never_passes_for_a_valid_one(client):
    request = saying('{"city": "Oslo", "total": 9}', to="Bergen, 9")
    with pytest.raises(openai.UnprocessableEntityError, match="not in the text"):
        client.chat.completions.parse(**request, response_format=Bill)
    with pytest.raises(openai.APIError, match="no valid reply"):
        streamed(client, **saying("[1]"), response_format={"type": "json_object"})
    with pytest.raises(openai.LengthFinishReasonError):
        client.chat.completions.parse(**request, response_format=Bill, max_tokens=2)
    (cut,) = client.chat.completions.create(**saying(f"So {call('clock')}"), tools=[CLOCK], max_tokens=2).choices
    assert (cut.finish_reason, cut.message.content, cut.message.tool_calls) == ("length", "So", None)


def test_tools_there_and_back(client):
    request = saying(f"One moment. {call('weather', city='成都')}{call('clock')}", "Sunny.", to="成都?")
    request["tools"] = [WEATHER, CLOCK]
    (choice,) = client.chat.completions.create(**request).choices
    calls = [(one.function.name, one.function.arguments) for one in choice.message.tool_calls]
    assert calls == [("weather", '{"city": "成都"}'), ("clock", "{}")]
    assert (choice.finish_reason, choice.message.content) == ("tool_calls", "One moment.")

    pieces, chunks = streamed(client, **request, parallel_tool_calls=False)
    names = [one.function.name for chunk in chunks for one in chunk.choices[0].delta.tool_calls or []]
    assert ("".join(pieces), names) == ("One moment.", ["weather"])

    results = [{"role": "tool", "tool_call_id": one.id, "content": "25"} for one in choice.message.tool_calls]
    request["messages"] += [choice.message, *results]
    assert client.chat.completions.create(**request).choices[0].message.content == "Sunny."


def test_tool_choice_is_enforced(client):
    for choice, name in [("required", "weather"), (CLOCK, "clock"), ("none", None)]:
        first = "No." if choice == "required" else call("weather", city="Hi")
        request = saying(first, call("clock") if choice == CLOCK else call("weather", city="Hi"))
        request["tools"] = [WEATHER, CLOCK]
        calls = client.chat.completions.create(**request, tool_choice=choice).choices[0].message.tool_calls
        assert (calls and calls[0].function.name) == name


def test_with_tools_and_a_format_the_answer_fits_the_format(client):
    request = saying("Plain words.", '{"a": 1}') | {"tools": [CLOCK], "response_format": {"type": "json_object"}}
    assert streamed(client, **request)[0] == ['{"a": 1}']


@pytest.mark.parametrize("mode", [instructor.Mode.TOOLS, instructor.Mode.JSON, instructor.Mode.JSON_SCHEMA])
def test_instructor(client, mode):
    bill = {"city": "Oslo", "total": 9}
    reply = call("Bill", **bill) if mode is instructor.Mode.TOOLS else json.dumps(bill)
    messages = [{"role": "user", "content": f"say:{reply}#"}]
    patched = instructor.from_openai(client, mode=mode)
    assert patched.create(model="tenon", messages=messages, response_model=Bill).model_dump() == bill


def schema_format(schema):
    return {"response_format": {"type": "json_schema", "json_schema": {"name": "x", "schema": schema}}}


@pytest.mark.parametrize(
    ("given", "param"),
    [
        ({"n": 2}, "n"),
        ({"frequency_penalty": 0.5}, "frequency_penalty"),
        ({"top_logprobs": 3, "logprobs": True}, "top_logprobs"),
        ({"extra_body": {"best_of": 2}}, "best_of"),
        ({"temperature": -1}, "temperature"),
        ({"logprobs": True}, "logprobs"),  # The scripted model has none.
        ({"stop": "x", "tools": [CLOCK]}, "stop"),
        ({"tools": [CLOCK, CLOCK]}, "tools[1]"),
        ({"tools": [WEATHER], "tool_choice": CLOCK}, "tool_choice"),
        ({"tool_choice": "required"}, "tool_choice"),
        (schema_format({"$ref": "other.json"}), "response_format"),
        ({"messages": []}, "messages"),
        (saying("x", to=[{"type": "image_url", "image_url": {"url": "data:,"}}]), "messages[1].content"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(client, given, param):
    with pytest.raises(openai.BadRequestError) as refusal:
        client.chat.completions.create(**saying("x") | given)
    assert (refusal.value.param, refusal.value.type) == (param, "invalid_request_error")


def test_other_errors_have_openais_form(client):
    with pytest.raises(openai.AuthenticationError) as refusal:
        client.with_options(api_key="wrong").models.list()
    assert refusal.value.code == "invalid_api_key"
    with pytest.raises(openai.NotFoundError, match="scripted") as refusal:
        client.chat.completions.create(**saying("x") | {"model": "gpt-4o"})
    assert refusal.value.code == "model_not_found"
    with pytest.raises(openai.InternalServerError, match="on fire") as refusal:
        client.chat.completions.create(model="tenon", messages=[{"role": "user", "content": "crash"}])
    assert refusal.value.type == "server_error"


@pytest.mark.parametrize("stream", [False, True])
def test_hanging_up_stops_the_model(server, user, stream):
    body = saying("A long enough reply.", to=f"hold:openai{stream}") | {"stream": stream}
    with server.sending("/v1/chat/completions", body, user.key):
        server.wait_for(f"held openai{stream}")
    server.wait_for(f"stopped openai{stream}")


def test_logprobs_spell_the_whole_text():
    reply = Reply(text='{"a": "成x"}', logprobs=[(7, 8, -1.0), (7, 8, -0.5), (8, 9, -2.0)])
    pieces = [(one["token"], one["logprob"]) for one in token_logprobs(reply)]
    assert pieces == [('{"a": "', 0.0), ("成", -1.5), ("x", -2.0), ('"}', 0.0)]


def test_the_least_top_p_and_the_default_verbosity_are_taken(ana):
    body = {"model": "tenon", "messages": [{"role": "user", "content": "say:Hi"}], "top_p": 0, "verbosity": "medium"}
    assert ana.post("/v1/chat/completions", json=body).json()["choices"][0]["message"]["content"] == "Hi"
