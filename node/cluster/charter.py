"""What the whole cluster agrees on besides its members."""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from pydantic import Field

from node.settings import Settings
from node.wire.fields import Count

Purpose = Literal["live", "evaluation"]
ClusterId = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]{1,64}$")]


@dataclass(frozen=True)
class Charter:
    """The one with the higher `version` wins. A new epoch drops all rows and derived state."""

    epoch: Count = 0
    stamp: Count = 0
    purpose: Purpose = "live"
    settings: Settings = field(default_factory=Settings)

    @property
    def version(self) -> tuple[int, int]:
        return self.epoch, self.stamp


@dataclass(frozen=True)
class Allegiance:
    """Which cluster a node belongs to.

    Until a cluster stores something its id is not firm, and gives way to a firm or an older one
    (made-up ids sort by age). Two firm ids never mix.
    """

    cluster: ClusterId | None = None
    firm: bool = False

    def meeting(self, other: "Allegiance") -> "Allegiance | None":
        """What both sides hold after they meet, or None if they must stay apart."""
        if self.firm and other.firm and self.cluster != other.cluster:
            return None
        return min(self, other, key=lambda side: (not side.firm, not side.cluster, side.cluster))
