"""Routes that change the whole cluster. Each needs most of its nodes to be running."""

import asyncio
import time
from dataclasses import replace

from typing_extensions import TypedDict

from node.api.fields import Body
from node.api.gateway import RETRY_SECONDS, SECONDS, Gateway
from node.api.status import status
from node.cluster.charter import Charter, Purpose
from node.cluster.members import NodeId
from node.daemon.messages import Extremes
from node.errors import Conflict, NotFound, Unavailable
from node.settings import Scale, Settings, SettingsChange

_BROADCASTS = 3


class ResetBody(Body):
    purpose: Purpose = "live"
    keep_live_data: bool = False


class RetireBody(Body):
    node: NodeId


class Epoch(TypedDict):
    epoch: str


class Retired(TypedDict):
    retired: str


async def settings(gateway: Gateway) -> Settings:
    """The cluster's settings."""
    if not gateway.peers.placement.placed:
        raise Unavailable("no node has joined yet")
    return gateway.peers.charter.settings


async def configure(gateway: Gateway, body: SettingsChange) -> Settings:
    """Change the settings that are given, for the whole cluster, and keep the rest."""
    peers, epoch = gateway.peers, gateway.peers.charter.epoch
    await _reach_majority(gateway)
    scale = body.applied_to(peers.charter.settings).scale
    if scale != peers.charter.settings.scale:
        await _check_ratings_fit(gateway, scale)
    charter = peers.charter
    if charter.epoch != epoch:
        raise Unavailable("the cluster is being reset")
    new = body.applied_to(charter.settings)
    if new != charter.settings:
        peers.clock.observe(charter.stamp)
        await _proclaim(gateway, replace(charter, stamp=peers.clock.stamps(1)[0], settings=new))
    return new


async def reset(gateway: Gateway, body: ResetBody) -> Epoch:
    """Delete every row and setting.

    With `keep_live_data`, a cluster that holds any refuses. After a reset for `evaluation`, a write
    must send the epoch in the header `Trustmesh-Evaluation`.
    """
    peers = gateway.peers
    await _reach_majority(gateway)
    if body.keep_live_data and peers.charter.purpose == "live":
        found = await status(gateway)
        if not found["empty"]:
            raise Conflict("the cluster holds live data; `loadgen reset` empties it")
        if not found["complete"]:
            raise Unavailable("cannot tell whether the cluster is empty until all of it answers")
    epoch = max(peers.charter.epoch + 1, peers.clock.stamps(1)[0])
    await _proclaim(gateway, Charter(epoch, purpose=body.purpose))
    return {"epoch": str(epoch)}


async def retire(gateway: Gateway, body: RetireBody) -> Retired:
    """Take a node out for good, running or dead. Its partitions move to the others."""
    peers = gateway.peers
    await gateway.host.gossip.broadcast()
    if body.node not in peers.members.entries:
        raise NotFound(f"there is no node {body.node}")
    if not (peers.placement.placed & peers.placement.running) - {body.node}:
        raise Conflict("no other running node could take its rows")
    peers.members.retire(body.node)
    peers.review()
    await gateway.host.gossip.broadcast()
    return {"retired": body.node}


async def _check_ratings_fit(gateway: Gateway, scale: Scale) -> None:
    placement = gateway.peers.placement
    requests = dict.fromkeys(placement.running, Extremes())
    spans = await gateway.peers.call_each(requests, time.monotonic() + SECONDS)
    if not all(spans.keys() & holders for holders in placement.holders):
        raise Unavailable("the scale cannot change while some ratings are out of reach")
    for rating in (end for span in spans.values() for end in span.ends or ()):
        if not scale[0] <= rating <= scale[1]:
            raise Conflict(f"the cluster holds a rating of {rating:g}, which is off that scale")


async def _proclaim(gateway: Gateway, charter: Charter) -> None:
    await gateway.host.adopt(charter)
    await _reach_majority(gateway)


async def _reach_majority(gateway: Gateway) -> None:
    """Swap news with every node, which leaves both sides with the later charter."""
    peers = gateway.peers
    if not peers.me and not peers.placement.placed:
        raise Unavailable("no node has joined yet")
    try:
        await asyncio.wait_for(gateway.host.gossip.joined.wait(), RETRY_SECONDS)
    except TimeoutError:
        raise Unavailable("this node has not joined its cluster yet") from None
    reached = {peers.me}
    for _ in range(_BROADCASTS):
        reached |= await gateway.host.gossip.broadcast()
        placed = peers.placement.placed
        if 2 * len(reached & placed) > len(placed):
            return
    raise Unavailable(
        f"only {len(reached & placed)} of {len(placed)} nodes answered; "
        "start the others, or retire those that are gone"
    )
