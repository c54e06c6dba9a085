"""StructuredExtractor: a metadata extractor for LlamaIndex's IngestionPipeline."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any

from llama_index.core.extractors import BaseExtractor
from llama_index.core.schema import BaseNode, MetadataMode
from pydantic import PrivateAttr

from workflows.batch.api import aextract_many
from workflows.batch.fingerprint import cache_key
from workflows.batch.row import BatchRow
from workflows.batch.tables.columns import Columns
from workflows.batch.tables.output import printed
from workflows.core.errors import UsageError
from workflows.core.pointer import to_json
from workflows.core.sync import CONCURRENCY
from workflows.extract.options import DEFAULT_SCHEMA
from workflows.extract.workflow import StructuredOutputWorkflow, shape_of_workflow


class StructuredExtractor(BaseExtractor):
    """Puts each node's fields into its metadata, with their sources and confidence. A node that fails is marked.

    It takes the keywords of `extract`, and those of LlamaIndex's `BaseExtractor`.
    """

    flat: bool = False
    """Write lists and objects as JSON strings, for a vector store that takes only flat metadata."""
    num_workers: int = CONCURRENCY
    """How many nodes the model reads at once."""
    in_place: bool = False
    """The pipeline's cache and docstore would not know a changed document again, so the results are copies."""
    show_progress: bool = False
    metadata_mode: MetadataMode = MetadataMode.NONE
    """The model reads only a node's text, since the sources are offsets into it."""

    _schema: Any = PrivateAttr()
    _options: dict[str, Any] = PrivateAttr()
    _workflow: StructuredOutputWorkflow = PrivateAttr()

    def __init__(self, schema: Any = DEFAULT_SCHEMA, **keywords: Any) -> None:
        super().__init__(**{name: keywords.pop(name) for name in type(self).model_fields.keys() & keywords.keys()})
        if self.metadata_mode != MetadataMode.NONE:
            raise UsageError("StructuredExtractor reads only a node's text, so it takes no metadata_mode.")
        self._workflow = StructuredOutputWorkflow(schema, **keywords)
        # The examples travel to other processes as data, and an iterator can be read only once.
        self._schema = schema
        self._options = keywords | {"examples": self._workflow.options()["examples"]}

    @classmethod
    def class_name(cls) -> str:
        return "StructuredExtractor"

    async def aextract(self, nodes: Sequence[BaseNode]) -> list[dict[str, Any]]:
        """The keys to add to each node's metadata. None of them replaces a key that the node has."""
        batch = await aextract_many(
            nodes, self._schema, concurrency=self.num_workers, progress=self.show_progress, **self._options
        )
        columns_for = cache(partial(Columns, shape_of_workflow(self._workflow)))
        return [
            self._metadata(columns_for(tuple(node.metadata)), row)
            for node, row in zip(nodes, batch._plain_rows(), strict=True)
        ]

    async def aprocess_nodes(self, nodes: Sequence[BaseNode], *args: Any, **kwargs: Any) -> list[BaseNode]:
        """The nodes with their metadata. Only the fields reach embeddings and prompts, and not their evidence."""
        columns_for = cache(partial(Columns, shape_of_workflow(self._workflow)))
        all_columns = [columns_for(tuple(node.metadata)) for node in nodes]
        processed = await super().aprocess_nodes(nodes, *args, **kwargs)
        for node, columns in zip(processed, all_columns, strict=True):
            hidden = list(node.metadata)[len(columns.inputs) + len(columns.places) :]
            # New lists, since a splitter gives all of a document's nodes the same one.
            node.excluded_embed_metadata_keys = [*node.excluded_embed_metadata_keys, *hidden]
            node.excluded_llm_metadata_keys = [*node.excluded_llm_metadata_keys, *hidden]
        return processed

    def to_dict(self, **kwargs: Any) -> dict[str, Any]:
        """The pipeline's cache is keyed by this, so it covers whatever changes a result. No model is loaded."""
        own = super().to_dict(**{"exclude": {"num_workers", "show_progress"}, **kwargs})
        return own | {"fingerprint": cache_key(self._workflow)}

    def __reduce__(self) -> tuple[Any, ...]:
        """LlamaIndex's own pickling drops whatever it cannot pickle, and a worker would run without it."""
        schema = () if self._schema is DEFAULT_SCHEMA else (self._schema,)
        return partial(type(self), **vars(self), **self._options), schema

    def _metadata(self, columns: Columns, row: BatchRow) -> dict[str, Any]:
        metadata = dict(list(zip(columns.names, columns.cells(row), strict=True))[len(columns.inputs) :])
        metadata[columns.unused("tenon_sources")] = printed(row)["sources"]
        metadata[columns.unused("tenon_field_confidence")] = row.confidence
        return {key: _flat(value) for key, value in metadata.items()} if self.flat else metadata


def _flat(value: Any) -> Any:
    return to_json(value) if isinstance(value, dict | list) else value
