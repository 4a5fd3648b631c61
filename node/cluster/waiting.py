"""The nodes that have no cluster yet, as far as one server has met them."""

import time

from node.cluster.members import Member
from node.cluster.news import NodeState

_FORGOTTEN_AFTER = 5.0


class WaitingNodes:
    def __init__(self) -> None:
        self._met: dict[str, tuple[NodeState, float]] = {}

    def note(self, state: NodeState) -> None:
        """Take the latest word of a node, which may be that it has stopped waiting."""
        self._met.pop(state.sender.id, None)
        if state.cluster.id is None and not state.sender.stopped:
            self._met[state.sender.id] = state, time.monotonic()

    def recent(self) -> list[NodeState]:
        since = time.monotonic() - _FORGOTTEN_AFTER
        self._met = {node: met for node, met in self._met.items() if met[1] > since}
        return [state for state, _ in self._met.values()]

    def founder(self) -> Member | None:
        """The first to have started of those that may found a cluster. The others defer to it."""
        willing = [state.sender for state in self.recent() if state.may_found]
        return min(willing, key=seniority, default=None)


def seniority(member: Member) -> tuple[int, str]:
    return member.started, member.id
