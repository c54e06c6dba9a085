"""Qwen2.5's own vocabulary and chat template, on tiny random weights."""

import unicodedata
from typing import Literal

import pytest
from pydantic import BaseModel

from tests.engine.published import qwen_tokenizer
from tests.engine.test_calls import decode
from tests.engine.tiny import make_model
from workflows.engine.decoding.enum_scoring import closed_values
from workflows.extract import aextract
from workflows.llm import LocalLLM, ScriptedLLM, generate
from workflows.llm.backend import Message, ToolCall, ToolSpec
from workflows.parse import parse_reply, parse_tool_reply

OHM, OMEGA = "k\u2126", "k\u03a9"
CAFE, KOREAN = (unicodedata.normalize("NFD", word) for word in ("café", "서울"))


@pytest.fixture(scope="module")
def real():
    tokenizer = qwen_tokenizer()
    assert (len(tokenizer), tokenizer.eos_token_id, tokenizer.encode("Hello 你好")) == (
        151665,
        151645,
        [9707, 220, 108386],
    )
    return tokenizer, make_model("qwen2", tokenizer, hidden_size=16, tie_word_embeddings=True)


@pytest.fixture(scope="module")
def llm(real):
    return LocalLLM(model=real[1], tokenizer=real[0], max_new_tokens=120)


def closed(**properties):
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def test_a_conversation_with_tools_is_the_templates_own(real, llm):
    tool, call = ToolSpec(name="weather", description="天气"), {"name": "weather", "arguments": {"city": "成都"}}
    turns = [
        {"role": "user", "content": "成都天气？"},
        {"role": "assistant", "content": ""},
        {"role": "tool", "content": "晴"},
    ]
    messages = [Message(**turn) for turn in turns]
    messages[1].calls, turns[1]["tool_calls"] = [ToolCall(**call)], [{"function": call}]
    expected = real[0].apply_chat_template(turns, [tool.as_openai()], add_generation_prompt=True)["input_ids"]
    assert llm.backend.tokenizer.encode_chat(messages, [tool]) == expected


async def test_values_keys_and_constants_keep_the_schemas_spelling(llm):
    fields = {"unit": {"enum": [OHM, "M\u2126"]}, CAFE: {"const": KOREAN}, "\uf900": {"const": {OHM: "\u212b"}}}
    result = await aextract(f"4.7 {OHM}", closed(**fields), llm=llm, max_attempts=1)
    assert result.value.pop("unit") in fields["unit"]["enum"]
    assert result.value == {CAFE: KOREAN, "\uf900": {OHM: "\u212b"}}
    assert None not in result.confidence.values()


@pytest.mark.parametrize("text", [OHM, CAFE, KOREAN])
async def test_a_quote_is_written_as_the_model_read_it_and_comes_back_in_the_texts_own_characters(llm, text):
    composed = unicodedata.normalize("NFC", text)
    schema = closed(word={"type": "string", "x-verbatim": True, "minLength": len(composed)})
    assert composed in (await generate(text, schema, llm=llm)).text
    result = await aextract(text, schema, llm=llm, max_attempts=1)
    assert (result.value["word"], result.sources["/word"].end) == (text, len(text))


@pytest.mark.parametrize("written", [OHM, OMEGA])
def test_a_call_can_have_either_spelling(llm, written):
    tools = [ToolSpec(name="量", parameters=closed(**{CAFE: {"enum": [OHM, "V"]}}))]
    hermes = llm.backend.tokenizer.tool_format
    wanted, other = (hermes.write([("量", {CAFE: unit})]) for unit in (written, "V"))
    reply = decode(llm.backend.tokenizer, {wanted: 0.9, other: 0.1}, tools=tools)
    assert parse_tool_reply(reply.text, tools).calls[0].arguments == {CAFE: OHM}


def test_an_enum_is_scored_in_the_spelling_that_the_model_saw():
    assert closed_values([{"enum": [OHM, "V"]}]) == [f'"{OHM}"', f'"{OMEGA}"', '"V"']


async def test_a_model_with_no_grammar_may_write_the_spelling_that_it_saw():
    class Part(BaseModel):
        units: list[Literal["k\u2126", "V"]]
        note: str

    reply = f'{{"units": ["{OMEGA}", "V"], "note": "{OMEGA}"}}'
    assert (await aextract("4.7k", Part, llm=ScriptedLLM([reply]))).value == Part(units=[OHM, "V"], note=OMEGA)
    assert parse_reply('{"café": 1}', closed(**{CAFE: {"type": "integer"}})).data == {CAFE: 1}
    assert parse_reply(f'"{OMEGA}"', {"enum": [OHM, OMEGA]}).value == OMEGA
