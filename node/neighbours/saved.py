"""Neighbourhoods as a checkpoint holds them."""

from dataclasses import dataclass

import numpy as np

from node.arrays import Ints, Keys
from node.arrays.keys import NOBODY
from node.neighbours.cache import Cache
from node.neighbours.tman import Neighbourhoods
from node.wire.fields import Flags, KeyList, KeyRows, ValueRows, Values


@dataclass(frozen=True)
class SavedNeighbourhoods:
    keys: KeyList
    digests: KeyList
    """Of each user's own ratings."""
    fingerprints: KeyList
    members: KeyRows
    similarity: ValueRows
    trust: ValueRows
    residual_trust: ValueRows
    searched_pool: Values
    stable: Flags


def fingerprints(cache: Cache, table: Neighbourhoods, slots: Ints) -> Keys:
    """A positive hash of the versions of all the profiles that each neighbourhood rests on."""
    versions = cache.users.version
    total = versions[table.members[slots]].sum(axis=1) + versions[table.profile[slots]]
    return total & np.int64(2**63 - 1) | 1


def save(cache: Cache, table: Neighbourhoods, slots: Ints) -> SavedNeighbourhoods:
    slots = slots[~table.rebuilding[slots]]
    users, members = cache.users, table.members[slots]
    erased = (members != NOBODY) & (users.held & ~users.name.astype(bool))[members]
    pending = table.needs_scores | table.needs_trust | table.needs_residual_trust
    # Erased members are left out, so the others move up.
    order = np.arange(len(slots))[:, None], erased.argsort(axis=1, kind="stable")
    similarity, trust, residual_trust = (
        (column[slots] * ~erased)[order]
        for column in (table.similarity, table.trust, table.residual_trust)
    )
    restored = table.restored[slots]
    return SavedNeighbourhoods(
        keys=table.keys[slots],
        digests=users.digest[table.profile[slots]],
        fingerprints=np.where(restored > 0, restored, fingerprints(cache, table, slots)),
        members=np.where(erased, NOBODY, users.keys[members])[order],
        similarity=similarity,
        trust=trust,
        residual_trust=residual_trust,
        searched_pool=table.searched_pool[slots] * ~erased.any(axis=1),
        stable=~pending[slots] & (table.active_rounds[slots] == 0),
    )


def restore(cache: Cache, table: Neighbourhoods, saved: SavedNeighbourhoods, digests: Keys) -> None:
    """Fill the neighbourhoods that are in the table. `digests` are the saved users' latest."""
    slots = table.find(saved.keys)
    known = slots != NOBODY
    slots, keys = slots[known], saved.members[known]
    members = np.full(keys.shape, NOBODY, np.int32)
    members[keys != NOBODY] = cache.users.add(keys[keys != NOBODY])
    table.members[slots], table.similarity[slots] = members, saved.similarity[known]
    table.trust[slots], table.residual_trust[slots] = (
        saved.trust[known],
        saved.residual_trust[known],
    )
    table.restored[slots], table.rebuilding[slots] = saved.fingerprints[known], False
    unchanged = (saved.digests == digests)[known]
    table.searched_pool[slots] = table.pool[slots] = saved.searched_pool[known] * unchanged
    stable = slots[unchanged & saved.stable[known]]
    table.needs_scores[stable] = table.needs_trust[stable] = False
    table.needs_residual_trust[stable], table.active_rounds[stable] = False, 0
