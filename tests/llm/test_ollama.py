"""The backend for servers, against Ollama's."""

import json
import os
import shutil
import socket
import subprocess
import time
from contextlib import suppress
from typing import Literal

import httpx
import pytest
from pydantic import BaseModel

from workflows.core.errors import ModelError, ModelLoadError, TooLongError
from workflows.engine.config import ModelConfig
from workflows.llm.backend import Message, Request, Sampling, ToolCall, ToolSpec, complete
from workflows.llm.remote import ollama
from workflows.llm.remote.backend import RemoteBackend
from workflows.llm.remote.protocol import request_body
from workflows.shape.kinds import shape_of

pytestmark = [pytest.mark.server, pytest.mark.skipif(not shutil.which("ollama"), reason="needs ollama")]
MODELFILE = '''FROM ./model.gguf
PARAMETER num_thread 1
TEMPLATE """{{ range .Tools }}{{ .Function.Parameters.Properties | json }}{{ end }}
{{ range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}{{ range .ToolCalls }}<tool_call>{{ .Function.Arguments }}</tool_call>{{ end }}<|im_end|>
{{ end }}<|im_start|>assistant
"""
'''


@pytest.fixture(scope="module")
def url(small_model, tmp_path_factory):
    """A server whose own window is 256 tokens."""
    from speed.llama_cpp import write_gguf

    home = tmp_path_factory.mktemp("ollama")
    write_gguf(small_model, home / "model.gguf", "F16")
    (home / "Modelfile").write_text(MODELFILE)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        host = f"127.0.0.1:{probe.getsockname()[1]}"
    settings = {"HOME": str(home), "OLLAMA_HOST": host, "OLLAMA_CONTEXT_LENGTH": "256", "OLLAMA_NO_CLOUD": "1"}
    quietly = {"env": settings | {"PATH": os.environ["PATH"]}, "cwd": home, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(["ollama", "serve"], stdout=subprocess.DEVNULL, **quietly) as server:
        try:
            while server.poll() is None:
                with suppress(httpx.TransportError):
                    httpx.get(f"http://{host}", trust_env=False, timeout=None)
                    break
                time.sleep(0.1)
            subprocess.run(["ollama", "create", "small"], check=True, **quietly)
            yield f"http://{host}"
        finally:
            server.terminate()


def backend(url, **settings):
    return RemoteBackend("small", ModelConfig(**{"source": url, "context_window": 384, **settings}))


def asking(text, **fields):
    return Request([Message(role="user", content=text)], **fields)


async def test_every_character_of_a_chinese_value_has_a_probability(url):
    reply = await complete(
        backend(url),
        asking("Say 成都 武侯区", shape=shape_of({"const": "成都 武侯区"}), sampling=Sampling(max_tokens=16)),
    )
    assert json.loads(reply.text) == "成都 武侯区"
    assert "".join(reply.text[start:end] for start, end, _ in reply.logprobs) == reply.text
    assert all(logprob < 0 for _, _, logprob in reply.logprobs)


async def test_the_window_is_set_and_a_prompt_is_never_cut(url):
    reply = await complete(backend(url), asking("word " * 280, sampling=Sampling(max_tokens=1)))
    assert reply.usage.prompt_tokens > 280
    with pytest.raises(TooLongError):
        await complete(backend(url), asking("word " * 400))
    assert (await backend(url, context_window=10**6).info()).window == 8192


async def test_the_model_sees_the_types_of_nested_parameters_and_earlier_calls(url):
    class Place(BaseModel):
        zone: Literal["east"]

    class Arguments(BaseModel):
        place: Place

    request = asking("Go.", tools=[ToolSpec(name="go", parameters=Arguments.model_json_schema())])
    call = ToolCall(id="a", name="go", arguments={"place": "Oslo"})
    request.messages.extend(
        [Message(role="assistant", calls=[call]), Message(role="tool", content="Done", call_id="a")]
    )
    body = ollama.request_body(request_body(request, "small", 1, set(), {}), 384)
    async with httpx.AsyncClient(trust_env=False, timeout=None) as client:
        shown = await client.post(f"{url}/api/chat", json=body | {"_debug_render_only": True})
    prompt = shown.json()["_debug_info"]["rendered_template"]
    assert '"zone":{"type":"string","enum":["east"]}' in prompt
    assert '<tool_call>{"place":"Oslo"}</tool_call>' in prompt


async def test_an_entrys_fields_reach_the_server(url):
    brief = await complete(backend(url, extra_body={"num_predict": 2}), asking("Count to ten."))
    assert (brief.finish, brief.usage.completion_tokens) == ("length", 2)
    with pytest.raises(ModelError, match="does not support thinking"):
        await complete(backend(url, extra_body={"chat_template_kwargs": {"enable_thinking": True}}), asking("Hi."))


async def test_a_model_that_was_not_pulled_is_named(url):
    with pytest.raises(ModelLoadError, match='no model "large"'):
        await backend(url, model="large").info()
