"""What makes two batches of a user's workflow the same job. Its code may be mended between them."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from workflows.batch.fingerprint import Fingerprint
from workflows.batch.own.workflow import OwnWorkflow
from workflows.llm.backend import ModelInfo


class _OwnFingerprint(Fingerprint):
    @cached_property
    def parts(self) -> dict[str, list[str]]:
        return {"workflow": [self.schema], "input": list(self.inputs)}


def fingerprint_of(
    workflow: Any, schema: Any, options: Mapping[str, Any], model: ModelInfo | None, inputs: Sequence[str] = ()
) -> Fingerprint:
    if isinstance(workflow, OwnWorkflow) or model is None:
        return _OwnFingerprint(workflow, workflow.name, options, model, inputs)  # type: ignore[arg-type]
    return Fingerprint(workflow, schema, options, model, inputs)
