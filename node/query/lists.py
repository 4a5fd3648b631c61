"""The lists and candidates that are kept for the users who have asked most recently."""

from dataclasses import dataclass
from typing import NamedTuple

from cachetools import LRUCache

from node.arrays import Floats, Keys

KEPT_BYTES = 128 * 2**20
_ENTRY_BYTES = 2_500
"""About what an entry takes beside its excluded items."""


class Ranked(NamedTuple):
    personal: bool
    items: Keys
    scores: Floats


@dataclass(slots=True)
class Candidates:
    """What a user's neighbours put forward."""

    items: Keys
    votes: Floats
    excluded: Keys
    """Sorted, and not offered as popular: these items, what the user has rated, and what the
    neighbours rated badly."""
    made_from: tuple[int, int] = 0, 0
    """The digest of the user's ratings, and the version of its neighbourhood."""
    ranked: Ranked | None = None
    ranked_at: int = 0
    """The sum of the versions of the rows that it was ranked with, which only rise."""


class KeptLists(LRUCache[int, Candidates]):
    """By the user's key."""

    def __init__(self) -> None:
        super().__init__(KEPT_BYTES, lambda kept: _ENTRY_BYTES + kept.excluded.nbytes)

    def forget(self, users: Keys) -> None:
        for user in users.tolist():
            self.pop(user, None)
