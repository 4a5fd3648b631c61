"""Stand-ins for `python -m node` and `python -m bootstrap`, to test how processes are managed."""

import json
import os
import signal
import sys
import time
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from tests.support.mock_api import MockApi, member

fetch = build_opener(ProxyHandler({})).open


def install(folder):
    """The PYTHONPATH under which a child process finds the stand-ins."""
    folder.mkdir()
    for name in ("node", "bootstrap"):
        (folder / f"{name}.py").write_text(f"from {__name__} import {name}\n{name}()\n")
    return f"{folder}{os.pathsep}{Path(__file__).parents[2]}"


def option(name):
    return sys.argv[sys.argv.index(name) + 1]


def serve(api):
    print(json.dumps({"event": "listening", "address": api.address}), file=sys.stderr, flush=True)
    with api:
        time.sleep(60)  # bounds the life of a process that a failing test leaves behind


def bootstrap():
    api = MockApi(int(option("--listen").split(":")[1]))
    api.members = []
    api.post_join = lambda request: api.members.append(request.body) or {}
    serve(api)


def node():
    if complaint := os.environ.get("MOCK_CRASH"):
        print(json.dumps({"time": 1, "event": "failed", "error": complaint}), file=sys.stderr)
        sys.exit(3)
    if os.environ.get("MOCK_STUBBORN"):
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    folder, door = Path(option("--data")), f"http://{option('--join')}"
    folder.mkdir(exist_ok=True)
    (folder / "environment").write_text(json.dumps(dict(filter(ours, os.environ.items()))))
    api = MockApi()
    api.get_status = lambda _: json.load(fetch(f"{door}/status"))
    state = "retired" if (folder / "retired").exists() else "alive"
    for _ in range(500):
        try:
            fetch(f"{door}/join", json.dumps(member(folder.name, api.address, state)).encode())
            break
        except OSError:
            time.sleep(0.02)
    serve(api)


def ours(variable):
    return variable[0].startswith(("TRUSTMESH_", "MOCK_"))
