"""A proxy that records requests to a real server and can spoil chosen exchanges.

It knows nothing of the API. A step is a function from a `Request` to a `Reply`, or to None in
order to hang up. `Request.forward` is the step that leaves an exchange alone.
"""

import threading
from collections import defaultdict, deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import orjson
import pytest

from tests.support.cluster import call


@dataclass
class Reply:
    status: int
    raw: bytes
    headers: dict = field(default_factory=dict)

    @property
    def body(self):
        return orjson.loads(self.raw)


@dataclass
class Request:
    upstream: str
    method: str
    target: str
    headers: dict
    raw: bytes
    reply: Reply | None = None

    @property
    def route(self):
        return f"{self.method} {urlsplit(self.target).path}"

    @property
    def query(self):
        return parse_qs(urlsplit(self.target).query, keep_blank_values=True)

    @property
    def body(self):
        return orjson.loads(self.raw)

    def forward(self):
        response = call(self.upstream, self.method, self.target, self.raw or None, self.headers)
        return Reply(response.status, response.data, dict(response.headers))


def answer(status, document, headers=None):
    """A step that replies without asking the server. `document` is bytes, or is sent as JSON."""
    raw = document if isinstance(document, bytes) else orjson.dumps(document)
    return lambda _: Reply(status, raw, headers or {})


def problem(status, detail, headers=None):
    return answer(status, {"title": "Problem", "status": status, "detail": detail}, headers)


def hang_up(_):
    """The server never sees the request."""


def lose_reply(request):
    """The server carries the request out, but the caller never hears of it."""
    request.forward()


def edited(change):
    """A step that lets `change` alter the document of the server's reply in place."""

    def step(request):
        reply = request.forward()
        assert reply.status == 200, reply.raw
        document = reply.body
        change(document)
        return Reply(reply.status, orjson.dumps(document), reply.headers)

    return step


def overwrite(document, **fields):
    """Change only fields that the server sent, so that a test cannot outlive a renamed one."""
    assert fields.keys() <= document.keys()
    document.update(fields)


def overwritten(**fields):
    return edited(lambda document: overwrite(document, **fields))


class Proxy:
    """The steps in `script[route]` serve one request each; then `always[route]` serves the rest."""

    def __init__(self, upstream):
        self.upstream = upstream
        self.requests = []
        self.script = defaultdict(deque)
        self.always = {}
        self._failures = []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.proxy = self
        self.address = f"127.0.0.1:{self._server.server_port}"
        self.url = f"http://{self.address}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
        if self._failures:
            raise self._failures[0]

    def seen(self, route):
        return [request for request in self.requests if request.route == route]

    def serve(self, request):
        self.requests.append(request)
        try:
            step = self.script[request.route].popleft()
        except IndexError:
            step = self.always.get(request.route, Request.forward)
        try:
            request.reply = step(request)
        except Exception as failure:
            # The caller sees only a hang-up, which its retries could hide from the test.
            self._failures.append(failure)
        return request.reply


class _Handler(BaseHTTPRequestHandler):
    def relay(self):
        proxy = self.server.proxy
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(proxy.upstream, self.command, self.path, dict(self.headers), raw)
        if reply := proxy.serve(request):
            self.send_response_only(reply.status)
            for name, value in (reply.headers | {"Content-Length": len(reply.raw)}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(reply.raw)

    do_GET = do_POST = do_PUT = do_DELETE = relay


@pytest.fixture
def proxy(cluster):
    """In front of the shared cluster. A test that needs it empty also asks for `client`."""
    with Proxy(cluster.url) as proxy:
        yield proxy


@pytest.fixture
def pauses(monkeypatch):
    """The seconds that retries would have slept."""
    slept = []
    monkeypatch.setattr("urllib3.util.retry.time", type("Clock", (), {"sleep": slept.append}))
    return slept
