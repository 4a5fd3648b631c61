"""Recognises a bulk load, during which each batch would undo the work on the one before."""

import math
import time

from node.cluster.peers import Peers

BULK_ROWS = 1_000
_GAP_PER_MEMBER = 0.4
"""Batches of `BULK_ROWS` are one load while they are less than so many seconds apart, for each
member. In a large cluster, only some of a load's batches come to each node."""
_HOLD, _HOLD_PER_MEMBER = 15.0, 3.0
"""Work waits for a load for at most the greater of these times."""
_AFTER_ERASURE = 30.0
"""Seconds after a user's deletion in which no work waits for a load. They cover a paced round."""


class BulkLoad:
    """`patience` multiplies the longest wait. `haste` multiplies the gap while it is `awaited`."""

    def __init__(self, peers: Peers, patience: float, haste: float) -> None:
        self.awaited = False
        """Whether writes have stopped, and somebody waits for the cluster to settle."""
        self._peers = peers
        self._patience, self._haste = patience, haste
        self._began = self._seen = self._erased_at = -math.inf

    def note_written(self, count: int) -> None:
        """As `note_rows`, for rows that are stored here. Many show that writes have not stopped."""
        self.awaited &= count < BULK_ROWS
        self.note_rows(count)

    def note_rows(self, count: int) -> None:
        if count >= BULK_ROWS:
            now = time.monotonic()
            # During a load that never ends, background work runs for half of the time.
            if now - self._seen >= self._gap or now - self._began > 2 * self._hold:
                self._began = now
            self._seen = now

    def note_erasure(self) -> None:
        self._erased_at = time.monotonic()

    def is_running(self) -> bool:
        now, gap = time.monotonic(), self._gap * (self._haste if self.awaited else 1)
        erasing = now - self._erased_at < _AFTER_ERASURE
        return now - self._seen < gap and now - self._began < self._hold and not erasing

    def has_paused(self) -> bool:
        return not self.is_running() or time.monotonic() - self._seen > self._gap / 4

    @property
    def _gap(self) -> float:
        return _GAP_PER_MEMBER * len(self._peers.placement.running)

    @property
    def _hold(self) -> float:
        return self._patience * max(_HOLD, _HOLD_PER_MEMBER * len(self._peers.placement.running))
