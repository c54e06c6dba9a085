"""A job's identity, for checkpoints and for caches.

A checkpoint's covers the user's schema, options, model and input, and nothing of Tenon's own. So it outlives an upgrade
that changes Tenon's prompts, readers, defaults or ready-made schemas. A cache's covers whatever can change a result.
"""

import hashlib
import inspect
import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from pydantic import PydanticUserError
from pydantic_core import to_jsonable_python

from workflows.batch.own.workflow import OwnWorkflow
from workflows.core import pointer
from workflows.engine.config import load_catalog
from workflows.extract.learnt import learnt_model_of
from workflows.extract.prompting.examples import example_rows
from workflows.extract.workflow import StructuredOutputWorkflow, shape_of_workflow
from workflows.llm.backend import ModelInfo
from workflows.llm.default import default_llm
from workflows.runs.plain import plain
from workflows.shape.earlier_schemas import earlier_schema
from workflows.shape.kinds import ready_made, shape_of

_NOT_OF_THE_JOB = {"llm", "validators", "timeout"}
_ADDRESS = re.compile(r" at 0x[0-9a-f]+")


@dataclass(frozen=True)
class Fingerprint:
    """Each part has several digests, and is unchanged if any one of them is."""

    workflow: StructuredOutputWorkflow | OwnWorkflow
    schema: Any
    """As the user gave it. A field list is its text, not the JSON Schema that Tenon makes of it."""
    options: Mapping[str, Any]
    """The keywords that the user gave."""
    model: ModelInfo | None
    """None for a user's workflow."""
    inputs: Sequence[str] = ()

    @cached_property
    def parts(self) -> dict[str, list[str]]:
        """What a checkpoint stores."""
        if isinstance(self.workflow, OwnWorkflow):
            return self._parts_of(self.workflow)
        assert self.model is not None
        sampling = self.model.sampling.model_dump(exclude_defaults=True)
        with_defaults = self.extraction.options() | {"schema": None}
        json_schema = shape_of_workflow(self.extraction).json_schema
        schemas = [self._own_schema(), json_schema, earlier_schema(json_schema)]
        return {
            "schema": list(dict.fromkeys(map(digest_of, schemas))),
            "prompt": [digest_of(sorted(one.items())) for one in (self.own_options, with_defaults | self.own_options)],
            "model": [digest_of([self.model.name, sampling, self.model.learnt_digest]), *["auto"] * self.is_auto],
            "input": list(self.inputs),
        }

    def _parts_of(self, own: OwnWorkflow) -> dict[str, list[str]]:
        """Its code may be mended between two runs, so only what it says of itself counts."""
        options = getattr(own.original, "options", None)
        models = [own.llm, getattr(own.original, "llm", None)]
        return {
            "workflow": [own.name],
            "prompt": [digest_of(plain(options()) if callable(options) else None)],
            "model": [digest_of([fspath(one) for one in models if isinstance(one, str | PathLike)])],
            "input": list(self.inputs),
        }

    @property
    def extraction(self) -> StructuredOutputWorkflow:
        assert not isinstance(self.workflow, OwnWorkflow)
        return self.workflow

    @property
    def is_auto(self) -> bool:
        llm = self.options.get("llm")
        return (default_llm() if llm is None else llm) == "auto"

    @cached_property
    def ready_made_name(self) -> str | None:
        shape = shape_of_workflow(self.extraction)
        model = ready_made().get(shape.name)
        return shape.name if model is not None and shape_of(model).json_schema == shape.json_schema else None

    def _own_schema(self) -> Any:
        shape = shape_of_workflow(self.extraction)
        if self.ready_made_name or isinstance(self.schema, str | list | tuple):
            return self.ready_made_name or self.schema
        with suppress(PydanticUserError):
            return shape.json_schema if shape.type_adapter is None else shape.type_adapter.json_schema()
        return shape.json_schema

    @cached_property
    def own_options(self) -> dict[str, Any]:
        """A file stands for what it holds."""
        own = {name: one for name, one in self.options.items() if one is not None and name not in _NOT_OF_THE_JOB}
        checked = self.extraction.options()
        own |= {name: checked[name] for name in own.keys() & checked.keys()}
        if "examples" in own:  # The order of keys, and empty values, make no difference.
            own["examples"] = [[one["text"], _filled_in(one["expected"])] for one in self.own_examples]
        if not isinstance(larger := own.get("escalate_to", ""), str):
            own["escalate_to"] = getattr(getattr(larger, "metadata", None), "model_name", type(larger).__name__)
        if "prompts" in own:
            own["prompts"] = [self.own_prompts(prefix) for prefix in ("extract", "fields")]
        return {name: one for name, one in own.items() if one is not False and one != []}

    @cached_property
    def own_examples(self) -> list[dict[str, Any]]:
        """Texts as the user wrote them: the workflow's own have been tidied. For files, it has what was read."""
        rows = [row for _, row in example_rows(self.options.get("examples"))]
        if not all(row.get("text") and row.get("expected") is not None for row in rows):
            return list(self.extraction.options()["examples"])
        return [
            {"text": row.get("text"), "expected": to_jsonable_python(row.get("expected"), by_alias=True)}
            for row in rows
        ]

    def own_prompts(self, prefix: str) -> list[str]:
        folder = self.options.get("prompts")
        files = [] if folder is None else sorted(Path(folder).rglob(f"{prefix}*.txt"))
        return [file.read_text(encoding="utf-8-sig", errors="replace") for file in files]


def first_difference(ours: Mapping[str, list[str]], stored: Mapping[str, list[str]]) -> str | None:
    """The first part that differs from a checkpoint's, if any."""
    for part, digests in ours.items():
        if (digests or stored.get(part)) and not set(digests) & set(stored.get(part, ())):
            return part
    return None


def cache_key(workflow: StructuredOutputWorkflow) -> str:
    """No model is loaded for it."""
    job = workflow._job
    code = [_source_of(one) for one in (workflow._defaults["schema"], *job.validators)]
    models = [_identity_of(one.llm) for one in (job, job.larger) if one is not None]
    return digest_of([job.options(), job.prompts.sources("extract"), job.prompts.sources("fields"), code, models])


def _source_of(code: Any) -> str:
    with suppress(OSError, TypeError):
        return inspect.getsource(code)
    return _ADDRESS.sub("", repr(code))


def _identity_of(llm: Any) -> list[Any]:
    if llm is None:
        llm = default_llm()
    learnt = learnt_model_of(llm)
    if isinstance(llm, str | PathLike):
        return [fspath(llm), load_catalog().find(fspath(llm)).model_dump(mode="json"), learnt and learnt.digest]
    model = getattr(getattr(llm, "backend", llm), "model", None)
    # The window is left out: it depends on how much memory is free.
    names = [getattr(model, "name", model), getattr(llm, "model_name", None)]
    sampling = getattr(model, "sampling", getattr(llm, "temperature", None))
    return [type(llm).__name__, _ADDRESS.sub("", repr([names, sampling])), learnt and learnt.digest]


def _filled_in(value: Any) -> list[str]:
    return sorted(pointer.to_json([place, leaf]) for place, leaf in pointer.leaves(value) if leaf not in (None, []))


def digest_of(data: Any) -> str:
    return hashlib.sha256(json.dumps(data, default=str).encode()).hexdigest()[:16]
