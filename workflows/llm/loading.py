"""load_llm: a model's name → a LlamaIndex LLM."""

import os
from typing import TYPE_CHECKING

from workflows.core import settings
from workflows.engine.learnt import learnt_model_in
from workflows.llm.resolution import resolve

if TYPE_CHECKING:
    from llama_index.core.llms import LLM


def load_llm(name: str | os.PathLike[str] | None = None) -> "LLM":
    """A LlamaIndex LLM for a name in models.yaml, a hub id or a folder. Weights are loaded once a process."""
    name, config = resolve(settings.default_model() if name is None else os.fspath(name))
    if config.is_remote:
        from workflows.llm.remote.llm import RemoteLLM

        return RemoteLLM(name, config)
    if (learnt := learnt_model_in(config.source)) is not None and learnt.is_tagger:
        from workflows.llm.taggers.backend import TaggerBackend
        from workflows.llm.taggers.llm import TaggerLLM

        return TaggerLLM(TaggerBackend(learnt, config))
    from workflows.llm.local import LocalLLM

    return LocalLLM(model_name=name)
