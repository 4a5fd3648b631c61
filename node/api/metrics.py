"""`/metrics`: this process, for Prometheus."""

import time
from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import get_args

from aiohttp import web
from prometheus_client import REGISTRY, Histogram, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from node.api.gateway import SECONDS, Gateway
from node.cluster.members import State
from node.server.messages import NodeReport, Report

_REQUESTS = Histogram(
    "trustmesh_request_seconds",
    "Time to answer an API request.",
    ["route", "status"],
    buckets=(0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30),
)


@cache
def timer(route: str, status: int) -> Histogram:
    return _REQUESTS.labels(route, status)


async def metrics(gateway: Gateway) -> web.Response:
    """This process's metrics, in Prometheus's text format."""
    peers, me = gateway.peers, gateway.peers.me
    reports = await peers.call_each({me: Report()} if me else {}, time.monotonic() + SECONDS)
    snapshot = _Snapshot(gateway, reports.get(me or ""), not await gateway.host.why_unready())
    text = generate_latest(REGISTRY) + generate_latest(snapshot)
    return web.Response(body=text, headers={"Content-Type": "text/plain; version=0.0.4"})


class _Snapshot(Collector):
    def __init__(self, gateway: Gateway, report: NodeReport | None, ready: bool) -> None:
        self._gateway = gateway
        self._report = report
        self._ready = ready

    def collect(self) -> Iterator[Metric]:
        peers, report = self._gateway.peers, self._report
        states = Counter(self._gateway.host.gossip.states().values())
        members = GaugeMetricFamily("trustmesh_members", "Nodes, as seen here.", labels=["state"])
        for state in get_args(State):
            members.add_metric([state], states[state])
        yield members
        traffic = peers.transport.traffic
        counters = [
            ("peer_messages", "Requests sent to peers since the last reset.", traffic.messages),
            ("peer_bytes", "Bytes of those requests and their replies.", traffic.bytes),
        ]
        gauges = [("ready", "1 while `/health/ready` answers 200.", int(self._ready))]
        if report:
            summary = report.summary
            counters += [
                ("rounds", "Gossip rounds.", summary.rounds),
                ("sweeps", "Learning sweeps.", summary.sweeps),
            ]
            gauges += [
                ("users", "Users that this node answers for.", summary.users),
                ("ratings", "Their ratings.", summary.ratings),
                ("events", "Their events.", summary.events),
                ("items", "Rated items whose home is here.", summary.items),
                ("stored_rows", "Rows on disk, with copies and tombstones.", report.stored_rows),
                ("cached_ratings", "Ratings in cached profiles.", summary.cached_ratings),
                ("pending", "Profiles with work queued.", summary.pending),
                ("rebuilding", "1 while the model is being rebuilt.", int(summary.rebuilding)),
                ("quiet", "1 when no work is queued.", int(report.quiet)),
            ]
        for name, meaning, value in counters:
            yield CounterMetricFamily(f"trustmesh_{name}", meaning, value)
        for name, meaning, value in gauges:
            yield GaugeMetricFamily(f"trustmesh_{name}", meaning, value)
