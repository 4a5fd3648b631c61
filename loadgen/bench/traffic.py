"""A closed-loop HTTP load generator: each connection sends its next request on getting an answer.

It writes prepared bytes to bare sockets, since an HTTP client library would be slower than the
servers that it measures.
"""

import asyncio
import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import cycle
from typing import Any, cast
from urllib.parse import urlencode

import numpy as np
import orjson
import uvloop

from loadgen.bench.results import Measure
from node.cluster.addresses import split

CONNECTIONS = 64
_LENGTH = re.compile(rb"content-length: (\d+)", re.IGNORECASE)


def request(method: str, path: str, query: Mapping[str, Any], body: object = None) -> bytes:
    content = b"" if body is None else orjson.dumps(body)
    length = f"Content-Length: {len(content)}\r\n" if content else ""
    head = f"{method} {path}?{urlencode(query)} HTTP/1.1\r\nHost: localhost\r\n{length}\r\n"
    return head.encode() + content


@dataclass(frozen=True)
class Traffic:
    seconds: float
    repeats: int

    def measure(
        self,
        name: str,
        address: str,
        requests: Sequence[bytes],
        connections: int = CONNECTIONS,
        until: Callable[[], bool] | None = None,
    ) -> Measure:
        """Send the requests in a cycle, and measure throughput and latency.

        Any answer other than a 200 that is not partial counts as an error. With `until`, one run
        lasts until it returns true, in place of the timed repeats.
        """
        turns, rates, latencies, errors = cycle(requests), [], [], 0
        for _ in range(1 if until else self.repeats):
            started = time.perf_counter()
            run = _Run(turns, until or _timer(self.seconds))
            uvloop.run(run.drive(address, connections))
            rates.append((len(run.latencies) - run.errors) / (time.perf_counter() - started))
            latencies += run.latencies
            errors += run.errors
        p50, p99 = (np.percentile(latencies, [50, 99]) * 1000).tolist()
        return Measure(name, "calls/s", rates, {"p50 ms": p50, "p99 ms": p99, "errors": errors})


def _timer(seconds: float) -> Callable[[], bool]:
    end = time.perf_counter() + seconds
    return lambda: time.perf_counter() > end


@dataclass
class _Run:
    requests: Iterator[bytes]
    over: Callable[[], bool]
    latencies: list[float] = field(default_factory=list)
    errors: int = 0

    async def drive(self, address: str, connections: int) -> None:
        loop, callers = asyncio.get_running_loop(), []
        for _ in range(connections):
            callers.append(
                (await loop.create_connection(lambda: _Caller(self), *split(address)))[1]
            )
        await asyncio.gather(*(caller.closed for caller in callers))


class _Caller(asyncio.Protocol):
    def __init__(self, run: _Run) -> None:
        self.closed: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._run = run
        self._received = b""
        self._sent_at: float | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._send()

    def data_received(self, data: bytes) -> None:
        self._received += data
        head, ended, body = self._received.partition(b"\r\n\r\n")
        length = _LENGTH.search(head)
        if ended and length and len(body) >= int(length[1]):
            self._record(head.startswith(b"HTTP/1.1 200") and b'"partial":true' not in body)
            if self._run.over():
                self._transport.close()
            else:
                self._send()

    def connection_lost(self, error: Exception | None) -> None:
        self._record(False)
        self.closed.set_result(None)

    def _send(self) -> None:
        self._received, self._sent_at = b"", time.perf_counter()
        self._transport.write(next(self._run.requests))

    def _record(self, good: bool) -> None:
        if self._sent_at is not None:
            self._run.latencies.append(time.perf_counter() - self._sent_at)
            self._run.errors += not good
            self._sent_at = None
