"""A stand-in for a cluster's HTTP API that records requests and can be told to misbehave.

It uses the standard library alone, so `mock_process` can run it in place of the daemon.
"""

import json
import threading
from collections import defaultdict, deque
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

DEFAULTS = {"scale": [1, 5], "neighbours": 60, "similarity": "thesis"}
KEYS = {"ratings": ("user", "item"), "links": ("user", "friend"), "items": ("item",)}
WRITES = {"/ratings": "ratings", "/trust": "links", "/items": "items"}
PAGE = 3
HANG_UP = (0, None)


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: dict
    raw: bytes

    @property
    def body(self):
        return json.loads(self.raw)


def problem(status, detail):
    return status, {"title": "Problem", "status": status, "detail": detail}


def member(name, address="127.0.0.1:1", state="alive"):
    return {"id": name, "address": address, "state": state, "ready": True, "stored_rows": 0}


class MockApi:
    """`script[route]` holds (status, document) replies that are given before the usual ones."""

    def __init__(self, port=0):
        self.requests = []
        self.script = defaultdict(deque)
        self.members = [member("a")]
        self.settled = True
        self.epochs = 0
        self.predict = lambda user, item: {"rating": 3, "basis": "neighbours"}
        self.recommend = lambda user: []
        self.neighbours = lambda user: []
        self.clear("live")
        self.server = ThreadingHTTPServer(("127.0.0.1", port), Handler)
        self.server.api = self
        self.address = f"127.0.0.1:{self.server.server_port}"
        self.url = f"http://{self.address}"

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()

    def clear(self, purpose):
        self.purpose = purpose
        self.rows = {kind: {} for kind in KEYS}
        self.settings = dict(DEFAULTS)
        self.epochs += 1

    def seen(self, route):
        return [one for one in self.requests if f"{one.method} {one.path}" == route]

    def answer(self, request):
        self.requests.append(request)
        route = f"{request.method} {request.path}"
        if self.script[route]:
            return self.script[route].popleft()
        writes = route == "PUT /settings" or (request.method == "POST" and request.path in WRITES)
        mark = request.headers.get("Trustmesh-Evaluation")
        if writes and self.purpose == "evaluation" and mark != str(self.epochs):
            return problem(409, "an evaluation is running; see `loadgen reset`")
        if request.method == "POST" and (kind := WRITES.get(request.path)):
            rows = request.body
            self.rows[kind].update({tuple(row[key] for key in KEYS[kind]): row for row in rows})
            return 200, {"stored": len(rows)}
        handler = getattr(self, route.lower().replace(" /", "_"), None)
        return (200, handler(request)) if handler else problem(404, "no such route")

    def get_status(self, _):
        counts = {kind: len(rows) for kind, rows in self.rows.items()}
        return {
            **dict.fromkeys(["users", "pending", "rounds", "sweeps", "messages", "bytes"], 7),
            **counts,
            "service": "trustmesh",
            "nodes": sum(one["state"] == "alive" for one in self.members),
            "empty": not any(counts.values()),
            "complete": True,
            "settled": self.settled,
            "purpose": self.purpose,
            "epoch": str(self.epochs),
            "members": self.members,
        }

    def get_settings(self, _):
        return self.settings

    def put_settings(self, request):
        self.settings |= request.body
        return self.settings

    def post_reset(self, request):
        self.clear(request.body["purpose"])
        return {"epoch": str(self.epochs)}

    def post_retire(self, request):
        for one in self.members:
            if one["id"] == request.body["node"]:
                one["state"] = "retired"
        return {}

    def get_export(self, request):
        rows = list(self.rows[request.query["kind"][0]].values())
        end = int(request.query.get("cursor", [0])[0]) + PAGE
        return {"rows": rows[end - PAGE : end], "cursor": str(end) if end < len(rows) else None}

    def get_neighbours(self, request):
        return {"neighbours": self.neighbours(request.query["user"][0]), "stable": True}

    def post_predict(self, request):
        pairs = request.body["pairs"]
        return {"predictions": [{"partial": False, **self.predict(*pair)} for pair in pairs]}

    def post_recommend(self, request):
        return {
            "recommendations": [
                {
                    "user": user,
                    "items": [{"item": item, "score": 1} for item in self.recommend(user)],
                    "basis": "neighbours",
                    "partial": False,
                }
                for user in request.body["users"]
            ]
        }


class Handler(BaseHTTPRequestHandler):
    def reply(self):
        url = urlsplit(self.path)
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        query = parse_qs(url.query, keep_blank_values=True)
        request = Request(self.command, url.path, query, dict(self.headers), raw)
        status, document = self.server.api.answer(request)
        if status:
            body = document if isinstance(document, bytes) else json.dumps(document).encode()
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            if status == 429:
                self.send_header("Retry-After", "7")
            self.end_headers()
            self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_DELETE = reply

    def log_message(self, *_):
        pass
