import asyncio
import json
import os
import pickle
from datetime import date

import pytest
from llama_index.core import Document, MockEmbedding, VectorStoreIndex
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.ingestion import IngestionPipeline
from llama_index.core.ingestion.pipeline import get_transformation_hash
from llama_index.core.node_parser import SentenceSplitter
from llama_index.core.schema import MetadataMode
from llama_index.core.vector_stores import MetadataFilter, MetadataFilters
from pydantic import BaseModel

from workflows.agent import GuardedAgent, tool
from workflows.extract import ExtractionError, StructuredExtractor, UsageError, extraction_tool
from workflows.llm import Reply, ScriptedLLM, load_llm
from workflows.schemas import Quoted, Verbatim

FIELDS = "city:verbatim"


class CityVisit(BaseModel):
    """A stay in a city."""

    city: Verbatim
    day: Quoted[date] | None = None


def last_word(messages):
    text = json.dumps({"city": messages[-1].content.split()[-1], "pid": os.getpid()}, ensure_ascii=False)
    return "No idea." if "nonsense" in str(messages) else Reply(text=text, logprobs=[(10, 11, 0.0), (11, 12, -0.5)])


def visit(messages):
    reply = last_word(messages)
    return reply if isinstance(reply, str) else reply.model_copy(update={"text": reply.text.split(",")[0] + "}"})


def documents(*texts, **metadata):
    return [Document(text=text, metadata=dict(metadata)) for text in texts]


def test_nodes_get_their_fields_and_a_failed_one_is_marked():
    extractor = StructuredExtractor(FIELDS, llm=ScriptedLLM(visit), max_attempts=1, min_confidence=0.5)
    nodes = IngestionPipeline(transformations=[extractor]).run(
        documents=documents("我在 成都", "nonsense", " ", "in Oslo")
    )
    assert {key: nodes[0].metadata[key] for key in ("city", "tenon_sources", "tenon_review", "tenon_error")} == {
        "city": "成都",
        "tenon_sources": {"/city": {"start": 3, "end": 5, "text": "成都"}},
        "tenon_review": False,
        "tenon_error": None,
    }
    assert nodes[0].metadata["tenon_field_confidence"] == {"/city": pytest.approx(0.6065, abs=1e-4)}
    assert [node.metadata["tenon_review"] for node in nodes] == [False, True, True, False]
    assert "No valid result" in nodes[1].metadata["tenon_error"] and "empty" in nodes[2].metadata["tenon_error"]

    index = VectorStoreIndex(nodes, embed_model=MockEmbedding(embed_dim=2))
    in_oslo = MetadataFilters(filters=[MetadataFilter(key="city", value="Oslo")])
    assert [found.get_content() for found in index.as_retriever(filters=in_oslo).retrieve("where")] == ["in Oslo"]


def test_metadata_is_neither_read_nor_replaced_and_evidence_stays_out_of_prompts():
    llm, splitter = ScriptedLLM(visit), SentenceSplitter(tokenizer=str.split, chunk_size=200, chunk_overlap=0)
    pipeline = IngestionPipeline(transformations=[splitter, StructuredExtractor(FIELDS, llm=llm, flat=True)])
    (node,) = pipeline.run(documents=documents("in Oslo", city="from the reader", page_label="3"))
    assert "reader" not in str(llm.requests[0].messages)
    assert json.loads(node.metadata["tenon_sources"])["/city"]["page"] == 3
    for mode in (MetadataMode.EMBED, MetadataMode.LLM):
        assert node.get_metadata_str(mode) == "city: from the reader\npage_label: 3\ntenon_city: Oslo"


def test_nodes_are_read_together():
    seen_by_then = []

    async def counting(messages):
        await asyncio.sleep(0.05)
        seen_by_then.append(len(llm.requests))
        return visit(messages)

    llm = ScriptedLLM(counting)
    StructuredExtractor(FIELDS, llm=llm, num_workers=3)(documents(*["in Oslo"] * 5))
    assert 1 < seen_by_then[0] <= 3


