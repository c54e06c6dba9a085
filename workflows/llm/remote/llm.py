"""RemoteLLM: a server's model as a LlamaIndex LLM."""

from typing import Any

from llama_index.core.llms import LLMMetadata
from pydantic import PrivateAttr

from workflows.engine.config import ModelConfig
from workflows.llm.llamaindex.llm import BackendLLM, metadata_of
from workflows.llm.remote.backend import RemoteBackend


class RemoteLLM(BackendLLM):
    """What `load_llm` returns for a server in models.yaml."""

    _backend: RemoteBackend = PrivateAttr()
    _name: str = PrivateAttr()

    def __init__(self, name: str, config: ModelConfig, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._backend, self._name = RemoteBackend(name, config), name

    def __reduce__(self) -> tuple[Any, ...]:
        return RemoteLLM, (self._name, self._backend.config)

    @classmethod
    def class_name(cls) -> str:
        return "RemoteLLM"

    @property
    def backend(self) -> RemoteBackend:
        return self._backend

    @property
    def metadata(self) -> LLMMetadata:
        return metadata_of(self._backend.model)
