"""The backend for servers, against llama.cpp's."""

import shutil
from argparse import Namespace

import pytest

from workflows.extract import ExtractionError, aextract
from workflows.llm import load_llm

pytestmark = [pytest.mark.model, pytest.mark.skipif(not shutil.which("llama-server"), reason="needs llama-server")]
SCHEMA = {
    "type": "object",
    "properties": {"order_id": {"type": "integer"}, "state": {"enum": ["lost", "broken"]}},
    "required": ["order_id", "state"],
    "additionalProperties": False,
}


@pytest.fixture(scope="module")
def url(small_model):
    from speed.llama_cpp import LlamaCpp

    server = LlamaCpp(Namespace(model=small_model, slots=2, threads=1, llama_flags=""), "F16")
    yield server.url
    server.close()


@pytest.fixture(autouse=True)
def named(url, tenon_home):
    entries = f"  served: {{source: '{url}', context_window: 2048}}\n  brief: {{source: '{url}', max_tokens: 4}}\n"
    (tenon_home / "models.yaml").write_text(f"models:\n{entries}")


async def test_it_follows_the_schema_and_gives_confidences():
    result = await aextract("Order 77123 arrived broken.", SCHEMA, llm="served")
    assert (result.value["order_id"], result.attempts) == (77123, 1)
    assert all(0 < one <= 1 for one in result.confidence.values())
    assert result.usage.completion_tokens > 5


async def test_a_cut_reply_is_a_failed_attempt():
    with pytest.raises(ExtractionError, match="cut off"):
        await aextract("Order 77123 arrived broken.", SCHEMA, llm="brief", max_attempts=1)


async def test_a_reply_streams():
    pieces = [one.delta async for one in await load_llm("served").astream_complete("Count to ten.", max_tokens=8)]
    assert len(list(filter(None, pieces))) > 3
