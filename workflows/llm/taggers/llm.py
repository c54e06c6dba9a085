"""TaggerLLM: a learnt tagger as a LlamaIndex LLM."""

from typing import Any

from llama_index.core.llms import LLMMetadata
from pydantic import PrivateAttr

from workflows.llm.llamaindex.llm import BackendLLM, metadata_of
from workflows.llm.taggers.backend import TaggerBackend


class TaggerLLM(BackendLLM):
    """What `load_llm` returns for a learnt encoder or CRF. It answers a text with the JSON of its own schema."""

    _backend: TaggerBackend = PrivateAttr()

    def __init__(self, backend: TaggerBackend, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._backend = backend

    @classmethod
    def class_name(cls) -> str:
        return "TaggerLLM"

    @property
    def backend(self) -> TaggerBackend:
        return self._backend

    @property
    def metadata(self) -> LLMMetadata:
        return metadata_of(self._backend.model)