def test_the_cache_outlives_the_pipeline(tmp_path):
    given = documents("in Oslo")
    first = IngestionPipeline(transformations=[StructuredExtractor(CityVisit, llm=ScriptedLLM(visit))])
    (made,) = first.run(documents=given)
    first.persist(str(tmp_path))
    second = IngestionPipeline(transformations=[StructuredExtractor(CityVisit, llm=ScriptedLLM([]), num_workers=1)])
    second.load(str(tmp_path))
    assert second.run(documents=given)[0].metadata == made.metadata and made.metadata["city"] == "Oslo"


def test_whatever_changes_a_result_changes_the_caches_key(tmp_path):
    def short(value, text):
        return len(text) < 9

    (tmp_path / "en").mkdir()
    (tmp_path / "en/extract_input.txt").write_text("Text: {{ text }}")
    changes = [{}, {"llm": "smollm2-360m"}, {"instructions": "Be brief."}, {"min_confidence": 0.5}, {"flat": True}]
    changes += [{"validators": short}, {"prompts": tmp_path}, {"schema": "town:verbatim"}, {"llm": ScriptedLLM([])}]
    changes += [{"min_confidence": 0.5, "escalate_to": name} for name in ("smollm2-360m", "smollm2-1.7b")]
    extractors = [StructuredExtractor(**{"schema": FIELDS, "llm": "smollm2-135m", **one}) for one in changes]
    assert len({get_transformation_hash([], one) for one in extractors}) == len(changes)


def test_worker_processes_get_the_whole_extractor():
    extractor = StructuredExtractor("city:verbatim, pid:int", llm=ScriptedLLM(last_word), max_attempts=1)
    nodes = IngestionPipeline(transformations=[extractor]).run(documents=documents("in Oslo"), num_workers=2)
    assert nodes[0].metadata["city"] == "Oslo"
    assert os.cpu_count() == 1 or nodes[0].metadata["pid"] not in (None, os.getpid())


def test_what_cannot_reach_a_worker_is_an_error_and_is_not_dropped():
    with pytest.raises((pickle.PicklingError, AttributeError), match="lambda"):
        pickle.dumps(StructuredExtractor(FIELDS, validators=[lambda value, text: True]))


def test_a_loaded_model_is_pickled_by_name(small_model):
    data = pickle.dumps(StructuredExtractor(FIELDS, llm=load_llm(small_model)))
    (node,) = pickle.loads(data)(documents("Ada lives in London."))
    assert len(data) < 2000 and node.metadata["city"] in node.text and node.metadata["tenon_confidence"] > 0


@pytest.mark.parametrize("keyword", [{"max_atempts": 2}, {"metadata_mode": "all"}])
def test_a_keyword_that_would_be_ignored_is_refused(keyword):
    with pytest.raises(UsageError, match=next(iter(keyword))):
        StructuredExtractor(FIELDS, **keyword)


CALL = '<tool_call>{"name": "extract_city_visit", "arguments": {"text": "成都, 3 May 2024"}}</tool_call>'
VISIT = '{"city": "成都", "day": "3 May 2024"}'


@pytest.mark.parametrize("agent", ["llamaindex", "tenon"])
async def test_an_agent_calls_a_schema_as_a_tool(agent):
    found, llm = extraction_tool(CityVisit, llm=ScriptedLLM([VISIT])), ScriptedLLM([CALL, "Noted."])
    if agent == "tenon":
        await GuardedAgent(tools=[tool(found, risk="read")], llm=llm).run(message="Where?")
    else:
        await FunctionAgent(tools=[found], llm=llm).run(user_msg="Where?")
    assert llm.requests[0].tools[0].description == "Extract from a text: city, day. A stay in a city."
    assert "2024-05-03" in llm.requests[1].messages[-1].content and "成都" in llm.requests[1].messages[-1].content


def test_the_tool_gives_the_whole_extraction_or_raises():
    found = extraction_tool(CityVisit, llm=ScriptedLLM([VISIT, VISIT]), max_attempts=1)
    output = found(text="成都, 3 May 2024")
    assert output.raw_output.value.day == date(2024, 5, 3) and json.loads(output.content)["needs_review"] is False
    with pytest.raises(ExtractionError, match="not in the text"):
        found(text="Oslo")
