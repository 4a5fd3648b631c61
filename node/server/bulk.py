"""Recognises a bulk load, during which each batch would undo the work on the one before."""

import math
import time

from node.cluster.peers import Peers

BULK_ROWS = 1_000
BULK_GAP = 0.4
"""Batches of `BULK_ROWS` that are less than so many seconds apart are a bulk load."""
_GAP_PER_MEMBER = 0.1
"""The gap is longer in a large cluster, where only some of a load's batches come to each node."""


class BulkLoad:
    """Background work waits for the end of a load, or for at most `hold` seconds."""

    def __init__(self, peers: Peers, hold: float) -> None:
        self._peers = peers
        self._hold = hold
        self._began = self._seen = -math.inf

    def note_rows(self, count: int) -> None:
        if count >= BULK_ROWS:
            now = time.monotonic()
            # During a load that never ends, background work runs for half of the time.
            if now - self._seen >= self._gap or now - self._began > 2 * self._hold:
                self._began = now
            self._seen = now

    def is_running(self) -> bool:
        now = time.monotonic()
        return now - self._seen < self._gap and now - self._began < self._hold

    def has_paused(self) -> bool:
        return not self.is_running() or time.monotonic() - self._seen > self._gap / 4

    @property
    def _gap(self) -> float:
        return max(BULK_GAP, _GAP_PER_MEMBER * len(self._peers.placement.running))
