"""Models: load one by name, run one on the local engine, script one for tests, or make one constrained call."""

from typing import TYPE_CHECKING

from workflows.core.lazy import lazy_names

if TYPE_CHECKING:
    from workflows.core.errors import ModelError, ModelLoadError
    from workflows.core.records import Usage
    from workflows.llm.backend import Reply
    from workflows.llm.generation import generate
    from workflows.llm.loading import load_llm
    from workflows.llm.local import LocalLLM
    from workflows.llm.scripted import ScriptedLLM
else:
    __getattr__ = lazy_names(
        __name__,
        {
            "LocalLLM": ".local",
            "ModelError": "workflows.core.errors",
            "ModelLoadError": "workflows.core.errors",
            "Reply": ".backend",
            "ScriptedLLM": ".scripted",
            "Usage": "workflows.core.records",
            "generate": ".generation",
            "load_llm": ".loading",
        },
    )

__all__ = ["LocalLLM", "ModelError", "ModelLoadError", "Reply", "ScriptedLLM", "Usage", "generate", "load_llm"]
