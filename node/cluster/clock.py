"""The hybrid clock that stamps rows."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random

_SECOND = 10**9
_NOTABLE = _SECOND // 10
"""A lead over the wall clock, or a change of that lead, is recorded from this size."""
_RENEWAL = 3_600 * _SECOND
_LONGEST_STOP = 86_400 * _SECOND
"""A stop counts for no more than this, since the wall clock may have been corrected during it."""


@dataclass(frozen=True)
class Reading:
    """The hybrid clock and the wall clock at one moment."""

    hybrid: int
    wall: int


class Clock:
    """Nanoseconds that never go back.

    On seeing a stamp from the future it jumps there and runs on from there, so all the clocks of a
    cluster follow the fastest one. It runs on by `steady`, so correcting a slow wall clock does not
    add the correction twice.
    """

    def __init__(self, wall: Callable[[], int], steady: Callable[[], int], random: Random) -> None:
        self._wall = wall
        self._steady = steady
        self._random = random
        self._offset = wall() - steady()
        self._last = 0

    def now(self) -> int:
        self._last = max(self._last, self._wall(), self._steady() + self._offset)
        return self._last

    def observe(self, stamp: int) -> None:
        self._offset = max(self._offset, stamp - self._steady())
        self._last = max(self._last, stamp)

    def reading(self, last: Reading | None) -> Reading | None:
        """What to keep on disk for `resume`. It is `last` for as long as that will do."""
        now = Reading(self.now(), self._wall())
        lead = now.hybrid - now.wall
        if last is None:
            return now if lead > _NOTABLE else None
        same_lead = abs(last.hybrid - last.wall - lead) <= _NOTABLE
        return last if same_lead and now.wall - last.wall < _RENEWAL else now

    def resume(self, last: Reading | None) -> None:
        """Keep the lead from before a restart.

        Otherwise the clock would fall behind the fastest one by the length of the stop, and what
        that one sent meanwhile would seem newer than later writes.
        """
        if last:
            self.observe(last.hybrid + min(max(self._wall() - last.wall, 0), _LONGEST_STOP))

    def stamps(self, count: int) -> range:
        """Rising stamps above all seen so far. The jitter keeps two nodes' stamps apart."""
        self.observe(self.now())
        first = self._last + self._random.randrange(1, 1024)
        self._last = first + count
        return range(first, first + count)
