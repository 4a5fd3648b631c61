from collections.abc import Generator, Mapping
from typing import Any, TypeAlias, TypeVar

from node.wire.codec import Reply, Request

T = TypeVar("T")

Steps: TypeAlias = Generator[Mapping[str, Request[Any]], dict[str, Any], T]
"""Yields requests by node, and gets the replies of those that answered. `yield {}` only lets other
work in, which long computations do between chunks."""

ATTEMPTS = 4


def ask(requests: Mapping[str, Request[Reply]]) -> Steps[dict[str, Reply]]:
    """One batch to each node, sent again to those that fail. All requests are safe to repeat."""
    replies: dict[str, Reply] = {}
    for _ in range(ATTEMPTS):
        if not requests:
            break
        replies |= yield requests
        requests = {node: request for node, request in requests.items() if node not in replies}
    return replies
