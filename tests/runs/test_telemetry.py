import asyncio
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.runs.flows import Writer
from workflows.core.errors import UsageError
from workflows.llm import ScriptedLLM
from workflows.runs import record

pytest.importorskip("llama_index.observability.otel")

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from workflows.runs import export_telemetry, telemetry


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.posts.append((self.path, self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver():
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.posts, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        finish()
        server.shutdown()


def finish():
    while telemetry._current:
        telemetry._current.pop().close()


def spans_at(receiver):
    finish()
    requests = [ExportTraceServiceRequest.FromString(body) for *_, body in receiver.posts]
    groups = [group for request in requests for spans in request.resource_spans for group in spans.scope_spans]
    return {span.name: span for group in groups for span in group.spans}


def attributes(span):
    return {one.key: getattr(one.value, one.value.WhichOneof("value")) for one in span.attributes}


async def test_a_run_arrives_as_one_tree_of_spans(receiver):
    export_telemetry(f"{receiver.url}/otel/v1/traces", headers={"Authorization": "Basic abc"})
    handler = record(Writer(ScriptedLLM(["你好"])), store=False).run(text="问候")
    await handler
    spans = spans_at(receiver)
    names = {span.span_id: name for name, span in spans.items()}
    assert {name: names.get(span.parent_span_id) for name, span in spans.items()} == {
        "Writer.run": None,
        "Writer.draft": "Writer.run",
        "Writer.send": "Writer.run",
        "chat scripted": "Writer.draft",
        "execute_tool send": "Writer.send",
    }
    call = attributes(spans["chat scripted"])
    assert "问候" in call["input.value"] and call["output.value"] == "你好" and call["gen_ai.usage.output_tokens"] == 3
    assert attributes(spans["Writer.run"])["llamaindex.run_id"] == handler.run_id
    assert (receiver.posts[0][0], receiver.posts[0][1]["Authorization"]) == ("/otel/v1/traces", "Basic abc")


@pytest.mark.parametrize("switch", ["export", "record", "environment"])
@pytest.mark.parametrize("reply", ["SECRET", "SECRET bounce"])
async def test_no_text_means_none_in_the_spans(receiver, monkeypatch, switch, reply):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", receiver.url)
    if switch == "environment":
        monkeypatch.setenv("TENON_OTEL", "on")
        monkeypatch.setenv("TENON_RECORD", "timings")
    else:
        export_telemetry(text=switch != "export")
    workflow = record(Writer(ScriptedLLM([reply])), store=False, text=switch != "record")
    await asyncio.gather(workflow.run(text="SECRET"), return_exceptions=True)
    spans = spans_at(receiver)
    assert len(spans) == 5 and attributes(spans["chat scripted"])["gen_ai.usage.output_tokens"] > 0
    assert not any(b"SECRET" in body for *_, body in receiver.posts)


async def test_nothing_is_sent_unasked(receiver, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", receiver.url)
    await record(Writer(ScriptedLLM(["a"])), store=False).run(text="x")
    assert spans_at(receiver) == {}


def test_an_endpoint_is_needed(monkeypatch):
    for name in ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(UsageError, match="OTEL_EXPORTER_OTLP_ENDPOINT"):
        export_telemetry()
