"""What makes two batches the same job: the user's schema, options, model and input, and nothing of Tenon's own.

So a checkpoint outlives an upgrade that changes Tenon's prompts, readers, defaults or ready-made schemas.
"""

import hashlib
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import PydanticUserError
from pydantic_core import to_jsonable_python

from workflows.core import pointer, settings
from workflows.extract.prompting.examples import example_rows
from workflows.extract.workflow import StructuredOutputWorkflow
from workflows.llm.backend import ModelInfo
from workflows.shape.earlier_schemas import earlier_schema
from workflows.shape.kinds import ready_made, shape_of

_NOT_OF_THE_JOB = {"llm", "validators", "timeout"}
_VERSION_1 = Path(__file__).with_name("fingerprint_v1.json")
"""What Tenon's own prompts, schemas and defaults were when checkpoints of version 1 were written. Never edit it."""


@dataclass(frozen=True)
class Fingerprint:
    """Each part has several digests, and is unchanged if any one of them is."""

    workflow: StructuredOutputWorkflow
    schema: Any
    """As the user gave it. A field list is its text, not the JSON Schema that Tenon makes of it."""
    options: Mapping[str, Any]
    """The keywords that the user gave."""
    model: ModelInfo
    inputs: Sequence[str] = ()

    @cached_property
    def parts(self) -> dict[str, list[str]]:
        """What a checkpoint stores."""
        sampling = self.model.sampling.model_dump(exclude_defaults=True)
        with_defaults = self.workflow.options() | {"schema": None}
        json_schema = self.workflow.shape.json_schema
        schemas = [self._own_schema(), json_schema, earlier_schema(json_schema)]
        return {
            "schema": list(dict.fromkeys(map(_digest, schemas))),
            "prompt": [_digest(sorted(one.items())) for one in (self._own_options, with_defaults | self._own_options)],
            "model": [_digest([self.model.name, sampling, self.model.learnt_digest]), *["auto"] * self._is_auto],
            "input": list(self.inputs),
        }

    def changed_part(self, version: int, stored: Mapping[str, Any]) -> str | None:
        """The first part that differs from a checkpoint's, if any."""
        ours = self.parts
        if version == 1:
            ours, stored = self._parts_v1, {part: [digest] for part, digest in stored.items()}
            if self.inputs:  # It covered the rows as they were read, so they are compared one by one instead.
                ours = ours | {"input": stored.get("input") or list(self.inputs)}
        for part, digests in ours.items():
            if (digests or stored.get(part)) and not set(digests) & set(stored.get(part, ())):
                return part
        return None

    @property
    def _is_auto(self) -> bool:
        llm = self.options.get("llm")
        return (settings.default_model() if llm is None else llm) == "auto"

    @cached_property
    def _ready_made_name(self) -> str | None:
        shape = self.workflow.shape
        model = ready_made().get(shape.name)
        return shape.name if model is not None and shape_of(model).json_schema == shape.json_schema else None

    def _own_schema(self) -> Any:
        shape = self.workflow.shape
        if self._ready_made_name or isinstance(self.schema, str | list | tuple):
            return self._ready_made_name or self.schema
        with suppress(PydanticUserError):
            return shape.json_schema if shape.type_adapter is None else shape.type_adapter.json_schema()
        return shape.json_schema

    @cached_property
    def _own_options(self) -> dict[str, Any]:
        """A file stands for what it holds."""
        own = {name: one for name, one in self.options.items() if one is not None and name not in _NOT_OF_THE_JOB}
        checked = self.workflow.options()
        own |= {name: checked[name] for name in own.keys() & checked.keys()}
        if "examples" in own:  # The order of keys, and empty values, make no difference.
            own["examples"] = [[one["text"], _filled_in(one["expected"])] for one in self._own_examples]
        if not isinstance(larger := own.get("escalate_to", ""), str):
            own["escalate_to"] = getattr(getattr(larger, "metadata", None), "model_name", type(larger).__name__)
        if "prompts" in own:
            own["prompts"] = [self._own_prompts(prefix) for prefix in ("extract", "fields")]
        return {name: one for name, one in own.items() if one is not False and one != []}

    @cached_property
    def _own_examples(self) -> list[dict[str, Any]]:
        """Texts as the user wrote them: the workflow's own have been tidied. For files, it has what was read."""
        rows = [row for _, row in example_rows(self.options.get("examples"))]
        if not all(row.get("text") and row.get("expected") is not None for row in rows):
            return list(self.workflow.options()["examples"])
        return [
            {"text": row.get("text"), "expected": to_jsonable_python(row.get("expected"), by_alias=True)}
            for row in rows
        ]

    def _own_prompts(self, prefix: str) -> list[str]:
        folder = self.options.get("prompts")
        files = [] if folder is None else sorted(Path(folder).rglob(f"{prefix}*.txt"))
        return [file.read_text(encoding="utf-8-sig", errors="replace") for file in files]

    @cached_property
    def _parts_v1(self) -> dict[str, list[str]]:
        """The digests that version 1 would have given this job. They covered Tenon's own files too."""
        then, shape, checked = json.loads(_VERSION_1.read_bytes()), self.workflow.shape, self.workflow.options()
        schemas = [_digest(shape.json_schema), then["schemas"].get(self._ready_made_name, "")]
        if isinstance(self.schema, str | list | tuple):
            fields = {name: _field_v1(node) for name, node in shape.json_schema.get("properties", {}).items()}
            closed = {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}
            schemas.append(_digest(closed))
        options: dict[str, Any] = {
            "instructions": None,
            "examples": [],
            "max_attempts": 5,
            "min_confidence": None,
            "on": None,
        }
        options |= {name: checked.get(name, one) for name, one in self._own_options.items() if name != "prompts"}
        options["examples"] = [
            one | {"expected": shape.outline.as_written(one["expected"])} for one in self._own_examples
        ]
        prompts = [self._own_prompts(prefix) + sources for prefix, sources in then["prompts"].items()]
        sampling = then["sampling"] | self.model.sampling.model_dump(exclude_defaults=True)
        models = [
            {"name": name, "sampling": sampling, "adapter_digest": self.model.learnt_digest}
            for name in [self.model.name, *then["auto"] * self._is_auto]
        ]
        return {
            "schema": schemas,
            "prompt": [_digest([options, *prompts])],
            "model": [_digest(model) for model in models],
            "input": [],
        }


def _filled_in(value: Any) -> list[str]:
    return sorted(pointer.to_json([place, leaf]) for place, leaf in pointer.leaves(value) if leaf not in (None, []))


def _field_v1(node: Mapping[str, Any]) -> dict[str, Any]:
    kept = {key: node[key] for key in ("type", "format", "enum", "x-verbatim") if key in node}
    return kept | ({"items": _field_v1(node["items"])} if isinstance(node.get("items"), dict) else {})


def _digest(data: Any) -> str:
    return hashlib.sha256(json.dumps(data, default=str).encode()).hexdigest()[:16]
