"""The speed of aiohttp and SQLite alone. Run as a program, this is the bare aiohttp server."""

import os
import socket
import sqlite3
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import polars as pl
import uvloop
from aiohttp import web

from loadgen.bench.results import Measure, seconds
from loadgen.process import Server

_BATCH = 50_000


@contextmanager
def constant_server() -> Iterator[str]:
    """The address of an aiohttp process that gives every request the same JSON."""
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "logs").mkdir()
        server = Server(Path(folder) / "bare", ["loadgen.bench.bare"], os.environ)
        try:
            yield server.address
        finally:
            server.stop()


def sqlite_load(ratings: pl.DataFrame, repeats: int) -> Measure:
    """Durable batches into a table keyed by user and item, from rows that are already tuples."""
    batches = [part.rows() for part in ratings["user", "item", "rating"].iter_slices(_BATCH)]

    def load(db: sqlite3.Connection) -> None:
        for batch in batches:
            with db:
                db.executemany("INSERT OR REPLACE INTO ratings VALUES (?, ?, ?)", batch)

    def once() -> float:
        with (
            tempfile.TemporaryDirectory() as folder,
            closing(sqlite3.connect(f"{folder}/db")) as db,
        ):
            db.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
                "CREATE TABLE ratings (user, item, rating, PRIMARY KEY (user, item)) WITHOUT ROWID"
            )
            return ratings.height / seconds(lambda: load(db))

    return Measure("SQLite alone", "rows/s", [once() for _ in range(repeats)])


async def _constant(_: web.Request) -> web.Response:
    return web.Response(body=b'{"rating":3.5}', content_type="application/json")


if __name__ == "__main__":
    application = web.Application()
    application.router.add_get("/predict", _constant)
    listener = socket.create_server(("127.0.0.1", 0))
    port = listener.getsockname()[1]
    print(f'{{"event": "listening", "address": "127.0.0.1:{port}"}}', file=sys.stderr, flush=True)
    web.run_app(
        application, sock=listener, access_log=None, print=None, loop=uvloop.new_event_loop()
    )
