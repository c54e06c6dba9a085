"""The jobs that a release began, and that today's code must finish. Only public names and commands are used."""

import json
import re
import subprocess
import sys
import threading
import time
import zlib
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
from llama_index.core.embeddings import BaseEmbedding

from workflows.agent import GuardedAgent, User, tool
from workflows.llm import ScriptedLLM
from workflows.schemas import Verbatim

CITIES = ["Oslo", "成都市", "Lima", "York"]
TEXTS = ["Send 2 lamps to Oslo.", "请寄到 成都市 。", "Send it to Lima.", "Send it to York."]
TICKET = {"title": "Lamps", "category": "shipping", "urgency": 2, "customer_id": None, "action": "Send them"}
BATCHES = {
    "out.csv": ["texts.csv", "--fields", "city:verbatim, count:int, day:date", "--instructions", "Be exact."],
    "out.jsonl": ["texts.jsonl", "--schema", "TicketInfo", "--examples", "examples.jsonl"],
    "merged.csv": ["merged.xlsx", "--fields", "city:verbatim"],
}
ORDER = {
    "type": "object",
    "properties": {
        "city": {"type": "string"},
        "lines": {
            "type": "array",
            "items": {"type": "object", "properties": {"item": {"type": "string"}, "count": {"type": "integer"}}},
        },
    },
}
CLERK, BOSS = User(id="ana", roles=["agent"]), User(id="bo", roles=["supervisor"])


def batch_arguments(out):
    return [*BATCHES[out], "--model", "mock", "--concurrency", "1", "--no-record", "--out", out]


def agent_saying(replies, refunds):
    @tool(risk="submit", roles=["agent"], approvers=["supervisor"])
    def refund(order_id: Verbatim) -> str:
        """Refund an order."""
        refunds.append(order_id)
        return "refunded"

    return GuardedAgent([refund], llm=ScriptedLLM(replies), approval_timeout=100 * 365 * 86_400)


class CharacterEmbedding(BaseEmbedding):
    model_name: str = "characters"

    def _get_text_embedding(self, text):
        buckets = [zlib.crc32(character.encode()) % 32 for character in text]
        return [float(buckets.count(bucket)) for bucket in range(32)]

    def _get_query_embedding(self, query):
        return self._get_text_embedding(query)

    async def _aget_query_embedding(self, query):
        return self._get_text_embedding(query)


class MockModel(BaseHTTPRequestHandler):
    """An OpenAI-compatible model that answers with the city in the text. It hangs at the city `server.hangs_at`."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        city = next((city for city in CITIES if city in body["messages"][-1]["content"]), None)
        self.server.asked += [city] if city else []
        if city is not None and city == self.server.hangs_at:
            self.server.closing.wait()
        request = json.dumps(body)
        value = TICKET if "urgency" in request else {"city": city}
        value |= {"count": None, "day": None} if re.search(r"\bcount\b", request) else {}
        choice = {"index": 0, "delta": {"content": json.dumps(value)}, "finish_reason": "stop"}
        with suppress(ConnectionError):
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            self.wfile.write(f"data: {json.dumps({'choices': [choice]})}\n\ndata: [DONE]\n\n".encode())

    def log_message(self, *args):
        pass


@contextmanager
def mock_model(home, hangs_at=None):
    """Serve the model "mock". It gives the list of the cities that it has been asked about."""
    with ThreadingHTTPServer(("127.0.0.1", 0), MockModel) as server:
        server.asked, server.hangs_at, server.closing = [], hangs_at, threading.Event()
        entry = {"source": f"http://127.0.0.1:{server.server_port}/v1", "context_window": 8192}
        models = home / "models.yaml"
        models.write_text(json.dumps({"models": {"mock": entry, "other": entry}}))
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield server.asked
        finally:
            server.closing.set()
            server.shutdown()
            models.unlink()


@contextmanager
def running(package, *arguments, **options):
    """`python -m workflows.PACKAGE`, killed when the block ends."""
    with subprocess.Popen([sys.executable, "-m", f"workflows.{package}", *arguments], **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def serving():
    """A client of a real server."""
    log = Path("server.log")
    with log.open("w") as stderr, running("serve", "--port", "0", "--model", "mock", stderr=stderr) as server:
        until(lambda: "Ready" in log.read_text() or server.poll() is not None)
        assert server.poll() is None, log.read_text()
        url = re.search(r"http://\S+", log.read_text())[0]
        key = Path("owner.key")  # The first two releases made none.
        headers = {"Authorization": f"Bearer {key.read_text().strip()}"} if key.exists() else {}
        with httpx.Client(base_url=url, headers=headers, timeout=120, trust_env=False) as client:
            yield client
    log.unlink()


def until(condition, seconds=150):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"waited {seconds} s in vain"
        time.sleep(0.3)
