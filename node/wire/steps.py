"""The form of a protocol: a generator that yields requests, and does no I/O itself."""

from collections.abc import Generator, Mapping
from typing import Any, TypeAlias, TypeVar

from node.wire.codec import Reply, Request

T = TypeVar("T")

Steps: TypeAlias = Generator[Mapping[str, Request[Any]], dict[str, Any], T]
"""Yields requests by node, and gets the replies of those that answered. `yield {}` only lets other
work in, which long computations do between chunks."""

FEW_CELLS = 1_024
"""A question that holds no more than this many cells does not wait for its turn."""


class Pause(dict[str, Request[Any]]):
    """Like `yield {}`, at a point where a question can stop and answer with what it has finished.

    The driver throws `Overdue` here if time is up. `cells` is about the most array entries that
    the question holds from now on, and the driver makes it wait until there is room for them.
    With None, it keeps the room that it has.
    """

    def __init__(self, cells: int | None = None) -> None:
        self.cells = cells


class Overdue(Exception):
    """The question's time is up."""


def in_time(cells: int | None = None) -> Steps[bool]:
    """Pass a `Pause`. Returns whether to go on."""
    try:
        yield Pause(cells)
    except Overdue:
        return False
    return True


def ask(requests: Mapping[str, Request[Reply]]) -> Steps[dict[str, Reply]]:
    """Send one request to each node. The driver may repeat any of them, so all are idempotent."""
    return (yield requests) if requests else {}
