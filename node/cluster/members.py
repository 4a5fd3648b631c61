"""The member table, which nodes gossip in full.

An entry with a higher (generation, heartbeat) replaces a lower one, and `retired` is never undone.
Each node times silence on its own monotonic clock, so wall clocks do not matter. A dead member
keeps its entry, and so its partitions, until it is retired.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import Annotated, Literal

from pydantic import Field

from node.arrays.keys import PARTITIONS
from node.cluster.addresses import HostPort
from node.cluster.placement import Roster
from node.wire.fields import Count, Number

SUSPECT_AFTER = 4.0
"""Seconds of silence after which a member is contacted directly."""

DEAD_AFTER = 9.0
"""Seconds of silence after which the next holders answer for it. No data moves."""

NodeId = Annotated[str, Field(pattern=r"^[0-9a-f]{1,32}$")]
Zone = Annotated[str, Field(max_length=253)]
"""As long as a host's name may be."""
State = Literal["alive", "suspect", "dead", "retired"]


@dataclass(frozen=True)
class Member:
    id: NodeId
    address: HostPort
    generation: Count = 0
    heartbeat: Count = 0
    retired: bool = False
    stopped: bool = False
    """It said goodbye, so there is no need to wait for its silence."""
    has_data: bool = False
    """It started with rows on its disk, or has taken a write as an owner: it is no newcomer."""
    started: Count = 0
    """Tells one process from the next, by the wall clock. It is 0 in an entry read from disk."""
    zone: Zone = ""
    claims: Annotated[bytes, Field(max_length=PARTITIONS // 8)] = b""
    """The partitions that it is ready to answer for, as `placement.pack` gives them."""


Rumour = tuple[Member, Annotated[Number, Field(ge=0)]]
"""An entry, and for how many seconds the teller has heard nothing newer."""


class Members:
    """`me` is None for the front door, which only watches."""

    def __init__(self, me: Member | None, remembered: Iterable[Member], now: float) -> None:
        self.me = me.id if me else None
        self.entries = {member.id: member for member in remembered}
        if me:
            self.entries[me.id] = me
        self._heard = dict.fromkeys(self.entries, now)

    @property
    def own(self) -> Member:
        return self.entries[str(self.me)]

    def beat(self, stopped: bool = False) -> None:
        if self.me:
            beats = self.own.heartbeat + 1
            self.entries[self.me] = replace(self.own, heartbeat=beats, stopped=stopped)

    def note_data(self) -> None:
        if not self.own.has_data:
            self.entries[self.own.id] = replace(self.own, has_data=True)

    def claim(self, claims: bytes) -> None:
        self.entries[self.own.id] = replace(self.own, claims=claims)

    def rumours(self, now: float) -> list[Rumour]:
        return [(member, self.silence(member.id, now)) for member in self.entries.values()]

    def merge(self, rumours: Iterable[Rumour], now: float) -> None:
        for told, silence in rumours:
            known = self.entries.get(told.id)
            if known is None or _version(told) > _version(known):
                if known and told.id == self.me:
                    if told.started == known.started:  # `admit` has raised our generation
                        self.entries[told.id] = replace(known, generation=told.generation)
                else:
                    self.entries[told.id] = told
                    # An entry read from disk is only presumed alive: news of it overrides that.
                    floor = self._heard[told.id] if known and known.generation else -1e18
                    self._heard[told.id] = max(floor, now - silence)
            if told.retired or (known and known.retired):
                self.retire(told.id)

    def admit(self, sender: Member, now: float) -> None:
        """Merge the entry that a member sent itself. It overrides other processes with its id."""
        if known := self.entries.get(sender.id):
            least = known.generation + (known.started != sender.started)
            sender = replace(sender, generation=max(sender.generation, least))
        self.merge([(sender, 0)], now)
        self._heard[sender.id] = now

    def keep_only(self, nodes: Collection[str]) -> None:
        """Forget the other members, for a server that leaves a cluster or follows a restore."""
        for node in self.entries.keys() - {self.me, *nodes}:
            del self.entries[node], self._heard[node]

    def heard_from(self, node: str, now: float) -> None:
        """Only news brings a dead member back: its entry may have a former process's claims."""
        if node in self._heard and self.silence(node, now) < DEAD_AFTER:
            self._heard[node] = now

    def discount_silence(self, seconds: float, since: float, now: float) -> None:
        """Overlook this much of the silence of those that were running at `since`."""
        for node in self.running(since):
            self._heard[node] = min(self._heard[node] + seconds, now)

    def retire(self, node: str) -> None:
        if not self.entries[node].retired:
            self.entries[node] = replace(self.entries[node], retired=True)

    def silence(self, node: str, now: float) -> float:
        return 0.0 if node == self.me else max(now - self._heard[node], 0.0)

    def running(self, now: float) -> frozenset[str]:
        """Members that answer, retired or not."""
        return frozenset(
            node
            for node, member in self.entries.items()
            if not member.stopped and self.silence(node, now) < DEAD_AFTER
        )

    def placed(self) -> frozenset[str]:
        """Members that hold partitions, running or not.

        Nodes that are out of touch can retire one another. If that leaves nobody, all carry on.
        """
        working = frozenset(node for node, member in self.entries.items() if not member.retired)
        return working or frozenset(self.entries)

    def roster(self, now: float) -> Roster:
        placed, running, entries = self.placed(), self.running(now), self.entries
        zones = {node: entries[node].zone for node in placed if entries[node].zone}
        claims = {node: entries[node].claims for node in running if entries[node].claims}
        return Roster(placed, running, zones, claims)

    def state(self, node: str, now: float) -> State:
        member, silence = self.entries[node], self.silence(node, now)
        if member.retired:
            return "retired"
        if member.stopped or silence >= DEAD_AFTER:
            return "dead"
        return "suspect" if silence >= SUSPECT_AFTER else "alive"


def _version(member: Member) -> tuple[int, int]:
    return member.generation, member.heartbeat
