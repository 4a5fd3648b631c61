"""What the whole cluster agrees on besides its members."""

from dataclasses import dataclass, field
from typing import Literal

from node.cluster.settings import Settings
from node.wire.fields import Count

Purpose = Literal["live", "evaluation"]
Version = tuple[Count, Count]


@dataclass(frozen=True)
class ClusterConfig:
    """The one with the higher `version` wins. A new epoch drops all rows and derived state."""

    epoch: Count = 0
    stamp: Count = 0
    purpose: Purpose = "live"
    settings: Settings = field(default_factory=Settings)
    resets: tuple[tuple[str, Count], ...] = ()
    """The idempotency keys of the latest resets, each with the epoch that it began."""

    @property
    def version(self) -> Version:
        return self.epoch, self.stamp
