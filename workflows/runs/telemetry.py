"""OpenTelemetry export through LlamaIndex's integration, with a span for each model call and action added."""

import os
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any

from llama_index_instrumentation import get_dispatcher
from llama_index_instrumentation.dispatcher import active_instrument_tags

from workflows.core.errors import MissingExtraError, UsageError
from workflows.core.pointer import to_json
from workflows.core.trace import ActionRecord, ModelCall
from workflows.runs import scope
from workflows.runs.settings import recording_mode

try:
    from llama_index.observability.otel.base import (  # type: ignore[import-untyped]
        OTelCompatibleEventHandler,
        OTelCompatibleSpanHandler,
    )
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter, SpanExportResult
    from opentelemetry.trace import Status, StatusCode
except ImportError:
    raise MissingExtraError("OpenTelemetry export", "otel") from None

_WITHOUT_TEXT = {
    "error.type",
    "gen_ai.operation.name",
    "gen_ai.request.model",
    "gen_ai.tool.name",
    "gen_ai.usage.input_tokens",
    "gen_ai.usage.output_tokens",
    "llamaindex.run_id",
    "llamaindex.step.input_event",
}


class _TaggedSpans(OTelCompatibleSpanHandler):  # type: ignore[misc]
    """The library gives a run's own span no tags, so it would not say whose it is, or that it may hold no text."""

    def new_span(self, *args: Any, tags: dict[str, Any] | None = None, **kwargs: Any) -> Any:
        return super().new_span(*args, tags=tags or active_instrument_tags.get(), **kwargs)


class Telemetry:
    """An export in progress. It is closed when the process exits, if not before."""

    def __init__(self, exporter: SpanExporter) -> None:
        name = os.environ.get("OTEL_SERVICE_NAME") or "tenon"
        # A provider of our own, so that an application's global one is neither replaced nor needed.
        self._provider = TracerProvider(resource=Resource.create({"service.name": name}))
        self._provider.add_span_processor(BatchSpanProcessor(exporter))
        self._tracer = self._provider.get_tracer("tenon")
        self._spans: Any = _TaggedSpans(tracer=self._tracer, tracer_provider=self._provider)
        self._spans.completed_spans = self._spans.dropped_spans = deque(maxlen=0)  # It would keep every span.
        self._events = OTelCompatibleEventHandler(span_handler=self._spans)
        get_dispatcher().add_span_handler(self._spans)
        get_dispatcher().add_event_handler(self._events)
        scope.listeners.append(self._add_span)

    def close(self) -> None:
        """Send what waits, and export no more."""
        if self._add_span in scope.listeners:
            scope.listeners.remove(self._add_span)
            dispatcher = get_dispatcher()
            dispatcher.span_handlers = [one for one in dispatcher.span_handlers if one is not self._spans]
            dispatcher.event_handlers = [one for one in dispatcher.event_handlers if one is not self._events]
            self._provider.shutdown()

    def _add_span(self, done: ModelCall | ActionRecord) -> None:
        name, attributes = _of_call(done) if isinstance(done, ModelCall) else _of_action(done)
        span = self._tracer.start_span(name, attributes=attributes, start_time=int(done.started_at * 1e9))
        if done.error is not None:
            span.set_attribute("error.type", done.error.type)
            span.set_status(StatusCode.ERROR, done.error.message)
        span.end(int((done.started_at + done.seconds) * 1e9))


_current: list[Telemetry] = []


def export_telemetry(
    endpoint: str | None = None, *, headers: Mapping[str, str] | None = None, text: bool = True
) -> Telemetry:
    """Send this process's spans over OTLP/HTTP, in place of any earlier export.

    `endpoint` is the whole URL for traces; by default the `OTEL_EXPORTER_OTLP_*` variables say where and how.
    With `text=False` or `TENON_RECORD=timings`, spans carry only names, times and token counts.
    """
    if not (endpoint or any(os.environ.get(f"OTEL_EXPORTER_OTLP_{name}ENDPOINT") for name in ("", "TRACES_"))):
        raise UsageError("There is nowhere to send spans. Set OTEL_EXPORTER_OTLP_ENDPOINT to the collector's URL.")
    exporter = OTLPSpanExporter(endpoint=endpoint, headers=dict(headers) if headers else None)
    while _current:
        _current.pop().close()
    _current.append(Telemetry(_RedactingExporter(exporter, text and recording_mode() != "timings")))
    return _current[0]


def export_once() -> None:
    if not _current:
        export_telemetry()


class _RedactingExporter(SpanExporter):
    """Takes the text out of every span, or of those whose run is recorded without it."""

    def __init__(self, exporter: SpanExporter, text: bool) -> None:
        self._exporter, self._text = exporter, text

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        return self._exporter.export([span if self._keeps_text(span) else _without_text(span) for span in spans])

    def shutdown(self) -> None:
        self._exporter.shutdown()

    def _keeps_text(self, span: ReadableSpan) -> bool:
        return self._text and not (span.attributes or {}).get(scope.NO_TEXT_TAG)


def _without_text(span: ReadableSpan) -> ReadableSpan:
    return ReadableSpan(
        name=span.name,
        context=span.context,
        parent=span.parent,
        resource=span.resource,
        attributes={key: value for key, value in (span.attributes or {}).items() if key in _WITHOUT_TEXT},
        kind=span.kind,
        status=Status(span.status.status_code),
        start_time=span.start_time,
        end_time=span.end_time,
        instrumentation_scope=span.instrumentation_scope,
    )


def _of_call(call: ModelCall) -> tuple[str, dict[str, Any]]:
    return f"chat {call.model}".strip(), {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": call.model,
        "gen_ai.usage.input_tokens": call.usage.prompt_tokens,
        "gen_ai.usage.output_tokens": call.usage.completion_tokens,
        "input.value": to_json([message.model_dump(exclude_defaults=True) for message in call.messages]),
        "output.value": call.reply,
    }


def _of_action(action: ActionRecord) -> tuple[str, dict[str, Any]]:
    return f"execute_tool {action.name}", {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": action.name,
        "input.value": to_json(action.arguments),
        "output.value": to_json(action.result),
    }
