"""Text in, valid and grounded data out: one text, a long document or a batch."""

from typing import TYPE_CHECKING

from workflows.core.lazy import lazy_names

if TYPE_CHECKING:
    from workflows.batch.api import aextract_many, extract_many
    from workflows.batch.llamaindex.extractor import StructuredExtractor
    from workflows.batch.llamaindex.tool import extraction_tool
    from workflows.batch.ray import extract_dataset
    from workflows.batch.result import Batch
    from workflows.batch.row import BatchRow
    from workflows.core.errors import FieldError, FieldWarning, InputError, SchemaError, TenonError, UsageError
    from workflows.core.records import Adjustment, Conflict, Usage
    from workflows.core.span import Rectangle, Span
    from workflows.extract.api import aextract, extract
    from workflows.extract.events import (
        GenerationCompleteEvent,
        GenerationRequestedEvent,
        PartialValueEvent,
        ValidationFailedEvent,
    )
    from workflows.extract.options import ExtractionOptions
    from workflows.extract.parsing import parse_extraction
    from workflows.extract.result import Extraction, ExtractionError
    from workflows.extract.state import ExtractionState
    from workflows.extract.validators.master_list import InMasterList
    from workflows.extract.validators.repeats import NotRepeated
    from workflows.extract.workflow import StructuredOutputWorkflow
else:
    __getattr__ = lazy_names(
        __name__,
        {
            "Adjustment": "workflows.core.records",
            "Batch": "workflows.batch.result",
            "BatchRow": "workflows.batch.row",
            "Conflict": "workflows.core.records",
            "Extraction": ".result",
            "ExtractionError": ".result",
            "ExtractionOptions": ".options",
            "ExtractionState": ".state",
            "FieldError": "workflows.core.errors",
            "FieldWarning": "workflows.core.errors",
            "GenerationCompleteEvent": ".events",
            "GenerationRequestedEvent": ".events",
            "InMasterList": ".validators.master_list",
            "InputError": "workflows.core.errors",
            "NotRepeated": ".validators.repeats",
            "PartialValueEvent": ".events",
            "Rectangle": "workflows.core.span",
            "SchemaError": "workflows.core.errors",
            "Span": "workflows.core.span",
            "StructuredExtractor": "workflows.batch.llamaindex.extractor",
            "StructuredOutputWorkflow": ".workflow",
            "TenonError": "workflows.core.errors",
            "Usage": "workflows.core.records",
            "UsageError": "workflows.core.errors",
            "ValidationFailedEvent": ".events",
            "aextract": ".api",
            "aextract_many": "workflows.batch.api",
            "extract": ".api",
            "extract_dataset": "workflows.batch.ray",
            "extract_many": "workflows.batch.api",
            "extraction_tool": "workflows.batch.llamaindex.tool",
            "parse_extraction": ".parsing",
        },
    )

__all__ = [
    "Adjustment",
    "Batch",
    "BatchRow",
    "Conflict",
    "Extraction",
    "ExtractionError",
    "ExtractionOptions",
    "ExtractionState",
    "FieldError",
    "FieldWarning",
    "GenerationCompleteEvent",
    "GenerationRequestedEvent",
    "InMasterList",
    "InputError",
    "NotRepeated",
    "PartialValueEvent",
    "Rectangle",
    "SchemaError",
    "Span",
    "StructuredExtractor",
    "StructuredOutputWorkflow",
    "TenonError",
    "Usage",
    "UsageError",
    "ValidationFailedEvent",
    "aextract",
    "aextract_many",
    "extract",
    "extract_dataset",
    "extract_many",
    "extraction_tool",
    "parse_extraction",
]
