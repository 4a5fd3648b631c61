"""Routes that change the whole cluster. One node carries each change out."""

import secrets
import time
from collections.abc import Callable

from pydantic import Field
from typing_extensions import TypedDict

from node.api.fields import Body, IdempotencyKey
from node.api.gateway import NO_NODES, SECONDS, Gateway
from node.cluster.config import ClusterConfig, Purpose
from node.cluster.members import NodeId
from node.cluster.settings import Settings, SettingsChange
from node.server.messages import Configure, Reset, Retire
from node.wire.codec import Reply, Request
from node.wire.errors import Unavailable

_BROADCASTS = 3


class ResetBody(Body):
    purpose: Purpose = "live"
    keep_live_data: bool = False
    idempotency_key: IdempotencyKey = Field(default_factory=lambda: secrets.token_hex(12))


class RetireBody(Body):
    node: NodeId


class Epoch(TypedDict):
    epoch: str


class Retired(TypedDict):
    retired: str


async def settings(gateway: Gateway) -> Settings:
    """The cluster's settings."""
    gateway.peers.require_membership()
    if not gateway.peers.placement.placed:
        raise Unavailable(NO_NODES)
    return gateway.peers.config.settings


async def configure(gateway: Gateway, body: SettingsChange) -> Settings:
    """Change the settings that are given, for the whole cluster, and keep the rest."""
    changes = body.model_dump(exclude_unset=True)
    config = await _submit(gateway, lambda sent: Configure(sent, changes))
    await _catch_up(gateway, config)
    return config.settings


async def reset(gateway: Gateway, body: ResetBody) -> Epoch:
    """Delete every row and setting.

    With `keep_live_data`, a cluster that holds any refuses. After a reset for `evaluation`, a write
    must send the epoch in the header `Trustmesh-Evaluation`.
    """
    key = body.idempotency_key
    config = await _submit(gateway, lambda at: Reset(at, body.purpose, body.keep_live_data, key))
    await _catch_up(gateway, config)
    return {"epoch": str(dict(config.resets)[key])}


async def retire(gateway: Gateway, body: RetireBody) -> Retired:
    """Take a node out for good, running or dead. Its partitions move to the others."""
    await _submit(gateway, lambda sent: Retire(sent, body.node))
    await gateway.host.gossip.broadcast()
    return {"retired": body.node}


async def _submit(gateway: Gateway, make: Callable[[int], Request[Reply]]) -> Reply:
    """Give a change, which is safe to repeat, to the first running node that can carry it out."""
    peers, deadline = gateway.peers, time.monotonic() + SECONDS
    peers.require_membership()
    failures = []
    for node in sorted(peers.placement.running):
        try:
            return await peers.call_with_retry(node, make(peers.clock.now()), deadline)
        except Unavailable as error:
            failures.append(error)
    # Prefer an error that a node reported to one that only says that a node did not answer.
    reported = [error for error in failures if type(error) is Unavailable]
    raise (reported or failures or [Unavailable(NO_NODES)])[0]


async def _catch_up(gateway: Gateway, config: ClusterConfig) -> None:
    """Gossip until this server has the new config, so that the caller's next request sees it."""
    for _ in range(_BROADCASTS):
        if gateway.peers.config.version < config.version:
            await gateway.host.gossip.broadcast()
