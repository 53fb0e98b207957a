"""An OpenAI-compatible chat server on loopback, whose replies a test chooses.

with serving(repeat_rows) as server:
    ... "--llm_url", server.url ...

Set AUGCHECK_LLM_CACHE to a scratch folder, or the replies are kept in the real cache.
"""

import json
import threading
import uuid
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Raw(NamedTuple):
    """A whole response, where a reply's text is not enough."""

    status: int
    body: object  # bytes go as they are, and anything else as JSON
    location: str | None = None


def completion(content, finish_reason="stop", **fields):
    message = {"role": "assistant", "content": content, **fields}
    return Raw(200, {"choices": [{"index": 0, "message": message, "finish_reason": finish_reason}]})


def failure(status, message, **fields):
    return Raw(status, {"error": {"message": message, **fields}})


def prompt_of(request):
    return request["messages"][-1]["content"]


def rows_in(request):
    """The rows that a prompt of llm_generate shows."""
    return [line[2:] for line in prompt_of(request).splitlines() if line.startswith("- ")]


def repeat_rows(request):
    """Repeat the prompt's rows in a form that passes for a new row: the worst leak that a model could cause."""
    return " and ".join(rows_in(request)) + " indeed"


class ChatServer(ThreadingHTTPServer):
    def __init__(self, reply):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/{uuid.uuid4().hex}/v1"  # ports recur, and replies are cached
        self.reply = reply  # from a request's JSON to a text or a Raw
        self.requests, self.headers = [], []


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        self.server.headers.append(self.headers)
        reply = self.server.reply(request)
        status, content, location = completion(reply) if isinstance(reply, str) else reply
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Retry-After-Ms", "1")
        if location:
            self.send_header("Location", location)
        self.end_headers()
        self.wfile.write(body)


@contextmanager
def serving(reply=repeat_rows):
    with ChatServer(reply) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
