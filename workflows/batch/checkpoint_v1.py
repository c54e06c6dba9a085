"""Telling whether a checkpoint of version 1, which release 0693283 wrote, belongs to today's job."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from workflows.batch.fingerprint import Fingerprint, digest_of, first_difference
from workflows.batch.inputs import Inputs
from workflows.batch.row import BatchRow
from workflows.extract.workflow import shape_of_workflow

_THEN = Path(__file__).with_name("checkpoint_v1.json")
"""What Tenon's own prompts, schemas and defaults were when it wrote them. Never edit it."""
_COPYING_SECONDS = 1.0  # Files that are copied together get times this far apart, in any order.


def changed_part(job: Fingerprint, stored: Mapping[str, str]) -> str | None:
    if job.model is None:
        return "workflow"
    theirs = {part: [digest] for part, digest in stored.items()}
    ours = _parts(job)
    if job.inputs:  # It covered the rows as they were read, so they are compared one by one instead.
        ours["input"] = theirs.get("input") or list(job.inputs)
    return first_difference(ours, theirs)


def has_same_files(path: Path, saved: Iterable[tuple[bool, BatchRow]], inputs: Inputs) -> bool:
    """It kept no digest of the files. They are the same if none is newer than it, and most of its rows remain.

    `saved` has each row, after whether its input still has the same digest.
    """
    if inputs.modified_at > path.stat().st_mtime + _COPYING_SECONDS:
        return False
    texts = {hash(item.text) for item in inputs if item.text}
    documents = {str(item.id) for item in inputs if item.file}
    remain = [is_same or hash(row.text) in texts or str(row.id) in documents for is_same, row in saved]
    return 2 * sum(remain) >= len(remain)


def _parts(job: Fingerprint) -> dict[str, list[str]]:
    """The digests that version 1 would have given this job. They covered Tenon's own files too."""
    assert job.model is not None
    then = json.loads(_THEN.read_bytes())
    shape = shape_of_workflow(job.extraction)
    checked = job.extraction.options()
    schemas = [digest_of(shape.json_schema), then["schemas"].get(job.ready_made_name, "")]
    if isinstance(job.schema, str | list | tuple):
        fields = {name: _field(node) for name, node in shape.json_schema.get("properties", {}).items()}
        closed = {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}
        schemas.append(digest_of(closed))
    options: dict[str, Any] = {
        "instructions": None,
        "examples": [],
        "max_attempts": 5,
        "min_confidence": None,
        "on": None,
    }
    options |= {name: checked.get(name, one) for name, one in job.own_options.items() if name != "prompts"}
    options["examples"] = [one | {"expected": shape.outline.as_written(one["expected"])} for one in job.own_examples]
    prompts = [job.own_prompts(prefix) + sources for prefix, sources in then["prompts"].items()]
    sampling = then["sampling"] | job.model.sampling.model_dump(exclude_defaults=True)
    models = [
        {"name": name, "sampling": sampling, "adapter_digest": job.model.learnt_digest}
        for name in [job.model.name, *then["auto"] * job.is_auto]
    ]
    return {
        "schema": schemas,
        "prompt": [digest_of([options, *prompts])],
        "model": [digest_of(model) for model in models],
        "input": [],
    }


def _field(node: Mapping[str, Any]) -> dict[str, Any]:
    kept = {key: node[key] for key in ("type", "format", "enum", "x-verbatim") if key in node}
    return kept | ({"items": _field(node["items"])} if isinstance(node.get("items"), dict) else {})
