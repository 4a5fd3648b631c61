"""When a node's checkpoints are written. Their cost is spread over many changes."""

import math
import operator
from collections.abc import Callable
from typing import NamedTuple

from node.model.learning import Learning
from node.neighbours.rounds import Overlay
from node.shard.items import ItemShard
from node.shard.users import UserShard

LARGE_SHARE, LARGE_EDITS = 0.02, 500
"""A change is large if it touches this share of a node's ratings, and at least so many. It is
saved as soon as learning and gossip are done with it."""
AFTER_ERASURE, AFTER_SOME, AFTER_FEW = 15.0, 30.0, 3600.0
"""The most seconds until a checkpoint: after a user was deleted, after a change of that share of
the ratings, and after any other."""
DURING_FIT = 600.0
"""The same during a bulk fit, whose rows would have to be fitted again after a restart."""


class _Counters(NamedTuple):
    edits: int
    refits: int
    erasures: int
    activity: int


class CheckpointSchedule:
    def __init__(
        self, users: UserShard, items: ItemShard, learning: Learning, overlay: Callable[[], Overlay]
    ) -> None:
        self._users, self._items, self._learning, self._overlay = users, items, learning, overlay
        self._erasures = self._overlay_changes = 0
        self._erased_at = self._much_changed_at = self._changed_at = math.inf
        """When each was first seen since the last save."""
        self._fitting_at = -math.inf
        """When a bulk fit was last seen. The gossip that follows one gets time to finish."""
        self._saved = self._counters()

    @property
    def has_changes(self) -> bool:
        return any(self._unsaved())

    @property
    def has_erasure(self) -> bool:
        """Whether `is_due` has seen a deletion that is not saved yet."""
        return self._erased_at < math.inf

    @property
    def has_large_change(self) -> bool:
        ratings, unsaved = self._ratings, self._unsaved()
        changed = ratings if unsaved.refits else unsaved.edits
        return changed >= max(LARGE_SHARE * ratings, LARGE_EDITS)

    @property
    def _ratings(self) -> int:
        return int(self._users.users.length.sum() + self._items.items.count.sum())

    def note_erasure(self) -> None:
        """Users have been deleted, or news of that may have been missed."""
        self._erasures += 1

    def note_overlay_change(self) -> None:
        self._overlay_changes += 1

    def note_saving(self) -> None:
        """A save in the middle of large work is followed by another."""
        self._saved = self._counters()
        self._erased_at = self._much_changed_at = self._changed_at = math.inf
        overlay = self._overlay()
        if self._learning.in_bulk_fit or overlay.pending > len(overlay.neighbourhoods) / 4:
            self.note_overlay_change()
        if not overlay.warm:  # a restored neighbour may yet turn out to have been deleted
            self.note_erasure()

    def is_due(self, now: float, idle: bool) -> bool:
        unsaved = self._unsaved()
        if not any(unsaved):
            return False
        if unsaved.erasures:
            self._erased_at = min(self._erased_at, now)
        elif unsaved.refits or unsaved.edits > LARGE_SHARE * self._ratings:
            self._much_changed_at = min(self._much_changed_at, now)
        if self._learning.in_bulk_fit:
            self._fitting_at = now
        self._changed_at = min(self._changed_at, now)
        deadline = min(
            self._erased_at + AFTER_ERASURE,
            self._much_changed_at + DURING_FIT,
            max(self._much_changed_at, self._fitting_at) + AFTER_SOME,
            self._changed_at + AFTER_FEW,
        )
        return now >= deadline or (idle and self.has_large_change)

    def _unsaved(self) -> _Counters:
        return _Counters(*map(operator.sub, self._counters(), self._saved))

    def _counters(self) -> _Counters:
        learning = self._learning
        stored = learning.users.rows.stored + learning.items.rows.stored
        return _Counters(
            edits=self._users.edits + self._items.edits,
            refits=learning.steps + self._overlay_changes,
            erasures=self._erasures + self._overlay().cache.found_erased,
            activity=self._overlay().activity + stored,
        )
