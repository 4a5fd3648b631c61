"""The hybrid clock that stamps rows."""

from collections.abc import Callable
from random import Random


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

    def stamps(self, count: int) -> range:
        """Rising stamps above all seen so far. The jitter keeps two nodes' stamps apart."""
        self.observe(self.now())
        first = self._last + self._random.randrange(1, 1024)
        self._last = first + count
        return range(first, first + count)
