"""The hybrid clock that stamps rows."""

from collections.abc import Callable
from random import Random


class Clock:
    """Nanoseconds that never go back.

    On seeing a stamp from the future it jumps there and runs on from there, so all the clocks of a
    cluster follow the fastest one.
    """

    def __init__(self, wall: Callable[[], int], random: Random) -> None:
        self._wall = wall
        self._random = random
        self._ahead = 0
        self._last = 0

    def now(self) -> int:
        self.observe(self._last)
        self._last = max(self._last, self._wall() + self._ahead)
        return self._last

    def observe(self, stamp: int) -> None:
        self._ahead = max(self._ahead, stamp - self._wall())
        self._last = max(self._last, stamp)

    def stamps(self, count: int) -> range:
        """Rising stamps above all seen so far. The jitter keeps two nodes' stamps apart."""
        first = self.now() + self._random.randrange(1, 1024)
        self._last = first + count
        return range(first, first + count)
