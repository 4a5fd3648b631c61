"""Durable rows, as the engine takes them in."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np

from node.arrays import Ints, Keys
from node.arrays.keys import keys_of
from node.arrays.profiles import Batch

Lists = Mapping[str, tuple[Iterable[str], Collection[float]]]
"""By owner: the keys of its rows, and their values."""


class Record(NamedTuple):
    item: str
    title: str | None
    categories: tuple[str, ...]


@dataclass(frozen=True)
class UserSnapshot:
    """Everything that some ids now have, as users or as items. It replaces what they had."""

    names: list[str]
    ratings: Batch
    """A row for each of `names`."""
    item_names: list[str]
    friends: list[Keys | None]
    records: list[Record]
    events: Ints
    """How many each of `names` has."""

    @classmethod
    def of(
        cls,
        owners: Sequence[str],
        ratings: Lists,
        links: Lists,
        records: list[Record],
        events: Mapping[str, int],
    ) -> "UserSnapshot":
        """`owners` are included even if they have no rows left."""
        lengths = {user: len(values) for user, (_, values) in ratings.items()}
        friends = {user: keys_of(keys) for user, (keys, _) in links.items()}
        names = list(dict.fromkeys([*lengths, *friends, *events, *owners]))
        rated = list(chain.from_iterable(keys for keys, _ in ratings.values()))
        given = chain.from_iterable(values for _, values in ratings.values())
        items = {item: column for column, item in enumerate(dict.fromkeys(rated))}
        batch = Batch(
            users=keys_of(names),
            lengths=np.array([lengths.get(name, 0) for name in names], np.int32),
            items=keys_of(items),
            columns=np.fromiter(map(items.__getitem__, rated), np.int32, len(rated)),
            values=np.fromiter(given, np.float32, len(rated)),
        )
        counts = np.array([events.get(name, 0) for name in names], np.int32)
        return cls(names, batch, list(items), list(map(friends.get, names)), records, counts)
