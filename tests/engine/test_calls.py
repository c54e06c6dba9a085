"""Where calls begin and end, on a model whose every probability is scripted; and LocalLLM in LlamaIndex's own hands."""

import json
import math
from typing import Literal

import numpy as np
import pytest
from llama_index.core.agent.workflow import FunctionAgent, ToolCallResult
from llama_index.core.llms import ChatMessage
from pydantic import BaseModel
from tokenizers import Tokenizer
from transformers import PreTrainedTokenizerFast

from tests.agent.script import call
from workflows.engine.decoding.sampler import Sampler
from workflows.engine.decoding.sequence import Sequence
from workflows.engine.decoding.tool_calls import LIKELY_ENOUGH, CallDecoder
from workflows.engine.grammar.tools import tool_grammar
from workflows.engine.masks import fill_masks
from workflows.engine.query import Logprobs, Prompt
from workflows.engine.tokenizer import ChatTokenizer
from workflows.llm import LocalLLM, load_llm
from workflows.llm.backend import Sampling, ToolSpec

TOOLS = [ToolSpec(name="go", parameters={"properties": {"to": {"type": "string"}}, "required": ["to"]})]
OSLO, LIMA = call("go", to="Oslo"), call("go", to="Lima")


@pytest.fixture(scope="module")
def trained(tokenizer):
    return ChatTokenizer(tokenizer, len(tokenizer), [tokenizer.eos_token_id])


@pytest.fixture(scope="module")
def untrained(tokenizer):
    """The same tokenizer with no tags and no template for tools."""
    parts = json.loads(tokenizer.backend_tokenizer.to_str())
    parts["added_tokens"] = [token for token in parts["added_tokens"] if "tool_call" not in token["content"]]
    plain = PreTrainedTokenizerFast(tokenizer_object=Tokenizer.from_str(json.dumps(parts)), eos_token="<|im_end|>")
    return ChatTokenizer(plain, len(plain), [plain.eos_token_id])


def decode(vocabulary, replies, follows_result=False, max_tokens=400, tools=TOOLS):
    """The model gives each of `replies` its probability, and next to none to anything else."""
    encoded = [
        (vocabulary.guide.tokenize_str(f"{text}<|im_end|>", parse_special=True), share)
        for text, share in replies.items()
    ]

    def row(tail, probe):
        shares = np.full(len(vocabulary.hf_tokenizer), 1e-12)
        for tokens, share in encoded:
            if tokens[: probe.at] == tail[: probe.at]:
                shares[tokens[probe.at]] += share
        allowed = np.unpackbits(fill_masks([probe.mask])[0], bitorder="little") if probe.best else []
        best = sorted(np.flatnonzero(allowed).tolist(), key=lambda token: -shares[token])[: probe.best]
        return Logprobs({token: math.log(shares[token] / shares.sum()) for token in [*probe.tokens, *best]}, best)

    grammar = tool_grammar(tools, None, vocabulary.special, vocabulary.tool_format)
    sequence = Sequence(vocabulary, vocabulary.matcher(grammar), False)
    decoder = CallDecoder(
        Prompt([0]), sequence, Sampler(Sampling()), max_tokens, "made up", follows_result=follows_result
    )
    deltas, answers = [], None
    asking = decoder.run(deltas.append)
    try:
        while True:
            answers = [[row(query.tail, probe) for probe in query.probes] for query in asking.send(answers)]
    except StopIteration as stop:
        assert "".join(delta.text for delta in deltas) == stop.value.text
        return stop.value


def test_a_model_that_half_means_to_call_does(untrained, trained):
    torn = {"It is far.": 0.6, OSLO: 0.4}
    assert decode(untrained, torn).text == OSLO
    assert decode(untrained, {"It is far.": 1, OSLO: LIKELY_ENOUGH / 2}).text == "It is far."
    assert decode(untrained, torn, follows_result=True).text == "It is far."
    assert decode(trained, torn).text == "It is far."


def test_a_result_is_followed_by_words_or_a_call_and_not_by_its_own_copy(untrained):
    copy = "<tool_response>5</tool_response>"
    assert decode(untrained, {copy: 0.7, "It is far.": 0.2, OSLO: 0.1}, follows_result=True).text == "It is far."
    assert decode(untrained, {copy: 0.7, "It is far.": 0.1, OSLO: 0.2}, follows_result=True).text == OSLO


def test_a_newline_that_leads_to_words_forces_no_further_call(untrained):
    assert decode(untrained, {f"{OSLO}\nThis will find it.": 0.99, f"{OSLO}\n{LIMA}": 0.01}).text == OSLO


@pytest.mark.parametrize("kind", ["trained", "untrained"])
def test_calls_end_where_the_model_would_repeat_one(request, kind):
    vocabulary = request.getfixturevalue(kind)
    reply = decode(vocabulary, {"\n".join([OSLO, LIMA] * 20): 1})
    assert (reply.text, reply.finish) == (f"{OSLO}\n{LIMA}", "stop")
    reply = decode(vocabulary, {f"{OSLO}\n{LIMA}": 1}, max_tokens=len(vocabulary.hf_tokenizer.encode(OSLO)) + 20)
    assert (reply.text.count("<tool_call>"), reply.finish) == (2, "length")


async def test_as_structured_llm_is_valid_even_with_random_weights(qwen, tokenizer):
    class Light(BaseModel):
        colour: Literal["red", "绿"]
        on: bool

    structured = LocalLLM(model=qwen, tokenizer=tokenizer, max_new_tokens=60).as_structured_llm(Light)
    assert isinstance((await structured.acomplete("one")).raw, Light)
    assert isinstance(list(structured.stream_chat([ChatMessage("one")]))[-1].raw, Light)


@pytest.mark.model
async def test_a_real_model_in_a_function_agent(small_model):
    def weather(city: Literal["Oslo", "Lima"]) -> str:
        """Get the weather in a city."""
        return f"It is sunny in {city}."

    prompt = "Reply with a <tool_call> to the weather function."
    agent = FunctionAgent(tools=[weather], llm=load_llm(small_model), system_prompt=prompt)
    handler = agent.run("How is the weather in Oslo?")
    result = await anext(event async for event in handler.stream_events() if isinstance(event, ToolCallResult))
    await handler.cancel_run()
    assert result.tool_output.content == "It is sunny in Oslo."
