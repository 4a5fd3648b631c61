"""Cyclon (section 3.1.1): a small, ever-changing random sample of all users, for each user.

A shuffle has four steps. The starter picks a peer (1). Each side offers itself and c/2 - 1 entries,
avoiding its H oldest (2). Each side adds what it received and keeps the youngest entry for each
user (3), then trims to c: first the H oldest, then the S that it sent, then at random (4).

All of a node's users start at once, so a user often answers others while its own shuffle is open.
It then avoids offering the entries that are in flight in that shuffle, since sending an entry twice
would skew the in-degree.
"""

import numpy as np

from node.arrays import Bools, Ints, Keys
from node.arrays.keys import NOBODY
from node.arrays.ragged import ranks
from node.arrays.table import Table
from node.cluster.settings import Settings

_MAX_AGE = 1_000_000


class Views(Table):
    """`entries` and `ages` are (users, c)."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._settings = settings
        self.entries: Keys = np.full((1, settings.view), NOBODY, np.int64)
        self.ages: Ints = np.zeros((1, settings.view), np.int32)
        self.in_flight: Keys = np.full((1, self.offer_size - 1), NOBODY, np.int64)

    @property
    def offer_size(self) -> int:
        return self._settings.view // 2

    def pick(self, slots: Ints, random: np.random.Generator) -> Keys:
        """Step 1: age the views, and pick a peer from each. An empty view gives `NOBODY`."""
        self.ages[slots] = np.minimum(self.ages[slots] + 1, _MAX_AGE)
        entries = self.entries[slots]
        priority = random.random(entries.shape)
        if self._settings.peer == "oldest":
            priority += self.ages[slots]
        best = np.where(entries == NOBODY, -1, priority).argmax(axis=1)
        return entries[np.arange(len(slots)), best]

    def start(self, slots: Ints, random: np.random.Generator) -> tuple[Keys, Ints]:
        """The starter's offer: entries and ages, (slots, c/2)."""
        entries, ages = self._offer(slots, random)
        self.in_flight[slots] = entries[:, 1:]
        return entries, ages

    def finish(
        self, slots: Ints, peers: Keys, entries: Keys, ages: Ints, random: np.random.Generator
    ) -> None:
        """Take the replies. Each peer leaves the view; one that answered returns at age zero."""
        view = self.entries[slots]
        self.entries[slots] = np.where(view == peers[:, None], NOBODY, view)
        self.accept(slots, entries, ages, random, sent=self.in_flight[slots])
        self.in_flight[slots] = NOBODY

    def _offer(self, slots: Ints, random: np.random.Generator) -> tuple[Keys, Ints]:
        """Step 2: each user's own entry and c/2 - 1 entries of its view, with their ages."""
        entries, ages = self.entries[slots], self.ages[slots]
        empty, rows = entries == NOBODY, np.arange(len(slots))[:, None]
        order = random.random(entries.shape) + 2 * empty + _among(entries, self.in_flight[slots])
        order[rows, np.where(empty, 1, -ages).argsort(axis=1)[:, : self._settings.healing]] += 1
        order = order.argsort(axis=1)[:, : self.offer_size - 1]
        return (
            np.column_stack([self.keys[slots], entries[rows, order]]),
            np.column_stack([np.zeros(len(slots), np.int32), ages[rows, order]]),
        )

    def accept(
        self,
        slots: Ints,
        entries: Keys,
        ages: Ints,
        random: np.random.Generator,
        sent: Keys | None = None,
    ) -> None:
        """Steps 3 and 4: merge the received entries and trim the views. Slots must be distinct."""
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
        if sent is not None:
            excess = kept.sum(axis=1, keepdims=True) - size
            given = kept & _among(entries, sent)
            kept &= ~given | (given.cumsum(axis=1) > np.minimum(self._settings.swap, excess))
        order = (random.random(kept.shape) + ~kept).argsort(axis=1)[:, :size]
        self.entries[slots] = np.where(kept, entries, NOBODY)[rows, order]
        self.ages[slots] = ages[rows, order]

    def answer(
        self, slots: Ints, entries: Keys, ages: Ints, random: np.random.Generator
    ) -> tuple[Keys, Ints]:
        """Answer shuffles. A slot may repeat; slot `NOBODY` answers with a row of `NOBODY`."""
        replies = np.full((len(slots), self.offer_size), NOBODY, np.int64)
        reply_ages = np.zeros(replies.shape, np.int32)
        order = np.argsort(slots, kind="stable")
        order = order[slots[order] != NOBODY]
        turns = ranks(slots[order])
        for turn in range(turns.max(initial=-1) + 1):
            now = order[turns == turn]
            replies[now], reply_ages[now] = self._offer(slots[now], random)
            self.accept(slots[now], entries[now], ages[now], random, sent=replies[now, 1:])
        return replies, reply_ages

    def forget(self, users: Keys) -> None:
        self.remove(self.present(users))
        self.entries[np.isin(self.entries, users)] = NOBODY


def _among(entries: Keys, others: Keys) -> Bools:
    """Which entries are also in the same row of `others`."""
    found = np.zeros(entries.shape, bool)
    for column in others.T:
        found |= entries == column[:, None]
    return found
