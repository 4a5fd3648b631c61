"""`/status` and the health checks."""

import time
from typing import Literal

from typing_extensions import TypedDict

from node.api.gateway import Gateway
from node.cluster.config import Purpose
from node.cluster.members import State
from node.query.inspection import BRACKETS
from node.server.messages import NodeReport, Report
from node.wire.errors import Unavailable

_SECONDS = 5.0


class MemberStatus(TypedDict):
    """The figures are null while the node does not answer."""

    id: str
    address: str
    state: State
    ready: bool
    users: int | None
    ratings: int | None
    stored_rows: int | None
    fed_ratings: int | None
    cached_ratings: int | None
    pending: int | None
    rounds: int | None
    messages: int | None
    bytes: int | None
    memory: int | None
    cpu_seconds: float | None


class Status(TypedDict):
    service: Literal["trustmesh"]
    nodes: int
    users: int
    ratings: int
    events: int
    items: int
    links: int
    empty: bool
    complete: bool
    settled: bool
    pending: int
    rounds: int
    sweeps: int
    messages: int
    bytes: int
    purpose: Purpose
    epoch: str
    trust_histogram: list[int]
    members: list[MemberStatus]


class Health(TypedDict):
    status: Literal["ok"]


async def live(gateway: Gateway) -> Health:
    """The process is running."""
    return {"status": "ok"}


async def ready(gateway: Gateway) -> Health:
    """This server has joined, has caught up and is not rebuilding; 503 until then."""
    if reason := await gateway.host.why_unready():
        raise Unavailable(reason)
    return {"status": "ok"}


async def status(gateway: Gateway) -> Status:
    """The whole cluster. The counts cover every user only when `complete` is true."""
    peers = gateway.peers
    peers.require_membership()
    reports = await _collect_reports(gateway)
    complete = all(peers.placement.live_holders) and all(
        node in reports
        and reports[node].caught_up
        and reports[node].view_digest == peers.view_digest
        for node in peers.placement.owners
    )
    settled = complete and _quiet(gateway, reports)
    if settled and len(reports) > 1:
        # Ask again, since work may have moved from a node that answered late to one that answered
        # early.
        again = await _collect_reports(gateway)
        settled = _quiet(gateway, again) and _activity(again) == _activity(reports)
    heard_from_all = bool(reports) and peers.placement.placed <= reports.keys()
    summaries = [report.summary for report in reports.values()]
    members = [
        _member(node, peers.members.entries[node].address, state, reports.get(node))
        for node, state in gateway.host.gossip.states().items()
        if state != "retired" or node in peers.placement.running
    ]
    return {
        "service": "trustmesh",
        "nodes": len(peers.placement.running & peers.placement.placed),
        "users": sum(one.users for one in summaries),
        "ratings": sum(one.ratings for one in summaries),
        "events": sum(one.events for one in summaries),
        "items": sum(one.items for one in summaries),
        "links": sum(one.links for one in summaries),
        "empty": (complete or heard_from_all) and all(report.empty for report in reports.values()),
        "complete": complete,
        "settled": settled,
        "pending": sum(one.pending for one in summaries),
        "rounds": max((one.rounds for one in summaries), default=0),
        "sweeps": max((one.sweeps for one in summaries), default=0),
        "messages": sum(report.messages for report in reports.values()),
        "bytes": sum(report.bytes for report in reports.values()),
        "purpose": peers.config.purpose,
        "epoch": str(peers.config.epoch),
        "trust_histogram": [
            sum(one.trust_histogram[bracket] for one in summaries) for bracket in range(BRACKETS)
        ],
        "members": members,
    }


async def _collect_reports(gateway: Gateway) -> dict[str, NodeReport]:
    """Nodes stop letting changes gather once two calls in a row have seen no write between them."""
    earlier, last = gateway.last_writes
    requests = dict.fromkeys(gateway.peers.placement.running, Report(awaited=earlier == last))
    reports = await gateway.peers.call_each(requests, time.monotonic() + _SECONDS)
    gateway.last_writes = last, max((one.last_write for one in reports.values()), default=last)
    return reports


def _quiet(gateway: Gateway, reports: dict[str, NodeReport]) -> bool:
    everyone = reports.keys() == gateway.peers.placement.running
    return everyone and all(report.quiet for report in reports.values())


def _activity(reports: dict[str, NodeReport]) -> dict[str, int]:
    return {node: report.summary.activity for node, report in reports.items()}


def _member(node: str, address: str, state: State, report: NodeReport | None) -> MemberStatus:
    summary = report.summary if report else None
    return {
        "id": node,
        "address": address,
        "state": state,
        "ready": bool(report and report.ready),
        "users": summary.users if summary else None,
        "ratings": summary.ratings if summary else None,
        "stored_rows": report.stored_rows if report else None,
        "fed_ratings": summary.fed_ratings if summary else None,
        "cached_ratings": summary.cached_ratings if summary else None,
        "pending": summary.pending if summary else None,
        "rounds": summary.rounds if summary else None,
        "messages": report.messages if report else None,
        "bytes": report.bytes if report else None,
        "memory": report.memory if report else None,
        "cpu_seconds": round(report.cpu_seconds, 3) if report else None,
    }
