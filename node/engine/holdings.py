"""Durable rows, as the engine takes them in."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from node.arrays import Keys
from node.ids import keys_of
from node.profiles import Batch

Values = Sequence[tuple[str, str, Any]]
"""(owner, key, value), with each owner's rows together."""


class Record(NamedTuple):
    item: str
    title: str | None
    categories: tuple[str, ...]


@dataclass(frozen=True)
class Holdings:
    """Everything that some ids now have, as users or as items. It replaces what they had."""

    names: list[str]
    ratings: Batch
    """A row for each of `names`."""
    item_names: list[str]
    friends: list[Keys | None]
    records: list[Record]

    @classmethod
    def of(
        cls, owners: Sequence[str], ratings: Values, links: Values, records: list[Record]
    ) -> "Holdings":
        """`owners` are included even if they have no rows left."""
        lengths = {user: len(list(rows)) for user, rows in groupby(map(itemgetter(0), ratings))}
        friends = {
            user: keys_of(map(itemgetter(1), rows)) for user, rows in groupby(links, itemgetter(0))
        }
        names = list(dict.fromkeys([*lengths, *friends, *owners]))
        rated = list(map(itemgetter(1), ratings))
        items = {item: column for column, item in enumerate(dict.fromkeys(rated))}
        batch = Batch(
            users=keys_of(names),
            lengths=np.array([lengths.get(name, 0) for name in names], np.int32),
            items=keys_of(items),
            columns=np.fromiter(map(items.__getitem__, rated), np.int32, len(rated)),
            values=np.fromiter(map(itemgetter(2), ratings), np.float32, len(rated)),
        )
        return cls(names, batch, list(items), [friends.get(name) for name in names], records)
