"""Reading and writing stored rows at their owners, for the routes of every kind of row."""

from collections.abc import Sequence
from typing import Any

from typing_extensions import TypedDict

from node.api.gateway import Gateway, raised
from node.arrays.keys import key_of, keys_of, partitions_of
from node.storage.messages import Read, Write
from node.storage.rows import Value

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

    def request_for(at: Any) -> Write:
        positions = at.tolist()
        chosen: Any = ([column[p] for p in positions] for column in columns)
        return Write(gateway.peers.clock.now(), partitions_of(hashed[at]).tolist(), *chosen)

    for _, result in await gateway.scatter(hashed, request_for):
        raised(result)


async def delete(gateway: Gateway, owner: str, rows: Sequence[tuple[int, str]]) -> Deleted:
    """`rows` holds the kind and the key of each."""
    kinds, keys = [kind for kind, _ in rows], [key for _, key in rows]
    await write(gateway, [owner] * len(rows), kinds, keys, [None] * len(rows))
    return {"deleted": True}
