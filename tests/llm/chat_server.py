"""An OpenAI-compatible server on loopback, which answers each request with the next of its `answers`."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def chunk(finish=None, logprobs=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish, "logprobs": logprobs}]}


def streamed(*events, done=True):
    def answer(handler):
        handler.begin(200, {"Content-Type": "text/event-stream"})
        text = "".join(f": ping\r\n\r\ndata: {json.dumps(event, ensure_ascii=False)}\r\n\r\n" for event in events)
        data = (text + ("data: [DONE]\n\n" if done else "")).encode()
        for start in range(0, len(data), 7):
            handler.wfile.write(data[start : start + 7])

    return answer


def saying(*pieces, finish="stop"):
    return streamed(*(chunk(content=piece) for piece in pieces), chunk(finish))


def whole(body, status=200, **headers):
    def answer(handler):
        handler.begin(status, {name.replace("_", "-"): value for name, value in headers.items()})
        handler.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    return answer


def failing(status, message, **headers):
    return whole({"error": {"message": message}}, status, **headers)


class Handler(BaseHTTPRequestHandler):
    def begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def do_GET(self):
        whole({"data": [{"id": "served", "max_model_len": 3000}]})(self)

    def do_POST(self):
        self.body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.bodies.append(self.body)
        self.server.seen.append((self.path, self.headers["Authorization"]))
        answers = self.server.answers
        with suppress(ConnectionError):
            (answers.pop(0) if len(answers) > 1 else answers[0])(self)

    def log_message(self, *args):
        pass


@contextmanager
def chat_server():
    """The last answer is repeated."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.answers, server.bodies, server.seen = [], [], []
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
