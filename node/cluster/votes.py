"""A node's vote on the next config: the acceptor of single-decree Paxos.

There is one decree for each config, which decides its successor. A promise also puts up a fence
against writes that the change would conflict with. The fence stands until the successor is known.
"""

from dataclasses import dataclass, replace

from node.cluster.config import ClusterConfig, Version
from node.wire.codec import Done, Request
from node.wire.errors import Conflict
from node.wire.fields import Number, Stamp

Span = tuple[Number, Number]
"""The lowest and the highest of some ratings."""


@dataclass(frozen=True)
class Fence:
    scale: Span | None = None
    """Ratings off this scale wait."""
    frozen: bool = False
    """All writes wait."""

    def joined(self, other: "Fence") -> "Fence":
        scales = [scale for scale in (self.scale, other.scale) if scale]
        common = (max(s[0] for s in scales), min(s[1] for s in scales)) if scales else None
        return Fence(common, self.frozen or other.frozen)


@dataclass(frozen=True)
class Promise:
    accepted: Stamp
    value: ClusterConfig | None
    """What this node has already accepted under that ballot, which the proposer must finish."""
    has_rows: bool
    ratings: Span | None
    """The stored ratings, once the fence stands. Given only for a fence with a scale."""


@dataclass(frozen=True)
class Prepare(Request[Promise]):
    base: ClusterConfig
    ballot: Stamp
    fence: Fence


@dataclass(frozen=True)
class Accept(Request[Done]):
    base: Version
    ballot: Stamp
    value: ClusterConfig


@dataclass(frozen=True)
class Vote:
    """It is on disk before it is told to anyone."""

    base: Version
    promised: Stamp = 0
    fence: Fence = Fence()
    accepted: Stamp = 0
    value: ClusterConfig | None = None

    def promising(self, prepare: Prepare) -> "Vote":
        self._check(prepare.base.version, prepare.ballot)
        return replace(self, promised=prepare.ballot, fence=self.fence.joined(prepare.fence))

    def accepting(self, accept: Accept) -> "Vote":
        self._check(accept.base, accept.ballot)
        fence = self.fence.joined(Fence(frozen=accept.value.epoch != self.base[0]))
        return Vote(self.base, accept.ballot, fence, accept.ballot, accept.value)

    def _check(self, base: Version, ballot: int) -> None:
        if base != self.base or ballot < self.promised:
            raise Conflict("another change has overtaken this one")


def took_part(vote: Vote | None, config: ClusterConfig) -> bool:
    """Whether this is a vote for the reset that began the config's epoch."""
    return bool(vote and vote.value and vote.value.epoch == config.epoch != vote.base[0])
