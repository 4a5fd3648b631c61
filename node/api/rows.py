"""Reading and writing stored rows at their owners, for the routes of every kind of row."""

import time
from collections.abc import Sequence
from typing import Any

from typing_extensions import TypedDict

from node.api.gateway import SECONDS, Gateway, raised
from node.arrays.keys import key_of, keys_of, partitions_of
from node.concurrency.tasks import attempt
from node.storage.messages import Read, Write
from node.storage.rows import Value
from node.wire.errors import Refusal, Unavailable, Unwritable

Living = tuple[str, str, Any, float | None]
"""(owner, key, value, time)"""


class Stored(TypedDict):
    stored: int


class Deleted(TypedDict):
    deleted: bool


async def read(gateway: Gateway, owner: str, kind: int) -> list[Living]:
    key = key_of(owner)
    return (await gateway.call(key, Read(partitions_of(key), owner, kind))).rows


async def write(
    gateway: Gateway,
    owners: Sequence[str],
    kinds: Sequence[int],
    keys: Sequence[str],
    values: Sequence[Value],
    times: Sequence[float | None] | None = None,
) -> None:
    """Return once two nodes have committed every row."""
    hashed, columns = keys_of(owners), (owners, kinds, keys, values, times or [None] * len(owners))
    peers, deadline = gateway.peers, time.monotonic() + SECONDS
    if len(owners) == 1:
        epoch, row = (
            peers.config.epoch,
            (partitions_of(key_of(owners[0])), *(c[0] for c in columns)),
        )
        if await gateway.together(_try_together, owners[0], (epoch,), row):
            return
        if epoch != peers.config.epoch:
            raise Unavailable("the cluster is being reset")

    def request_for(at: Any) -> Write:
        positions = at.tolist()
        chosen: Any = ([column[p] for p in positions] for column in columns)
        return Write(peers.clock.now(), partitions_of(hashed[at]).tolist(), *chosen)

    for _, result in await gateway.scatter(hashed, request_for, deadline - time.monotonic()):
        raised(result)


async def _try_together(gateway: Gateway, rows: list[tuple[Any, ...]], epoch: int) -> list[bool]:
    """Send several callers' single rows to their owner, and say whether they are stored.

    There is one attempt. After a refusal each caller goes on alone, so that it gets its own error,
    and so that the row of one that has gone away is not sent again.
    """
    peers = gateway.peers
    holders = peers.placement.live_holders[rows[0][0]]
    if holders and epoch == peers.config.epoch:
        columns: Any = map(list, zip(*rows, strict=True))
        request = Write(peers.clock.now(), *columns)
        result = await attempt(peers.call(holders[0], request, time.monotonic() + SECONDS))
        if isinstance(result, Unwritable) and len(rows) == 1:
            raise result
        return [not isinstance(result, Refusal)] * len(rows)
    return [False] * len(rows)


async def delete(gateway: Gateway, owner: str, rows: Sequence[tuple[int, str]]) -> Deleted:
    """`rows` holds the kind and the key of each."""
    kinds, keys = [kind for kind, _ in rows], [key for _, key in rows]
    await write(gateway, [owner] * len(rows), kinds, keys, [None] * len(rows))
    return {"deleted": True}
