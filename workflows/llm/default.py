"""The model that is used when none is named: TENON_MODEL, a local model in LlamaIndex's Settings, or else `auto`."""

import logging
import os
import sys
from contextvars import ContextVar
from functools import cache
from typing import TYPE_CHECKING, Any, cast

from workflows.core.settings import default_model

if TYPE_CHECKING:
    from llama_index.core.llms import LLM

log = logging.getLogger(__name__)

_IN_THIS_PROCESS = {
    "workflows.llm.scripted.ScriptedLLM",
    "workflows.llm.taggers.llm.TaggerLLM",
    "llama_index.llms.huggingface.base.HuggingFaceLLM",  # LocalLLM is one.
    "llama_index.llms.llama_cpp.base.LlamaCPP",
    "llama_index.llms.mlx.base.MLXLLM",
}
"""Any other class may call a server. They are named, because importing them takes seconds."""

chosen_llm: ContextVar[Any] = ContextVar("chosen_llm", default=None)
"""The model that a batch or a server was given for a user's workflow. It comes before all the others."""


def default_llm() -> "str | LLM":
    if (chosen := chosen_llm.get()) is not None:
        return cast("str | LLM", chosen)
    settings = sys.modules.get("llama_index.core.settings")
    # Reading the property `llm` would make an OpenAI client, and `Settings.llm = None` stores a MockLLM.
    llm: LLM | None = settings.Settings._llm if settings else None
    if llm is None or type(llm).__name__ == "MockLLM" or os.environ.get("TENON_MODEL"):
        return default_model()
    if any(f"{kind.__module__}.{kind.__name__}" in _IN_THIS_PROCESS for kind in type(llm).__mro__):
        return llm
    _warn_once(type(llm).__name__)
    return default_model()


@cache
def _warn_once(name: str) -> None:
    log.warning(
        "Settings.llm (%s) is not used, since it could send your text to another machine. To use it, pass "
        "llm=Settings.llm.",
        name,
    )
