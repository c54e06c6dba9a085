"""extraction_tool: a schema as a LlamaIndex tool."""

import re
from typing import Any, Unpack

from llama_index.core.tools import FunctionTool
from pydantic import BaseModel, Field

from workflows.batch.tables.columns import Columns
from workflows.core.pointer import to_json
from workflows.core.sync import run_sync
from workflows.extract.api import aextract
from workflows.extract.options import DEFAULT_SCHEMA, ExtractionOptions
from workflows.extract.workflow import StructuredOutputWorkflow, shape_of_workflow

_MAX_NAME = 64  # OpenAI's limit.


class ExtractionInput(BaseModel):
    text: str = Field(description="The text to extract from, word for word.")


def extraction_tool(
    schema: Any = DEFAULT_SCHEMA,
    *,
    name: str | None = None,
    description: str | None = None,
    **options: Unpack[ExtractionOptions],
) -> FunctionTool:
    """A LlamaIndex tool that takes a `text` and extracts `schema` from it. The other keywords are those of `extract`.

    The agent reads the value, each field's confidence and the reasons for any review. The whole Extraction is the
    `raw_output` of the tool's output.
    """
    workflow = StructuredOutputWorkflow(schema, **options)
    shape = shape_of_workflow(workflow)
    options["examples"] = workflow.options()["examples"]  # An iterator can be read only once.

    async def arun(text: str) -> Any:
        return await aextract(text, schema, **options)

    def run(text: str) -> Any:
        return run_sync(arun(text))

    def content(result: Any) -> str:
        return to_json(
            result.model_dump(mode="json", include={"value", "confidence", "needs_review", "review_reasons"})
        )

    fields, about = ", ".join(Columns(shape).fields) or "a value", shape.json_schema.get("description", "")
    words = re.findall(r"[A-Z]?[a-z0-9]+|[A-Z]+(?![a-z])", shape.json_schema.get("title", ""))
    return FunctionTool.from_defaults(
        run,
        name=name or "_".join(["extract", *words]).lower()[:_MAX_NAME],
        description=description or f"Extract from a text: {fields}. {about}".strip(),
        fn_schema=ExtractionInput,
        async_fn=arun,
        callback=content,
    )
