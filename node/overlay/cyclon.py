"""Cyclon (section 3.1.1): a small, ever-changing random sample of all users, for each user.

A shuffle has four steps. The starter picks a peer (1). Each side offers itself and c/2 - 1 entries,
avoiding its H oldest (2). Each side adds what it received and keeps the youngest entry for each
user (3), then trims to c: first the H oldest, then the S that it sent, then at random (4).
"""

import numpy as np

from node.arrays import Ints, Keys, ranks
from node.ids import NOBODY
from node.settings import Settings
from node.table import Table

_MAX_AGE = 1_000_000


class Views(Table):
    """`entries` and `ages` are (users, c)."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._settings = settings
        self.entries: Keys = np.full((1, settings.view), NOBODY, np.int64)
        self.ages: Ints = np.zeros((1, settings.view), np.int32)

    @property
    def offer_size(self) -> int:
        return self._settings.view // 2

    def pick(self, slots: Ints, random: np.random.Generator) -> Keys:
        """Step 1, which also ages the views. `NOBODY` for an empty view."""
        self.ages[slots] = np.minimum(self.ages[slots] + 1, _MAX_AGE)
        entries = self.entries[slots]
        merit = random.random(entries.shape)
        if self._settings.peer == "oldest":
            merit += self.ages[slots]
        best = np.where(entries == NOBODY, -1, merit).argmax(axis=1)
        return entries[np.arange(len(slots)), best]

    def offer(self, slots: Ints, random: np.random.Generator) -> tuple[Keys, Ints]:
        """Step 2: entries and ages, (slots, c/2). What is offered moves to the view's head."""
        entries, ages = self.entries[slots], self.ages[slots]
        order = random.random(entries.shape) + 2 * (entries == NOBODY)
        rows = np.arange(len(slots))[:, None]
        oldest = np.where(entries == NOBODY, 1, -ages).argsort(axis=1)
        order[rows, oldest[:, : self._settings.healing]] += 1
        order = order.argsort(axis=1)
        self.entries[slots] = entries = entries[rows, order]
        self.ages[slots] = ages = ages[rows, order]
        sent = self.offer_size - 1
        return (
            np.column_stack([self.keys[slots], entries[:, :sent]]),
            np.column_stack([np.zeros(len(slots), np.int32), ages[:, :sent]]),
        )

    def accept(self, slots: Ints, entries: Keys, ages: Ints, random: np.random.Generator) -> None:
        """Steps 3 and 4, for distinct slots."""
        size = self._settings.view
        rows = np.arange(len(slots))[:, None]
        entries = np.hstack([self.entries[slots], entries])
        ages = np.minimum(np.hstack([self.ages[slots], ages]), _MAX_AGE)
        entries[entries == self.keys[slots, None]] = NOBODY
        # Sorted by user and then by age, every repeat follows a younger entry.
        order = (entries >> 20 << 20 | ages).argsort(axis=1)
        ordered = entries[rows, order]
        row, column = np.nonzero(ordered[:, 1:] == ordered[:, :-1])
        entries[row, order[row, column + 1]] = NOBODY

        kept = entries != NOBODY
        excess = kept.sum(axis=1, keepdims=True) - size
        oldest = np.where(kept, -ages, 1).argsort(axis=1)[:, : self._settings.healing]
        kept[rows, oldest] &= np.arange(oldest.shape[1]) >= excess
        excess = kept.sum(axis=1, keepdims=True) - size
        kept &= kept.cumsum(axis=1) > np.minimum(self._settings.swap, excess)
        order = (random.random(kept.shape) + ~kept).argsort(axis=1)[:, :size]
        self.entries[slots] = np.where(kept, entries, NOBODY)[rows, order]
        self.ages[slots] = ages[rows, order]

    def answer(
        self, slots: Ints, entries: Keys, ages: Ints, random: np.random.Generator
    ) -> tuple[Keys, Ints]:
        """The peer's side. A slot may repeat; slot `NOBODY` answers with a row of `NOBODY`."""
        replies = np.full((len(slots), self.offer_size), NOBODY, np.int64)
        reply_ages = np.zeros(replies.shape, np.int32)
        order = np.argsort(slots, kind="stable")
        order = order[slots[order] != NOBODY]
        turns = ranks(slots[order])
        for turn in range(turns.max(initial=-1) + 1):
            now = order[turns == turn]
            replies[now], reply_ages[now] = self.offer(slots[now], random)
            self.accept(slots[now], entries[now], ages[now], random)
        return replies, reply_ages

    def drop(self, slots: Ints, peers: Keys) -> None:
        """Remove from each view the peer that did not answer."""
        entries = self.entries[slots]
        self.entries[slots] = np.where(entries == peers[:, None], NOBODY, entries)

    def forget(self, users: Keys) -> None:
        self.remove(self.present(users))
        self.entries[np.isin(self.entries, users)] = NOBODY
