"""The nodes that have no cluster yet, as far as one server has met them."""

import time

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

    def founder(self) -> NodeState | None:
        """The one that the others defer to, of those that may found a cluster."""
        return min((one for one in self.recent() if one.expect), key=precedence, default=None)


def precedence(state: NodeState) -> tuple[int, int, str]:
    """Whoever expects the fewest nodes comes first, and then whoever started first."""
    return state.expect or 0, state.sender.started, state.sender.id
