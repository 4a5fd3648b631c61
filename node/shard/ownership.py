"""What the parts of an engine know of the cluster. Only the engine changes it."""

from collections.abc import Callable

import numpy as np

from node.arrays import Bools, Ints, Keys
from node.arrays.keys import PARTITIONS, partitions_of
from node.cluster.placement import Placement
from node.cluster.settings import Settings
from node.wire.codec import Reply, Request
from node.wire.errors import NotOwner
from node.wire.steps import Steps, ask


class Ownership:
    def __init__(self, me: str, settings: Settings, placement: Placement) -> None:
        self.me = me
        self.settings = settings
        self.placement = placement
        self.loaded: Bools = np.zeros(PARTITIONS, bool)
        """Partitions whose state is here. Those that are not served yet are being warmed up."""
        self.served: Bools = np.zeros(PARTITIONS, bool)
        """Partitions that are loaded, and that this node owns."""

    def serves(self, keys: Keys) -> Bools:
        return self.served[partitions_of(keys)]

    def require(self, keys: Keys) -> None:
        if not self.serves(keys).all():
            raise NotOwner()

    def ask_owners(
        self, keys: Keys, make: Callable[[Ints], Request[Reply]]
    ) -> Steps[list[tuple[Ints, Reply]]]:
        """Send each owner the request for its keys, given as positions, and return the replies.

        Keys that get no reply are left out, unless their partition has moved meanwhile.
        """
        answers: list[tuple[Ints, Reply]] = []
        shares = dict(self.placement.split(keys))
        while shares:
            placement = self.placement
            replies = yield from ask({node: make(at) for node, at in shares.items()})
            answers += [(shares.pop(node), reply) for node, reply in replies.items()]
            if not shares or placement is self.placement:
                break
            left = np.sort(np.concatenate(list(shares.values())))
            shares = {node: left[at] for node, at in self.placement.split(keys[left])}
        return answers


def answered(count: int, answers: list[tuple[Ints, Reply]]) -> Bools:
    """Which of the `count` keys that were given to `ask_owners` got a reply."""
    found = np.zeros(count, bool)
    for at, _ in answers:
        found[at] = True
    return found
