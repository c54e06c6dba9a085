"""Text in, valid and grounded data out: one text, a long document or a batch."""

from typing import TYPE_CHECKING

from workflows.core.lazy import lazy_names

if TYPE_CHECKING:
    from workflows.core.errors import FieldError, InputError, SchemaError, TenonError, UsageError
    from workflows.core.span import Span
    from workflows.extract.api import aextract, extract
    from workflows.extract.batch.api import aextract_many, extract_many
    from workflows.extract.batch.result import Batch
    from workflows.extract.events import GenerationCompleteEvent, PartialValueEvent, ValidationFailedEvent
    from workflows.extract.result import Extraction, ExtractionError
    from workflows.extract.workflow import StructuredOutputWorkflow
else:
    __getattr__ = lazy_names(
        __name__,
        {
            "Batch": ".batch.result",
            "Extraction": ".result",
            "ExtractionError": ".result",
            "FieldError": "workflows.core.errors",
            "GenerationCompleteEvent": ".events",
            "InputError": "workflows.core.errors",
            "PartialValueEvent": ".events",
            "SchemaError": "workflows.core.errors",
            "Span": "workflows.core.span",
            "StructuredOutputWorkflow": ".workflow",
            "TenonError": "workflows.core.errors",
            "UsageError": "workflows.core.errors",
            "ValidationFailedEvent": ".events",
            "aextract": ".api",
            "aextract_many": ".batch.api",
            "extract": ".api",
            "extract_many": ".batch.api",
        },
    )

__all__ = [
    "Batch",
    "Extraction",
    "ExtractionError",
    "FieldError",
    "GenerationCompleteEvent",
    "InputError",
    "PartialValueEvent",
    "SchemaError",
    "Span",
    "StructuredOutputWorkflow",
    "TenonError",
    "UsageError",
    "ValidationFailedEvent",
    "aextract",
    "aextract_many",
    "extract",
    "extract_many",
]
